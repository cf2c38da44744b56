#include "cache/connections.hpp"

#include <chrono>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <optional>
#include <string_view>

#include "cache/files.hpp"
#include "cache/schema.hpp"
#include "core/base/files.hpp"

namespace tilewright::cache {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using enum FileError::Cause;

constexpr const char* kWithoutLocks = "mode=ro&immutable=1";

int64_t word_at(std::string_view bytes, size_t offset) {
  int64_t word = 0;
  for (const char byte : bytes.substr(offset, 4)) word = word << 8 | static_cast<uint8_t>(byte);
  return word;
}

std::string bytes_at(std::ifstream&& file, int64_t offset) {
  std::string bytes(32, '\0');
  file.seekg(offset).read(bytes.data(), std::ssize(bytes));
  return file ? bytes : "";
}

// Whether the journal beside a file is that of a write to another, which this one has replaced.
// SQLite would roll it back all the same. A write adds 1 to the change counter on page 1, and its
// journal has that page as it was: "Database File Format", section 3.
bool has_stray_journal(const std::string& file, Database& database) {
  constexpr size_t kCounter = 24;
  const auto read = [&](int64_t offset) {
    return bytes_at(std::ifstream(file + "-journal"), offset);
  };
  const std::string header = read(0);
  if (header.empty() || header[0] == 0) return false;  // it is not complete, and so is never used
  std::optional<int64_t> before;
  if (word_at(header, 16) == 0) before = 0;  // the file was new
  for (int64_t i = 0; !before && i < word_at(header, 8); ++i) {
    const std::string record = read(word_at(header, 20) + i * (word_at(header, 24) + 8));
    if (record.empty()) break;
    if (word_at(record, 0) == 1) before = word_at(record, 4 + kCounter);
  }
  const int64_t now = word_at(database.first_bytes(100), kCounter);
  return before && now != *before && now != *before + 1 && read(0) == header;
}

/// What a file's first bytes say: "Database File Format", section 1.3, in SQLite's manual.
struct Header {
  bool is_sqlite = false;
  bool has_our_id = false;
  bool is_wal = false;

  static Header of(Database& database) {
    const std::string bytes = database.first_bytes(100);
    return {.is_sqlite = bytes.starts_with(std::string_view("SQLite format 3\0", 16)),
            .has_our_id = word_at(bytes, 68) == kApplicationId,
            .is_wal = bytes[19] == 2};
  }
};

// Closing a connection that takes no locks drops those that the process holds on the file, so it
// must not happen during a write. Never destroyed: runtimes save at exit.
std::mutex& write_mutex() {
  static auto& mutex = *new std::mutex;
  return mutex;
}

Database empty_cache() {
  Database database = Database::in_memory();
  migrate(database);
  return database;
}

// With exclusive locking SQLite keeps the log's index in memory, not in a -shm file.
Database copy_with_log(const std::string& file) {
  const std::lock_guard lock(write_mutex());
  Database database(file, "mode=ro&vfs=unix-none");
  database.keep_log();
  database.run("PRAGMA locking_mode = EXCLUSIVE");
  return database.copy_to_memory();
}

// A process that is killed leaves its lock file behind, and no transaction lasts this long.
void remove_stale_lock(const std::string& file) {
  std::error_code error;
  const auto written = fs::last_write_time(file + ".lock", error);
  if (!error && fs::file_time_type::clock::now() - written > 1min) {
    fs::remove(file + ".lock", error);
  }
}

Database open_with_locks(const std::string& file, Locking locking, const std::string& mode) {
  if (locking == Locking::posix) return {file, mode};
  remove_stale_lock(file);
  return {file, mode + "&vfs=unix-dotfile"};
}

// Takes in the log, and removes it. That needs the file to itself: while another process has it
// open, it is written in WAL mode, and a later write tries again.
void leave_wal_mode(Database database, const std::string& file) {
  if (database.is_readonly()) return;
  try {
    database.run("PRAGMA locking_mode = EXCLUSIVE");
    database.run("PRAGMA journal_mode = MEMORY");  // one page changes, even on a full disk
    std::error_code error;
    fs::remove(file + "-shm", error);
  } catch (const FileError& error) {
    if (error.cause() != busy) throw;
  }
}

/// A file as it is before SQLite reads, and perhaps repairs, anything.
class Sighting {
 public:
  explicit Sighting(const std::string& path) : file(core::follow_links(path)) {
    const std::optional<FileStamp> stamp = stamp_of(file);
    if (!stamp) return;
    std::error_code error;
    if (!fs::is_regular_file(file, error)) throw FileError(foreign, "it is not a regular file");
    is_empty = stamp->bytes == 0;
    has_log = stamp->log_bytes > 0;
    if (is_empty) return;
    Database database(file, kWithoutLocks);
    header = Header::of(database);
    is_journal_stray = header.has_our_id && has_stray_journal(file, database);
    // A cache that is overwritten from its first byte is known only by the default name.
    was_cache_ =
        header.has_our_id ||
        (header.is_sqlite ? stamp->bytes < 100 : fs::path(file).filename() == kDefaultName);
    if (!header.is_sqlite) throw verdict_on(FileError(damaged, "it is not a database"));
  }

  /// Only a cache counts as damaged, since what is damaged gets set aside.
  FileError verdict_on(const FileError& error) const {
    if (error.cause() != damaged || was_cache_) return error;
    return {foreign, "it is not a cache, and is left as it is"};
  }

  std::string file;
  bool is_empty = true;
  bool has_log = false;
  bool is_journal_stray = false;
  Header header;

 private:
  static constexpr const char* kDefaultName = "cache.sqlite";

  bool was_cache_ = false;
};

Database open_to_read(const Sighting& seen, Locking locking, int busy_timeout_ms) {
  if (seen.is_empty) return empty_cache();
  try {
    if (seen.header.is_wal && seen.has_log) return up_to_date_view(copy_with_log(seen.file));
    // With locks, SQLite would make files beside one in WAL mode, and apply what another file has
    // left.
    if (locking == Locking::none || seen.header.is_wal || seen.has_log || seen.is_journal_stray ||
        !seen.header.has_our_id) {
      return up_to_date_view(Database(seen.file, kWithoutLocks));
    }
    // Whoever may write it rolls back what a killed process has left half done.
    Database database = open_with_locks(seen.file, locking, "mode=rw");
    database.set_busy_timeout(busy_timeout_ms);
    return up_to_date_view(std::move(database));
  } catch (const FileError& error) {
    throw seen.verdict_on(error);
  }
}

}  // namespace

Database open_to_read(const std::string& path, Locking locking, int busy_timeout_ms) {
  std::error_code error;
  if (!fs::exists(fs::status(path, error))) throw FileError(other, error.message());
  return open_to_read(Sighting(path), locking, busy_timeout_ms);
}

void with_writer(const std::string& path, Locking locking, int busy_timeout_ms, const Work& work) {
  const Sighting seen(path);
  try {
    if (!seen.header.has_our_id || seen.header.is_wal) open_to_read(seen, Locking::none, 0);
  } catch (const FileError& error) {
    if (error.cause() == foreign) throw;  // anything else may come from reading without locks
  }
  std::error_code error;
  fs::create_directories(fs::path(anchored(seen.file)).parent_path(), error);
  if (error) throw FileError(other, error.message());

  const std::lock_guard lock(write_mutex());
  if (seen.is_journal_stray) fs::remove(seen.file + "-journal", error);
  if (error) throw FileError(other, "another file's journal lies beside it: " + error.message());
  if (seen.header.is_wal) {
    leave_wal_mode(open_with_locks(seen.file, locking, "mode=rw"), seen.file);
  } else if (seen.has_log) {
    fs::remove(seen.file + "-wal", error);  // it belongs to a file that this one has replaced
  }
  Database database = open_with_locks(seen.file, locking, "mode=rwc");
  if (database.is_readonly()) throw FileError(other, "it is read-only");
  database.set_busy_timeout(busy_timeout_ms);
  database.run("PRAGMA synchronous = NORMAL");
  migrate(database);
  work(database);
  database.checkpoint();
}

}  // namespace tilewright::cache
