// How a cache file is opened.
//
// A cache has a rollback journal, which exists only during a write. A write-ahead log (WAL) would
// keep two more files beside it, and they go by its name: whoever reads first owns them, and they
// outlive the file when another is moved into its place.
#pragma once

#include <functional>
#include <string>

#include "cache/sqlite.hpp"

namespace tilewright::cache {

enum class Locking {
  none,       ///< to read only; the connection does not notice later writes
  posix,      ///< the filesystem's locks
  lock_file,  ///< where it has none
};

using Work = std::function<void(Database&)>;

/// Creates no file, and changes no record. Throws FileError, whose cause is `damaged` only for a
/// file that shows it has been a cache.
Database open_to_read(const std::string& path, Locking locking, int busy_timeout_ms = 0);

/// Gives `work` a connection for just that long. It creates the file and its folder if need be, and
/// migrates it. A file that is not ours to change is left as it is. Throws as `open_to_read` does.
void with_writer(const std::string& path, Locking locking, int busy_timeout_ms, const Work& work);

}  // namespace tilewright::cache
