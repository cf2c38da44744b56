#include <tilewright/cache.hpp>

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "cache/files.hpp"
#include "cache/schema.hpp"
#include "cache/tables.hpp"

namespace tilewright {
namespace {

namespace fs = std::filesystem;
using cache::Database;
using cache::FileError;

constexpr int kPatienceMilliseconds = 30'000;

// Names the file in what `work` throws.
template <class Work>
auto with_file(const std::string& path, Work work) {
  try {
    return work();
  } catch (const FileError& error) {
    const std::string message = fmt::format("the cache {} cannot be used: {}", path, error.what());
    using enum FileError::Cause;
    if (error.cause() == damaged || error.cause() == foreign) throw InvalidArgument(message);
    throw Error(message);
  }
}

// The file, and those that hosts have written in its place.
std::vector<std::string> files_of(const std::string& path) {
  std::vector<std::string> files = cache::host_files(path);
  std::error_code error;
  if (fs::is_regular_file(path, error)) files.insert(files.begin(), path);
  if (files.empty()) throw InvalidArgument(fmt::format("there is no cache file {}", path));
  return files;
}

// With locks where they can be had, since a process may be tuning into the file.
Database open_to_read(const std::string& path) {
  try {
    Database database(path, "mode=rw");
    database.set_patience(kPatienceMilliseconds);
    return cache::up_to_date_view(std::move(database));
  } catch (const FileError& error) {
    using enum FileError::Cause;
    if (error.cause() != other && error.cause() != unsupported) throw;
    return cache::open_readonly(path, /*may_change=*/false);
  }
}

void read_file(const std::string& path, const std::function<void(Database&)>& work) {
  with_file(path, [&] {
    Database database = open_to_read(path);
    database.read_transaction([&] { work(database); });
  });
}

// It keeps the journal that the file has.
Database open_to_write(const std::string& path) {
  try {
    return cache::open_writable(path, cache::Locking::posix, kPatienceMilliseconds);
  } catch (const FileError& error) {
    if (error.cause() != FileError::Cause::unsupported) throw;
    return cache::open_writable(path, cache::Locking::lock_file, kPatienceMilliseconds);
  }
}

int64_t file_bytes(Database& database) {
  return database.integer("PRAGMA page_count") * database.integer("PRAGMA page_size");
}

bool is_same_file(const std::string& a, const std::string& b) {
  const auto identity = cache::identity_of(a);
  return identity && identity == cache::identity_of(b);
}

/// A file of its own beside `path`, which goes unless it is renamed.
struct Draft {
  explicit Draft(const std::string& path) : name(fmt::format("{}.draft-{}", path, gettid())) {}
  ~Draft() { unlink(name.c_str()); }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  std::string name;
};

// Removes all that is from `time` or before, save the binaries of the winners that stay.
void remove_until(Database& database, int64_t time, CacheChange& change) {
  change.winners += database.run("DELETE FROM winners WHERE created <= ?", time);
  change.binaries += database.run(
      "DELETE FROM binaries WHERE created <= ? AND key NOT IN (SELECT key FROM winner_binaries)",
      time);
  database.run("DELETE FROM ranges WHERE created <= ?", time);
  database.run("DELETE FROM faults WHERE created <= ?", time);
}

// The oldest winner or, if one is older, binary that no winner names. False if there is neither.
bool remove_oldest(Database& database, CacheChange& change) {
  int64_t created = 0;
  int64_t winner = 0;
  std::string key;
  {
    cache::Statement oldest = database.query(
        "SELECT created, id, '' FROM winners UNION ALL SELECT created, 0, key FROM binaries "
        "WHERE key NOT IN (SELECT key FROM winner_binaries) ORDER BY 1, 2 LIMIT 1");
    if (!oldest.step()) return false;
    created = oldest.integer();
    winner = oldest.integer();
    key = oldest.text();
  }
  change.winners += database.run("DELETE FROM winners WHERE id = ?", winner);
  change.binaries += database.run("DELETE FROM binaries WHERE key = ?", key);
  remove_until(database, created - 1, change);
  return true;
}

void prune_file(Database database, const PruneLimits& limits, CacheChange& change) {
  if (limits.max_age_seconds) {
    const int64_t time = cache::seconds_since_1970() - *limits.max_age_seconds;
    database.write_transaction([&] { remove_until(database, time, change); });
  }
  database.run("VACUUM");
  const auto bytes_in_use = [&] {
    return file_bytes(database) -
           database.integer("PRAGMA freelist_count") * database.integer("PRAGMA page_size");
  };
  if (limits.max_bytes && file_bytes(database) > *limits.max_bytes) {
    database.write_transaction([&] {
      while (bytes_in_use() > *limits.max_bytes && remove_oldest(database, change)) {
      }
    });
    database.run("VACUUM");
  }
  database.checkpoint();
  change.file_bytes += file_bytes(database);
}

std::vector<std::string> troubles_of(Database& database) {
  std::vector<std::string> troubles;
  for (cache::Statement rows = database.query("PRAGMA integrity_check"); rows.step();) {
    if (std::string finding = rows.text(); finding != "ok") troubles.push_back(std::move(finding));
  }
  for (const std::string& key : cache::read_binary_keys(database)) {
    const auto found = cache::read_binary(database, key);
    if (!found || !found->intact) {
      troubles.push_back(fmt::format("binary {} does not match its checksum", key));
    }
  }
  cache::Statement rows = database.query(
      "SELECT DISTINCT line FROM winners JOIN winner_binaries ON winner = id "
      "WHERE key NOT IN (SELECT key FROM binaries)");
  while (rows.step()) troubles.push_back(fmt::format("'{}' lacks a binary", rows.text()));
  return troubles;
}

}  // namespace

std::vector<CacheEntry> list_cache(const std::string& path) {
  std::vector<CacheEntry> entries;
  for (const std::string& file : files_of(path)) {
    read_file(file, [&](Database& database) {
      for (const cache::Winner& winner : cache::read_all_winners(database)) {
        int64_t bytes = 0;
        for (const std::string& key : winner.binary_keys) {
          bytes += database.integer("SELECT length(bytes) FROM binaries WHERE key = ?", key);
        }
        entries.push_back({winner.line, winner.scope.backend, winner.scope.target, winner.device,
                           winner.variant, winner.config, winner.seconds, bytes, winner.created});
      }
    });
  }
  return entries;
}

CacheChange merge_caches(const std::string& into, std::span<const std::string> from) {
  // Every source is read before `into` is touched.
  Database gathered = Database::temporary();
  cache::migrate(gathered);
  for (const std::string& path : from) {
    for (const std::string& file : files_of(path)) {
      read_file(file, [&](Database& source) {
        gathered.write_transaction([&] { cache::merge_records(gathered, source); });
      });
    }
  }
  return with_file(into, [&] {
    Database database = open_to_write(into);
    cache::Copied copied;
    database.write_transaction([&] { copied = cache::merge_records(database, gathered); });
    database.checkpoint();
    return CacheChange{copied.winners, copied.binaries, file_bytes(database)};
  });
}

CacheChange export_cache(const std::string& path, const std::string& to) {
  if (is_same_file(path, to)) {
    throw InvalidArgument(fmt::format("{} cannot be exported onto itself", path));
  }
  // Only a cache may be replaced.
  if (cache::identity_of(to)) read_file(to, [](Database&) {});
  const Draft draft(to);
  const CacheChange change = merge_caches(draft.name, {&path, 1});
  std::error_code error;
  for (const char* suffix : {"-wal", "-shm"}) fs::remove(to + suffix, error);
  fs::rename(draft.name, to, error);
  if (error) throw Error(fmt::format("{} cannot be written: {}", to, error.message()));
  return change;
}

CacheChange prune_cache(const std::string& path, const PruneLimits& limits) {
  if (limits.max_bytes.value_or(0) < 0 || limits.max_age_seconds.value_or(0) < 0) {
    throw InvalidArgument("a limit for pruning is negative; it has to be 0 or more");
  }
  const std::vector<std::string> files = files_of(path);
  PruneLimits share = limits;
  if (share.max_bytes) *share.max_bytes /= std::ssize(files);
  CacheChange change;
  for (const std::string& file : files) {
    with_file(file, [&] { prune_file(open_to_write(file), share, change); });
  }
  return change;
}

std::vector<std::string> verify_cache(const std::string& path) {
  std::vector<std::string> troubles;
  for (const std::string& file : files_of(path)) {
    try {
      read_file(file, [&](Database& database) {
        for (const std::string& trouble : troubles_of(database)) {
          troubles.push_back(fmt::format("{}: {}", file, trouble));
        }
      });
    } catch (const InvalidArgument& error) {
      troubles.emplace_back(error.what());
    }
  }
  return troubles;
}

}  // namespace tilewright
