#include "cache/prune.hpp"

#include <string>
#include <vector>

#include "cache/tables.hpp"

namespace tilewright::cache {
namespace {

/// A winner, or else a binary.
struct Entry {
  int64_t created;
  int64_t winner;
  std::string key;
};

// A binary comes before the winners of its second, and then stays as long as one names it.
std::vector<Entry> oldest_first(Database& database) {
  Statement rows = database.query(
      "SELECT created, id, '' FROM winners UNION ALL SELECT created, 0, key FROM binaries "
      "ORDER BY 1, 2");
  std::vector<Entry> entries;
  while (rows.step()) entries.push_back({rows.integer(), rows.integer(), rows.text()});
  return entries;
}

void remove(Database& database, const Entry& entry, CacheChange& removed) {
  std::vector<std::string> keys = {entry.key};
  for (auto rows = database.query("SELECT key FROM winner_binaries WHERE winner = ?", entry.winner);
       rows.step();) {
    keys.push_back(rows.text());
  }
  removed.winners += database.run("DELETE FROM winners WHERE id = ?", entry.winner);
  for (const std::string& key : keys) {
    removed.binaries += database.run(
        "DELETE FROM binaries WHERE key = ?1 AND created <= ?2 "
        "AND NOT EXISTS (SELECT 1 FROM winner_binaries WHERE key = ?1)",
        key, entry.created);
  }
}

void remove_ranges_and_faults(Database& database, int64_t until) {
  database.run("DELETE FROM ranges WHERE created <= ?", until);
  database.run("DELETE FROM faults WHERE created <= ?", until);
}

// In one pass and one transaction. Ranges and faults go with the entries of their time.
template <class Goes>
void remove_oldest(Database& database, CacheChange& change, Goes goes) {
  CacheChange removed;
  database.write_transaction([&] {
    int64_t until = 0;
    for (const Entry& entry : oldest_first(database)) {
      if (!goes(entry.created)) break;
      remove(database, entry, removed);
      until = entry.created - 1;
    }
    remove_ranges_and_faults(database, until);
  });
  change.winners += removed.winners;
  change.binaries += removed.binaries;
}

void shrink(Database& database, const PruneLimits& limits, CacheChange& change) {
  if (limits.max_age_seconds) {
    const int64_t until = seconds_since_1970() - *limits.max_age_seconds;
    remove_oldest(database, change, [&](int64_t created) { return created <= until; });
    remove_ranges_and_faults(database, until);
  }
  database.run("VACUUM");
  if (!limits.max_bytes || file_bytes(database) <= *limits.max_bytes) return;
  const int64_t page_bytes = database.integer("PRAGMA page_size");
  remove_oldest(database, change, [&](int64_t /*created*/) {
    const int64_t free_bytes = database.integer("PRAGMA freelist_count") * page_bytes;
    return file_bytes(database) - free_bytes > *limits.max_bytes;
  });
  database.run("VACUUM");
}

}  // namespace

int64_t file_bytes(Database& database) {
  return database.integer("PRAGMA page_count") * database.integer("PRAGMA page_size");
}

void prune(Database& database, const PruneLimits& limits, CacheChange& change) {
  database.run("PRAGMA secure_delete = OFF");  // some builds would journal every page that is freed
  try {
    shrink(database, limits, change);
  } catch (const FileError& error) {
    if (error.cause() != FileError::Cause::full) throw;
    // The file only shrinks, so with its journal and its working copy in memory this needs no room.
    // It is the second choice because a crash can then damage the file.
    database.run("PRAGMA journal_mode = MEMORY");
    database.run("PRAGMA temp_store = MEMORY");
    shrink(database, limits, change);
  }
  change.file_bytes += file_bytes(database);
}

}  // namespace tilewright::cache
