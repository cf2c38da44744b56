#include "cache/maintenance.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <map>
#include <tuple>

#include "cache/connections.hpp"
#include "cache/files.hpp"
#include "cache/prune.hpp"
#include "cache/schema.hpp"
#include "cache/tables.hpp"
#include "core/base/files.hpp"

namespace tilewright {
namespace {

namespace fs = std::filesystem;
using cache::Database;
using cache::FileError;
using cache::Locking;

constexpr int kBusyTimeoutMs = 30'000;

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
    return cache::open_to_read(path, Locking::posix, kBusyTimeoutMs);
  } catch (const FileError& error) {
    using enum FileError::Cause;
    if (error.cause() != other && error.cause() != unsupported) throw;
    return cache::open_to_read(path, Locking::none);
  }
}

void read_file(const std::string& path, const cache::Work& work) {
  with_file(path, [&] {
    Database database = open_to_read(path);
    database.read_transaction([&] { work(database); });
  });
}

void write_file(const std::string& path, const cache::Work& work) {
  try {
    cache::with_writer(path, Locking::posix, kBusyTimeoutMs, work);
  } catch (const FileError& error) {
    if (error.cause() != FileError::Cause::unsupported) throw;
    cache::with_writer(path, Locking::lock_file, kBusyTimeoutMs, work);
  }
}

std::vector<std::string> structural_faults(Database& database) {
  std::vector<std::string> faults;
  for (cache::Statement rows = database.query("PRAGMA integrity_check"); rows.step();) {
    if (std::string finding = rows.text(); finding != "ok") faults.push_back(std::move(finding));
  }
  return faults;
}

/// The sound records of some caches, read before anything is written.
class Gathered {
 public:
  explicit Gathered(std::span<const std::string> paths) {
    cache::migrate(records_);
    for (const std::string& path : paths) {
      for (const std::string& file : files_of(path)) {
        read_file(file, [&](Database& source) { add(file, source); });
      }
    }
  }

  void keep_to(const cache::Selection& selection) {
    for (const cache::Winner& winner : cache::read_all_winners(records_)) {
      if (selection.keeps_line(winner.line)) continue;
      records_.run("DELETE FROM winners WHERE line = ?", winner.line);
    }
    bool has_untimed_range = false;
    for (const cache::Range& range : cache::read_all_ranges(records_)) {
      if (selection.keeps_range(range)) {
        has_untimed_range |= range.low.empty();
      } else {
        records_.run("DELETE FROM ranges WHERE family = ? AND low = ? AND high = ?", range.family,
                     range.low, range.high);
      }
    }
    if (has_untimed_range) return;  // no row names the generic binaries that `compile` stores
    records_.run(
        "DELETE FROM binaries WHERE key NOT IN "
        "(SELECT key FROM winner_binaries JOIN winners ON winner = id)");
  }

  CacheChange merge_into(const std::string& path) {
    CacheChange change;
    write_file(path, [&](Database& database) {
      cache::Copied copied;
      database.write_transaction([&] { copied = cache::merge_records(database, records_); });
      change = {copied.winners, copied.binaries, cache::file_bytes(database), left_out_};
    });
    return change;
  }

 private:
  // Only binaries have checksums, so no row of a file with a broken structure can be trusted.
  void add(const std::string& file, Database& source) {
    if (const auto faults = structural_faults(source); !faults.empty()) {
      throw FileError(FileError::Cause::damaged, "it is malformed: " + faults.front());
    }
    records_.write_transaction([&] {
      for (const std::string& what : cache::merge_records(records_, source).left_out) {
        left_out_.push_back(fmt::format("{}: {}", file, what));
      }
    });
  }

  Database records_ = Database::temporary();
  std::vector<std::string> left_out_;
};

std::vector<std::string> troubles_of(Database& database) {
  std::vector<std::string> troubles = structural_faults(database);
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

// A winner stays in the file when it is stored again for other kernels.
std::vector<cache::Winner> latest_winners(Database& database) {
  std::vector<cache::Winner> latest;
  std::map<std::tuple<std::string, std::string, std::string, std::string>, size_t> places;
  for (cache::Winner& winner : cache::read_all_winners(database)) {
    const auto [place, is_new] = places.try_emplace(
        {winner.line, winner.scope.backend, winner.scope.target, winner.device}, latest.size());
    if (is_new) latest.emplace_back();
    if (winner.created >= latest[place->second].created) latest[place->second] = std::move(winner);
  }
  return latest;
}

}  // namespace

cache::Records cache::read_contents(const std::string& path) {
  Records records;
  for (const std::string& file : files_of(path)) {
    read_file(file, [&](Database& database) {
      std::ranges::move(read_all_winners(database), std::back_inserter(records.winners));
      std::ranges::move(read_all_ranges(database), std::back_inserter(records.ranges));
      for (const std::string& key : read_binary_keys(database)) records.binaries.push_back({key});
    });
  }
  return records;
}

void check_cache_path(const std::string& path) {
  if (!cache::stamp_of(path)) return;
  with_file(path, [&] {
    try {
      cache::open_to_read(path, Locking::none);
    } catch (const FileError& error) {
      if (error.cause() != FileError::Cause::damaged) throw;
    }
  });
}

std::vector<CacheEntry> list_cache(const std::string& path) {
  std::vector<CacheEntry> entries;
  for (const std::string& file : files_of(path)) {
    read_file(file, [&](Database& database) {
      for (const cache::Winner& winner : latest_winners(database)) {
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
  Gathered gathered(from);
  return with_file(into, [&] { return gathered.merge_into(into); });
}

CacheChange export_cache(const std::string& path, const std::string& to) {
  return cache::export_selection(path, to, nullptr);
}

CacheChange cache::export_selection(const std::string& path, const std::string& to,
                                    const Selection* selection) {
  for (const std::string& file : files_of(path)) {
    if (!is_same_file(file, to)) continue;
    throw InvalidArgument(fmt::format("{} cannot be exported onto itself", file));
  }
  check_cache_path(to);
  Gathered gathered({&path, 1});
  if (selection != nullptr) with_file(path, [&] { gathered.keep_to(*selection); });
  std::error_code error;
  fs::create_directories(fs::path(to).parent_path(), error);
  core::Draft draft(to);
  CacheChange change = with_file(to, [&] { return gathered.merge_into(draft.name()); });
  draft.commit();
  // SQLite would apply these to the new file.
  for (const char* suffix : {"-journal", "-wal", "-shm"}) {
    fs::remove(core::follow_links(to) + suffix, error);
  }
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
    with_file(file, [&] {
      write_file(file, [&](Database& database) { cache::prune(database, share, change); });
    });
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
