#include <fcntl.h>
#include <sqlite3.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <tilewright/cache.hpp>

#include <csignal>
#include <cstdarg>
#include <filesystem>
#include <random>

#include "cache/files.hpp"
#include "tests/cache/fixture.hpp"

namespace tilewright::cache {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

class FaultTest : public CacheFixture {
 protected:
  void SetUp() override { store_in(path, result_for("old")); }

  Cache::Options impatient() {
    Cache::Options result = options(path);
    result.busy_timeout_ms = 50;
    return result;
  }
  /// What a process does that tunes two problems. Returns whether it could then look them up.
  static bool serves(Cache& cache) {
    for (const char* line : {"a", "b"}) {
      has_result(cache, line);
      cache.store(result_for(line));
    }
    return has_result(cache, "a") && has_result(cache, "b");
  }
  void expect_served_with_one_warning(const std::string& words) {
    Cache cache(impatient());
    EXPECT_TRUE(serves(cache));
    EXPECT_THAT(warnings, ElementsAre(testing::AllOf(HasSubstr(path), HasSubstr(words))));
  }
  void expect_set_aside(const std::string& bytes) {
    test::write_file(path, bytes);
    expect_served_with_one_warning("set aside");
    EXPECT_TRUE(is_stored("a"));
    EXPECT_EQ(test::read_file(folder / folder.names().at(1)), bytes);
  }
  void expect_untouched(const std::string& words) {
    const std::string before = test::read_file(path);
    expect_served_with_one_warning(words);
    EXPECT_EQ(test::read_file(path), before);
    EXPECT_THAT(folder.names(), ElementsAre("cache.sqlite"));
  }
};

TEST_F(FaultTest, AnOverwrittenFileIsSetAside) { expect_set_aside(std::string(9000, 'x')); }
TEST_F(FaultTest, ATruncatedFileIsSetAside) {
  expect_set_aside(test::read_file(path).substr(0, 6000));
}
TEST_F(FaultTest, AFileWithoutItsTablesIsSetAside) {
  edit("DROP TABLE binaries");
  expect_set_aside(test::read_file(path));
}

TEST_F(FaultTest, ANewerSchemaIsLeftUntouched) {
  edit("PRAGMA user_version = 1000");
  expect_untouched("schema is 1000");
}

TEST_F(FaultTest, AnotherProgramsDatabaseIsLeftUntouched) {
  std::filesystem::remove(path);
  edit("CREATE TABLE letters (text)");
  expect_untouched("another program");
}

TEST_F(FaultTest, AFileThatNeverWasACacheIsLeftUntouched) {
  edit("PRAGMA application_id = 7");
  const std::string damaged_database = test::read_file(path).substr(0, 6000);
  path = folder / "model";
  for (const std::string& bytes : {std::string("x"), std::string(9000, 'x'), damaged_database}) {
    test::write_file(path, bytes);
    warnings.clear();
    expect_served_with_one_warning("cannot be used");
    EXPECT_EQ(test::read_file(path), bytes);
    EXPECT_THAT(folder.names(), ElementsAre("cache.sqlite", "model"));
  }
}

TEST_F(FaultTest, ADamagedCacheOfAnyNameIsSetAsideBehindItsLinkButNotByAReader) {
  test::write_file(folder / "model", test::read_file(path).substr(0, 6000));
  std::filesystem::remove(path);
  std::filesystem::create_symlink("model", path);
  EXPECT_FALSE(is_stored("old"));
  EXPECT_THAT(folder.names(), SizeIs(2));
  store_in(path, result_for("a"));
  EXPECT_TRUE(std::filesystem::is_symlink(path));
  EXPECT_THAT(folder.names(), ElementsAre("cache.sqlite", "model", HasSubstr("model.damaged")));
}

TEST_F(FaultTest, SavingNamesTheCauseUntilItSucceeds) {
  test::write_file(folder / "obstacle", "");
  path = folder / "obstacle/cache.sqlite";
  Cache cache(impatient());
  EXPECT_EQ(cache.save(), std::nullopt);
  EXPECT_FALSE(cache.store(result_for("a")));
  EXPECT_THAT(cache.save(), testing::Optional(HasSubstr("Not a directory")));
  std::filesystem::remove(folder / "obstacle");
  EXPECT_EQ(cache.save(), std::nullopt);
  EXPECT_TRUE(is_stored("a"));
}

TEST_F(FaultTest, APathThatCannotBeAFileIsSurvived) {
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  for (const std::string& place : {folder.path(), folder / "cache.sqlite/below", folder / "pipe"}) {
    path = place;
    warnings.clear();
    expect_served_with_one_warning("cannot be used");
  }
}

TEST_F(FaultTest, ALockedFileIsReadAndGetsItsRecordsLater) {
  for (const char* lock : {"BEGIN IMMEDIATE", "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE"}) {
    edit("DELETE FROM winners WHERE line <> 'old'");
    warnings.clear();
    Cache cache(impatient());
    {
      Database holder(path, "mode=rw");
      holder.run_script(lock);
      EXPECT_TRUE(serves(cache));
      EXPECT_TRUE(has_result(cache, "old"));
    }
    cache.close();
    EXPECT_TRUE(is_stored("a"));
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("locked")));
  }
}

TEST_F(FaultTest, AFileThatIsRemovedWhileOpenIsMadeAgain) {
  Cache cache(options(path));
  EXPECT_TRUE(serves(cache));
  std::filesystem::remove(path);
  EXPECT_TRUE(cache.store(result_for("c")));
  cache.close();
  EXPECT_TRUE(is_stored("c"));
}

TEST_F(FaultTest, ADamagedBinaryIsNeverGivenOut) {
  store_in(path, result_for("other"));
  edit(
      "UPDATE binaries SET (bytes, checksum) = (SELECT bytes, checksum FROM binaries "
      "WHERE key = 'other') WHERE key = 'old'; UPDATE binaries SET bytes = 'x' WHERE key = "
      "'other'");
  Cache cache(options(path));
  EXPECT_FALSE(cache.binary("old"));
  EXPECT_FALSE(cache.binary("other"));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("damaged binary")));
}

TEST_F(FaultTest, NoRandomDamageGivesOtherBytesOrAnException) {
  const std::string sound = test::read_file(path);
  std::mt19937 random(1);
  for (int draw = 0; draw < 60; ++draw) {
    std::string bytes = sound;
    for (int i = 0; i < 1 << draw % 12; ++i) bytes[random() % bytes.size()] = char(random());
    const std::string copy = folder / std::to_string(draw);
    test::write_file(copy, bytes);
    warnings.clear();
    Cache cache(options(copy));
    if (const auto binary = cache.binary("old")) {
      EXPECT_EQ(binary->bytes, bytes_for("old"));
    }
    EXPECT_NO_THROW(serves(cache));
    EXPECT_LE(warnings.size(), 1);
  }
}

TEST_F(FaultTest, ABadReadonlyCacheIsWarnedOfOnceAndStays) {
  test::write_file(folder / "shipped", "not a database, whatever it may be");
  Cache::Options layered = options(path);
  layered.readonly_paths = {folder / "missing", folder / "shipped"};
  Cache cache(layered);
  EXPECT_TRUE(serves(cache));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("missing"), HasSubstr("shipped")));
  EXPECT_EQ(test::read_file(folder / "shipped"), "not a database, whatever it may be");
}

// These change the process for good, and so run in a child.
class FaultDeathTest : public FaultTest {
 protected:
  [[noreturn]] void exit_well_if_served_with_one_warning() {
    Cache cache(impatient());
    _exit(has_result(cache, "old") && serves(cache) && warnings.size() == 1 ? 0 : 1);
  }
  void give_up_writing() const {
    constexpr uid_t kNobody = 65534;
    chmod(path.c_str(), 0444);
    chmod(folder.path().c_str(), 0555);
    if (geteuid() == 0 && setuid(kNobody) != 0) _exit(2);
  }
  static void fill_the_disk() {
    signal(SIGXFSZ, SIG_IGN);
    const rlimit limit{1000, 1000};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
};

TEST_F(FaultDeathTest, AReadonlyFolderIsStillRead) {
  EXPECT_EXIT((give_up_writing(), exit_well_if_served_with_one_warning()),
              testing::ExitedWithCode(0), "");
}

TEST_F(FaultDeathTest, AFullDiskLosesNothingThatWasThere) {
  EXPECT_EXIT((fill_the_disk(), exit_well_if_served_with_one_warning()), testing::ExitedWithCode(0),
              "");
  EXPECT_TRUE(is_stored("old"));
}

/// Takes the place of one of the system calls that SQLite makes.
class SystemCall {
 public:
  template <class Function>
  SystemCall(const char* name, Function* function) : name_(name) {
    EXPECT_EQ(vfs_->xSetSystemCall(vfs_, name, reinterpret_cast<sqlite3_syscall_ptr>(function)),
              SQLITE_OK);
  }
  ~SystemCall() { vfs_->xSetSystemCall(vfs_, name_, nullptr); }

 private:
  sqlite3_vfs* vfs_ = sqlite3_vfs_find("unix");
  const char* name_;
};

// No file can grow.
ssize_t write_in_place(int file, const void* bytes, size_t size, off_t offset) {
  struct stat status{};
  fstat(file, &status);
  if (offset + static_cast<off_t>(size) <= status.st_size) return pwrite(file, bytes, size, offset);
  errno = ENOSPC;
  return -1;
}

TEST_F(FaultTest, PruneNeedsNoRoomOnTheDisk) {
  for (const char* mode : {"PRAGMA journal_mode = DELETE", "PRAGMA journal_mode = WAL"}) {
    for (int i = 1; i <= 20; ++i) store_in(path, result_for(std::to_string(i), 1, i));
    edit(mode);
    const SystemCall call("pwrite64", write_in_place);
    EXPECT_FALSE(Cache(impatient()).store(result_for("new")));
    EXPECT_GT(prune_cache(path, {.max_bytes = 100'000}).winners, 0);
    EXPECT_LE(std::filesystem::file_size(path), 100'000);
    EXPECT_THAT(verify_cache(path), IsEmpty());
    EXPECT_TRUE(is_stored("old"));
  }
}

template <int Error>
int locks_unsupported(int, int command, ...) {
  errno = Error;
  return command == F_SETLK || command == F_GETLK ? -1 : 0;
}

class FilesystemTest : public FaultTest {
 protected:
  void expect_winners_persist() {
    {
      Cache cache(impatient());
      EXPECT_TRUE(serves(cache));
    }
    Cache later(impatient());
    EXPECT_TRUE(has_result(later, "a"));
    EXPECT_TRUE(has_result(later, "old"));
    EXPECT_THAT(host_files(path), SizeIs(1));
    EXPECT_THAT(warnings, IsEmpty());
  }
};

TEST_F(FilesystemTest, WithoutLocks) {
  const SystemCall call("fcntl", locks_unsupported<ENOSYS>);
  expect_winners_persist();
}

TEST_F(FilesystemTest, WithoutALockManagerAndAfterAKilledProcess) {
  const SystemCall call("fcntl", locks_unsupported<ENOLCK>);
  const std::string lock = host_file(path, this_host()) + ".lock";
  std::filesystem::create_directory(lock);
  std::filesystem::last_write_time(lock,
                                   std::filesystem::last_write_time(lock) - std::chrono::hours(1));
  expect_winners_persist();
}

}  // namespace
}  // namespace tilewright::cache
