#include "cache/sqlite.hpp"

#include <fmt/format.h>
#include <sqlite3.h>

#include <cerrno>
#include <system_error>

namespace tilewright::cache {
namespace {

FileError::Cause cause_of(int code) {
  using enum FileError::Cause;
  switch (code) {
    case SQLITE_IOERR_LOCK:
    case SQLITE_IOERR_RDLOCK:
    case SQLITE_IOERR_UNLOCK:
    case SQLITE_IOERR_CHECKRESERVEDLOCK:
    case SQLITE_IOERR_SHMOPEN:
    case SQLITE_IOERR_SHMLOCK:
    case SQLITE_IOERR_SHMMAP:
    case SQLITE_NOLFS:
      return unsupported;
    case SQLITE_FULL:
    case SQLITE_IOERR_WRITE:
      return full;
    default:
      break;
  }
  switch (code & 0xff) {
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_ERROR:  // a table or a column is missing
      return damaged;
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
    case SQLITE_PROTOCOL:
      return busy;
    default:
      return other;
  }
}

void check(sqlite3* database, int code) {
  if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return;
  if (database == nullptr) throw FileError(cause_of(code), sqlite3_errstr(code));
  // SQLite takes a filesystem that has no lock manager for one whose locks are held.
  const bool no_locks = (code & 0xff) == SQLITE_BUSY && errno == ENOLCK;
  FileError::Cause cause = no_locks ? FileError::Cause::unsupported : cause_of(code);
  std::string message = sqlite3_errmsg(database);
  if (code == SQLITE_READONLY_DIRECTORY) message = "its folder is read-only";
  const bool is_of_system = (code & 0xff) == SQLITE_IOERR || (code & 0xff) == SQLITE_CANTOPEN;
  if (const int number = sqlite3_system_errno(database); is_of_system && number != 0) {
    message += ": " + std::generic_category().message(number);
    if (number == ENOSPC || number == EDQUOT) cause = FileError::Cause::full;
  }
  throw FileError(cause, message);
}

std::string uri_of(const std::string& path, std::string_view options) {
  // With "./", a file may even be called ":memory:".
  std::string uri = path.starts_with('/') ? "file://" : "file:./";
  for (const char c : path) {
    uri += c == '%' || c == '?' || c == '#' ? fmt::format("%{:02x}", int{c}) : std::string(1, c);
  }
  return fmt::format("{}?{}", uri, options);
}

// A null pointer would bind NULL.
const char* never_null(std::string_view text) { return text.empty() ? "" : text.data(); }

}  // namespace

void Closer::operator()(sqlite3* database) const { sqlite3_close_v2(database); }
void Closer::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Statement::Statement(sqlite3* database, std::string_view sql) : database_(database) {
  sqlite3_stmt* handle = nullptr;
  check(database,
        sqlite3_prepare_v2(database, sql.data(), static_cast<int>(sql.size()), &handle, nullptr));
  handle_.reset(handle);
}

void Statement::bind(std::string_view text) {
  check(database_, sqlite3_bind_text64(handle_.get(), ++parameter_, never_null(text), text.size(),
                                       SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Statement::bind(Blob blob) {
  check(database_, sqlite3_bind_blob64(handle_.get(), ++parameter_, never_null(blob.bytes),
                                       blob.bytes.size(), SQLITE_TRANSIENT));
}

void Statement::bind(int64_t integer) {
  check(database_, sqlite3_bind_int64(handle_.get(), ++parameter_, integer));
}

void Statement::bind(double real) {
  check(database_, sqlite3_bind_double(handle_.get(), ++parameter_, real));
}

bool Statement::step() {
  column_ = 0;
  const int code = sqlite3_step(handle_.get());
  check(database_, code);
  return code == SQLITE_ROW;
}

std::string Statement::text() {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(handle_.get(), column_));
  const size_t size = sqlite3_column_bytes(handle_.get(), column_++);
  return bytes == nullptr ? std::string() : std::string(bytes, size);
}

int64_t Statement::integer() { return sqlite3_column_int64(handle_.get(), column_++); }
double Statement::real() { return sqlite3_column_double(handle_.get(), column_++); }

Database Database::in_memory() { return Database(":memory:"); }
Database Database::temporary() { return Database(""); }

Database::Database(const std::string& path, std::string_view options)
    : Database(uri_of(path, options)) {}

Database::Database(const std::string& uri) {
  constexpr int kFlags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI;
  sqlite3* handle = nullptr;
  const int code = sqlite3_open_v2(uri.c_str(), &handle, kFlags, nullptr);
  handle_.reset(handle);
  check(handle, code);
  sqlite3_extended_result_codes(handle, 1);
  // Caches are passed around, and none has a reason to run SQL of its own.
  sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_FKEY, 1, nullptr);
}

void Database::run_script(const char* sql) {
  check(handle_.get(), sqlite3_exec(handle_.get(), sql, nullptr, nullptr, nullptr));
}

void Database::transaction(const char* begin, const std::function<void()>& work) {
  run_script(begin);
  try {
    work();
    run_script("COMMIT");
  } catch (...) {
    sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

int64_t Database::changes() const { return sqlite3_changes(handle_.get()); }

std::string Database::first_bytes(int count) {
  sqlite3_file* file = nullptr;
  check(nullptr, sqlite3_file_control(handle_.get(), "main", SQLITE_FCNTL_FILE_POINTER,
                                      static_cast<void*>(&file)));
  std::string bytes(count, '\0');
  const int code = file->pMethods->xRead(file, bytes.data(), count, 0);
  if (code != SQLITE_IOERR_SHORT_READ) check(nullptr, code);
  return bytes;
}

bool Database::is_readonly() const { return sqlite3_db_readonly(handle_.get(), "main") == 1; }

void Database::keep_log() {
  sqlite3_db_config(handle_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
}

void Database::set_busy_timeout(int milliseconds) {
  busy_timeout_ms_ = milliseconds;
  sqlite3_busy_timeout(handle_.get(), milliseconds);
}

void Database::checkpoint() {
  sqlite3_busy_timeout(handle_.get(), 0);
  sqlite3_wal_checkpoint_v2(handle_.get(), nullptr, SQLITE_CHECKPOINT_TRUNCATE, nullptr, nullptr);
  sqlite3_busy_timeout(handle_.get(), busy_timeout_ms_);
}

Database Database::copy_to_memory() {
  Database copy = in_memory();
  copy.run(fmt::format("PRAGMA page_size = {}", integer("PRAGMA page_size")));
  sqlite3* destination = copy.handle_.get();
  sqlite3_backup* backup = sqlite3_backup_init(destination, "main", handle_.get(), "main");
  if (backup == nullptr) check(destination, sqlite3_errcode(destination));
  const int code = sqlite3_backup_step(backup, -1);
  sqlite3_backup_finish(backup);
  check(nullptr, code);
  return copy;
}

}  // namespace tilewright::cache
