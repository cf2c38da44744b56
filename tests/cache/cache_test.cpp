#include <filesystem>
#include <tuple>

#include "cache/files.hpp"
#include "cache/schema.hpp"
#include "cache/tables.hpp"
#include "tests/cache/fixture.hpp"

namespace tilewright::cache {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;

class CacheTest : public CacheFixture {
 protected:
  void TearDown() override { EXPECT_THAT(warnings, IsEmpty()); }
};

TEST_F(CacheTest, KeepsRecordsForLaterProcesses) {
  Records records = result_for("a '; DROP TABLE winners; --", 2.5);
  records.ranges = {{"family", kScope, "1,2", "3,4"}};
  records.faults = {{"b", kScope, "variant", "threads=1", "faulted"}};
  store_in(path, records);

  Cache cache(options(path));
  EXPECT_TRUE(has_result(cache, records.winners[0].line));
  EXPECT_THAT(cache.winners(records.winners[0].line, kScope),
              ElementsAre(Field(&Winner::seconds, 2.5)));
  EXPECT_THAT(cache.family("family", kScope), ElementsAre(records.winners[0].line));
  EXPECT_THAT(cache.ranges("family", kScope), ElementsAre(Field(&Range::high, "3,4")));
  EXPECT_THAT(cache.faults("b", kScope), ElementsAre(Field(&Fault::reason, "faulted")));
}

TEST_F(CacheTest, ShowsTheWinnersOfOtherKernelsButNotOfOtherTargets) {
  store_in(path, result_for("a"));
  Cache cache(options(path));
  EXPECT_THAT(cache.winners("a", {kScope.backend, kScope.target, "other"}),
              ElementsAre(Field(&Winner::file, path)));
  for (std::string Scope::* part : {&Scope::backend, &Scope::target}) {
    Scope other = kScope;
    other.*part += "2";
    EXPECT_THAT(cache.winners("a", other), IsEmpty());
  }
}

TEST_F(CacheTest, ALookupCreatesNoFile) {
  EXPECT_FALSE(is_stored("a"));
  EXPECT_THAT(folder.names(), IsEmpty());
}

TEST_F(CacheTest, CreatesFoldersAndTakesAnyName) {
  path = folder / "new folder/a?mode=ro#%41.sqlite";
  store_in(path, result_for("a"));
  EXPECT_TRUE(stamp_of(path));
  EXPECT_TRUE(is_stored("a"));
}

TEST_F(CacheTest, WithoutAPathKeepsRecordsInMemory) {
  Cache cache(options(""));
  EXPECT_FALSE(cache.store(result_for("a")));
  EXPECT_TRUE(has_result(cache, "a"));
}

TEST_F(CacheTest, TheFileAloneIsCompleteWhileItIsOpen) {
  Cache writer(options(folder / "open.sqlite"));
  writer.store(result_for("a"));
  test::write_file(path, test::read_file(folder / "open.sqlite"));
  EXPECT_TRUE(is_stored("a"));
}

TEST_F(CacheTest, ReadonlyLayersLieBeneathAndAreNeitherLockedNorChanged) {
  const std::string shipped = folder / "shipped.sqlite";
  store_in(shipped, result_for("a", 1));
  store_in(shipped, result_for("b", 1));
  const std::string before = test::read_file(shipped);

  Cache::Options layered = options(path);
  layered.readonly_paths = {shipped};
  {
    Database holder(shipped, "mode=rw");
    holder.run_script("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE");
    Cache cache(layered);
    cache.store(result_for("a", 2));
    EXPECT_TRUE(has_result(cache, "b"));
    EXPECT_THAT(cache.winners("a", kScope),
                ElementsAre(Field(&Winner::seconds, 2), Field(&Winner::seconds, 1)));
  }
  EXPECT_EQ(test::read_file(shipped), before);
}

TEST_F(CacheTest, OnANetworkEachHostWritesItsOwnFileAndReadsTheOthers) {
  store_in(path, result_for("earlier"));
  const std::string before = test::read_file(path);
  const auto on = [&](const std::string& host) {
    Cache::Options networked = options(path);
    networked.on_network = true;
    networked.host = host;
    return networked;
  };
  Cache first(on("node1"));
  EXPECT_TRUE(first.store(result_for("a")));
  Cache second(on("node2"));
  EXPECT_TRUE(second.store(result_for("b")));
  EXPECT_TRUE(has_result(second, "a"));
  EXPECT_TRUE(has_result(second, "earlier"));
  EXPECT_TRUE(first.store(result_for("later")));
  EXPECT_TRUE(has_result(second, "later"));

  EXPECT_THAT(folder.names(), ElementsAre("cache.sqlite", "cache.sqlite.host-node1.sqlite",
                                          "cache.sqlite.host-node2.sqlite"));
  EXPECT_EQ(test::read_file(path), before);
}

TEST_F(CacheTest, ACacheThatTakesThePlaceOfAnOpenOneIsUsedWhole) {
  const std::string good = folder / "good.sqlite";
  Cache application(options(path));
  for (const bool is_copied : {false, true}) {
    application.store(result_for("a"));
    EXPECT_TRUE(has_result(application, "a"));
    for (const char* line : {"b", "c", "d"}) store_in(good, result_for(line));
    is_copied ? test::write_file(path, test::read_file(good)) : std::filesystem::rename(good, path);
    store_in(path, result_for("e"));
    EXPECT_TRUE(application.store(result_for("f")));
    EXPECT_FALSE(has_result(application, "a"));
    for (const char* line : {"b", "c", "d", "e", "f"}) EXPECT_TRUE(has_result(application, line));
  }
  EXPECT_THAT(folder.names(), ElementsAre("cache.sqlite", "good.sqlite"));
}

TEST_F(CacheTest, AReaderOfAFileInWalModeMakesNoFile) {
  store_in(path, result_for("a"));
  edit("PRAGMA journal_mode = WAL");
  Cache cache(options(path));
  EXPECT_TRUE(has_result(cache, "a"));
  EXPECT_THAT(folder.names(), ElementsAre("cache.sqlite"));
}

TEST_F(CacheTest, ALeftOverLogIsReadAsItIsAndTakenInByTheNextWrite) {
  store_in(path, result_for("a"));
  leave_in_log(result_for("b"));
  const auto files = [&] {
    return std::tuple(folder.names(), test::read_file(path), test::read_file(path + "-wal"));
  };
  const auto before = files();
  Cache shipped({.readonly_paths = {path}});
  EXPECT_TRUE(has_result(shipped, "b"));
  EXPECT_TRUE(is_stored("b"));
  EXPECT_TRUE(files() == before);

  store_in(path, result_for("c"));
  EXPECT_THAT(folder.names(), ElementsAre("cache.sqlite"));
  for (const char* line : {"a", "b", "c"}) EXPECT_TRUE(has_result(shipped, line));
}

TEST_F(CacheTest, TheLogOfAFileThatHasBeenReplacedIsNotApplied) {
  store_in(path, result_for("a"));
  leave_in_log(result_for("b"));
  store_in(folder / "good.sqlite", result_for("c"));
  std::filesystem::rename(folder / "good.sqlite", path);
  EXPECT_TRUE(is_stored("c"));
  store_in(path, result_for("d"));
  EXPECT_TRUE(is_stored("c"));
  EXPECT_FALSE(is_stored("b"));
}

TEST_F(CacheTest, AJournalIsRolledBackIntoItsOwnFileAndNoOther) {
  const std::string busy = folder / "busy.sqlite";
  const std::string good = folder / "good.sqlite";
  store_in(busy, result_for("a"));
  for (const char* line : {"b", "c", "d"}) store_in(good, result_for(line));
  Database writer(busy, "mode=rw");
  writer.run_script("PRAGMA cache_size = 1; BEGIN; DELETE FROM binaries");
  for (int i = 0; i < 20; ++i) write_records(writer, result_for(std::to_string(i)));

  // The copies are as a kill would leave them.
  for (const auto& [file, line] : {std::pair(busy, "a"), std::pair(good, "b")}) {
    test::write_file(path, test::read_file(file));
    test::write_file(path + "-journal", test::read_file(busy + "-journal"));
    EXPECT_TRUE(is_stored(line));
    store_in(path, result_for("e"));
    EXPECT_TRUE(is_stored(line));
    EXPECT_FALSE(is_stored("0"));
  }
}

TEST_F(CacheTest, AFileThatAnotherProgramKeepsInWalModeIsShared) {
  store_in(path, result_for("a"));
  Database other(path, "mode=rw");
  other.run("PRAGMA journal_mode = WAL");
  other.write_transaction([&] { write_records(other, result_for("b")); });
  store_in(path, result_for("c"));
  EXPECT_TRUE(is_stored("b"));
  EXPECT_EQ(read_all_winners(other).size(), 3);
}

class MigrationTest : public CacheTest {
 protected:
  static std::vector<const char*> with_script(const char* script) {
    std::vector<const char*> scripts(migrations().begin(), migrations().end());
    scripts.push_back(script);
    return scripts;
  }
  void SetUp() override { store_in(path, result_for("a")); }

  const std::vector<const char*> next =
      with_script("ALTER TABLE winners ADD COLUMN watts INTEGER NOT NULL DEFAULT 7");
};

TEST_F(MigrationTest, KeepsTheWinners) {
  Database database(path, "mode=rw");
  migrate(database, next);
  EXPECT_EQ(schema_version(database, next), std::ssize(next));
  EXPECT_EQ(database.integer("SELECT watts FROM winners WHERE line = 'a'"), 7);
  EXPECT_EQ(read_winners(database, "a", kScope).size(), 1);
}

TEST_F(MigrationTest, ThatFailsChangesNothing) {
  Database database(path, "mode=rw");
  EXPECT_THROW(migrate(database, with_script("DELETE FROM winners; DROP TABLE none")), FileError);
  EXPECT_TRUE(is_stored("a"));
}

TEST_F(MigrationTest, OfAReadonlyFileHappensInMemory) {
  const std::string before = test::read_file(path);
  Database view = up_to_date_view(Database(path, "mode=ro&immutable=1"), next);
  EXPECT_EQ(view.integer("SELECT watts FROM winners WHERE line = 'a'"), 7);
  EXPECT_EQ(test::read_file(path), before);
}

}  // namespace
}  // namespace tilewright::cache
