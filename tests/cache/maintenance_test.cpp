#include <tilewright/cache.hpp>

#include <filesystem>

#include "cache/files.hpp"
#include "cache/tables.hpp"
#include "tests/cache/fixture.hpp"

namespace tilewright::cache {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::UnorderedElementsAre;

class MaintenanceTest : public CacheFixture {
 protected:
  static std::vector<std::pair<std::string, double>> listed(const std::string& file) {
    std::vector<std::pair<std::string, double>> times;
    for (const CacheEntry& entry : list_cache(file)) times.emplace_back(entry.line, entry.seconds);
    return times;
  }
  static int64_t days_ago(int days) { return seconds_since_1970() - days * 86400; }

  std::string other = folder / "other.sqlite";
};

TEST_F(MaintenanceTest, ListTakesInTheHostsFiles) {
  store_in(host_file(path, "node1"), result_for("a", 1));
  store_in(host_file(path, "node2"), result_for("b", 2));
  EXPECT_THAT(listed(path), ElementsAre(Pair("a", 1), Pair("b", 2)));
  EXPECT_EQ(list_cache(path)[0].binary_bytes, bytes_for("a").size());
}

TEST_F(MaintenanceTest, MergeKeepsTheFaster) {
  for (const auto& [line, here, there] : {std::tuple{"a", 1, 2}, {"b", 4, 3}}) {
    store_in(path, result_for(line, here));
    store_in(other, result_for(line, there));
  }
  store_in(other, result_for("c", 5));
  const CacheChange change = merge_caches(path, {&other, 1});
  EXPECT_EQ(change.winners, 2);
  EXPECT_EQ(change.binaries, 1);
  EXPECT_THAT(listed(path), UnorderedElementsAre(Pair("a", 1), Pair("b", 3), Pair("c", 5)));
  EXPECT_TRUE(is_stored("c"));
}

TEST_F(MaintenanceTest, MergeWithABadSourceWritesNothing) {
  store_in(other, result_for("a"));
  test::write_file(folder / "text", "not a database, whatever it may be");
  for (const char* bad : {"text", "missing"}) {
    EXPECT_THROW(merge_caches(path, std::vector{other, folder / bad}), InvalidArgument);
  }
  EXPECT_FALSE(stamp_of(path));
}

TEST_F(MaintenanceTest, MergeLeavesOutWhatIsDamagedAndSaysSo) {
  store_in(other, result_for("a", 2));
  Records faster = result_for("a", 1);
  faster.binaries[0].key = faster.winners[0].binary_keys[0] = "faster";
  for (const Records& records : {faster, result_for("b"), result_for("c")}) store_in(path, records);
  edit(
      "UPDATE binaries SET bytes = 'x' WHERE key = 'faster'; DELETE FROM binaries WHERE key = 'b'");
  EXPECT_THAT(merge_caches(other, {&path, 1}).left_out,
              ElementsAre(HasSubstr("checksum"), HasSubstr("'a' lacks"), HasSubstr("'b' lacks")));
  EXPECT_THAT(listed(other), ElementsAre(Pair("a", 2), Pair("c", 1)));
  EXPECT_THAT(verify_cache(other), IsEmpty());
}

TEST_F(MaintenanceTest, ExportKeepsALinkAndItsFilesPermissions) {
  namespace fs = std::filesystem;
  store_in(path, result_for("a"));
  store_in(other, result_for("b"));
  fs::permissions(other, fs::perms(0600));
  fs::create_symlink(other, folder / "link");
  export_cache(path, folder / "link");
  EXPECT_THAT(listed(other), ElementsAre(Pair("a", 1)));
  EXPECT_EQ(fs::status(other).permissions(), fs::perms(0600));
  EXPECT_THROW(export_cache(other, folder / "link"), InvalidArgument);
}

TEST_F(MaintenanceTest, ExportWritesOneFileThatServesReadonly) {
  Records records = result_for("a");
  records.ranges = {{"family", kScope, "1", "9"}};
  store_in(path, records);
  EXPECT_EQ(export_cache(path, other).winners, 1);
  EXPECT_THAT(folder.names(), ElementsAre("cache.sqlite", "other.sqlite"));

  Cache shipped({.readonly_paths = {other}});
  EXPECT_TRUE(has_result(shipped, "a"));
  EXPECT_EQ(shipped.ranges("family", kScope).size(), 1);
}

TEST_F(MaintenanceTest, ExportReplacesNothingButAnotherCache) {
  store_in(path, result_for("a"));
  test::write_file(other, "a letter, which is worth keeping");
  EXPECT_THROW(export_cache(path, other), InvalidArgument);
  EXPECT_THROW(export_cache(path, path), InvalidArgument);
  EXPECT_EQ(test::read_file(other), "a letter, which is worth keeping");
}

TEST_F(MaintenanceTest, PruneByAgeKeepsWhatNewerWinnersName) {
  store_in(path, result_for("a", 1, days_ago(9)));
  store_in(path, result_for("b", 1, days_ago(9)));
  Records newer = result_for("c");
  newer.winners[0].binary_keys.emplace_back("b");
  store_in(path, newer);

  const CacheChange change = prune_cache(path, {.max_age_seconds = 86400});
  EXPECT_EQ(change.winners, 2);
  EXPECT_EQ(change.binaries, 1);
  EXPECT_THAT(listed(path), ElementsAre(Pair("c", 1)));
  EXPECT_THAT(verify_cache(path), IsEmpty());
}

TEST_F(MaintenanceTest, PruneBySizeRemovesTheOldestAndLittleMore) {
  Cache cache(options(path));
  for (int i = 0; i < 40; ++i) cache.store(result_for(std::to_string(i), 1, days_ago(40 - i)));
  cache.close();

  constexpr int64_t kLimit = 160'000;
  const CacheChange change = prune_cache(path, {.max_bytes = kLimit});
  EXPECT_EQ(change.file_bytes, test::read_file(path).size());
  EXPECT_THAT(change.file_bytes, testing::AllOf(testing::Le(kLimit), testing::Gt(kLimit * 3 / 4)));
  EXPECT_FALSE(is_stored("0"));
  EXPECT_TRUE(is_stored("39"));
  EXPECT_THAT(verify_cache(path), IsEmpty());
}

TEST_F(MaintenanceTest, VerifyNamesWhatIsWrongAndChangesNothing) {
  store_in(path, result_for("a"));
  store_in(path, result_for("b"));
  EXPECT_THAT(verify_cache(path), IsEmpty());
  edit("UPDATE binaries SET bytes = 'x' WHERE key = 'a'; DELETE FROM binaries WHERE key = 'b'");
  EXPECT_THAT(verify_cache(path), ElementsAre(HasSubstr("checksum"), HasSubstr("'b' lacks")));

  const std::string truncated = test::read_file(path).substr(0, 6000);
  test::write_file(path, truncated);
  EXPECT_THAT(verify_cache(path), ElementsAre(HasSubstr("malformed")));
  EXPECT_EQ(test::read_file(path), truncated);
}

}  // namespace
}  // namespace tilewright::cache
