#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdio>
#include <string>
#include <vector>

#include "cache/cache.hpp"
#include "cache/sqlite.hpp"
#include "cache/tables.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tilewright::cache {

inline const Scope kScope{"backend", "target", "fingerprint"};

inline std::string bytes_for(const std::string& line) { return line + std::string(5000, '\0'); }

/// A winner for `line`, with a binary whose key is the line too.
inline Records result_for(const std::string& line, double seconds = 1, int64_t created = 0) {
  return {.winners = {{.line = line,
                       .scope = kScope,
                       .device = "model",
                       .family = "family",
                       .variant = "variant",
                       .config = "threads=64",
                       .seconds = seconds,
                       .created = created,
                       .binary_keys = {line},
                       .measurements = {{"variant", "threads=64", seconds, ""},
                                        {"variant", "threads=32", 0, "is wrong"}}}},
          .binaries = {{line, bytes_for(line), "compiler", created}}};
}

inline bool has_result(Cache& cache, const std::string& line) {
  const std::optional<Binary> binary = cache.binary(line);
  const std::vector<Winner> winners = cache.winners(line, kScope);
  return binary && binary->bytes == bytes_for(line) && !winners.empty() &&
         winners.front().measurements.size() == 2;
}

class CacheFixture : public testing::Test {
 protected:
  Cache::Options options(const std::string& path) {
    return {.path = path,
            .warn = [this](const std::string& message) { warnings.push_back(message); },
            .on_network = false};
  }
  void store_in(const std::string& file, const Records& records) {
    ASSERT_TRUE(Cache(options(file)).store(records));
  }
  /// As a new process would find it.
  bool is_stored(const std::string& line) {
    Cache cache(options(path));
    return has_result(cache, line);
  }
  void edit(const char* sql) const { Database(path, "mode=rwc").run_script(sql); }
  /// Leaves the file in WAL mode, with records that only its log has.
  void leave_in_log(const Records& records) const {
    {
      Database database(path, "mode=rw");
      database.keep_log();
      database.run("PRAGMA journal_mode = WAL");
      database.write_transaction([&] { write_records(database, records); });
    }
    std::remove((path + "-shm").c_str());
  }

  test::TemporaryFolder folder;
  std::string path = folder / "cache.sqlite";
  std::vector<std::string> warnings;
};

}  // namespace tilewright::cache
