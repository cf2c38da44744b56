// SQLite with exceptions and ownership.
#pragma once

#include <tilewright/error.hpp>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace tilewright::cache {

struct Closer {
  void operator()(sqlite3* database) const;
  void operator()(sqlite3_stmt* statement) const;
};

/// Why a cache file cannot be used.
class FileError : public Error {
 public:
  enum class Cause {
    damaged,
    foreign,      ///< no cache, or one of a newer schema
    busy,         ///< another process has held its lock for too long
    unsupported,  ///< the filesystem lacks locks
    full,         ///< there is no room on the disk, or in the user's quota
    other,
  };

  FileError(Cause cause, const std::string& message) : Error(message), cause_(cause) {}
  Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

struct Blob {
  std::string_view bytes;
};

class Statement {
 public:
  Statement(sqlite3* database, std::string_view sql);

  /// Each binds the next parameter.
  void bind(std::string_view text);
  void bind(Blob blob);
  void bind(int64_t integer);
  void bind(double real);

  /// Moves to the next row, if there is one.
  bool step();
  /// Each reads the row's next column. `text` also reads blobs.
  std::string text();
  int64_t integer();
  double real();

 private:
  sqlite3* database_;
  std::unique_ptr<sqlite3_stmt, Closer> handle_;
  int parameter_ = 0;
  int column_ = 0;
};

/// One connection, for one thread at a time. Everything throws FileError.
class Database {
 public:
  static Database in_memory();
  /// In memory until it grows large, and then in a file that goes with it.
  static Database temporary();
  /// `options` are the query of an SQLite URI, such as "mode=ro&immutable=1".
  Database(const std::string& path, std::string_view options);

  template <class... Values>
  Statement query(std::string_view sql, const Values&... values) {
    Statement statement(handle_.get(), sql);
    (statement.bind(values), ...);
    return statement;
  }
  /// Returns how many rows it changed.
  template <class... Values>
  int64_t run(std::string_view sql, const Values&... values) {
    for (Statement statement = query(sql, values...); statement.step();) {
    }
    return changes();
  }
  /// The first column of the first row; 0 if there is none.
  template <class... Values>
  int64_t integer(std::string_view sql, const Values&... values) {
    Statement statement = query(sql, values...);
    return statement.step() ? statement.integer() : 0;
  }
  void run_script(const char* sql);

  /// `work` sees one state of the file.
  void read_transaction(const std::function<void()>& work) { transaction("BEGIN", work); }
  void write_transaction(const std::function<void()>& work) {
    transaction("BEGIN IMMEDIATE", work);
  }

  /// The file's first bytes as they are, whatever it holds, with zeros past its end. Closing a
  /// descriptor of our own would drop every lock that the process has on the file.
  std::string first_bytes(int count);
  /// Whether SQLite could open the file only to read it.
  bool is_readonly() const;
  /// Closing the connection then leaves a write-ahead log as it is.
  void keep_log();
  /// How long to wait for another process's lock.
  void set_busy_timeout(int milliseconds);
  /// Moves the write-ahead log into the file itself, as far as it can without waiting.
  void checkpoint();
  Database copy_to_memory();

 private:
  explicit Database(const std::string& uri);
  void transaction(const char* begin, const std::function<void()>& work);
  int64_t changes() const;

  std::unique_ptr<sqlite3, Closer> handle_;
  int busy_timeout_ms_ = 0;
};

}  // namespace tilewright::cache
