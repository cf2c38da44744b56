// Where cache files lie, and how each is opened.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cache/sqlite.hpp"

namespace tilewright::cache {

enum class Locking {
  wal,        ///< needs shared memory, and so one host
  posix,      ///< a rollback journal under file locks
  lock_file,  ///< the same, where the filesystem has no locks
};

/// Creates the file and its folder if need be, and migrates it. A file that is not ours to change
/// is left as it is. Throws FileError.
Database open_writable(const std::string& path, Locking locking, int patience_milliseconds);
/// Takes no lock and writes nothing. `may_change` is for a file that another host writes.
Database open_readonly(const std::string& path, bool may_change);

/// The same file, whatever the working directory becomes.
std::string anchored(const std::string& path);

/// Tells a file from another that has taken its name.
struct FileIdentity {
  uint64_t device;
  uint64_t inode;

  friend bool operator==(FileIdentity, FileIdentity) = default;
};

std::optional<FileIdentity> identity_of(const std::string& path);

/// Renames a damaged file, unless another process has done so. Returns its new name, if any.
std::optional<std::string> set_aside(const std::string& path, FileIdentity damaged);

/// For a file that is not there yet, it goes by the nearest folder that is.
bool is_on_network_filesystem(const std::string& path);

std::string this_host();
/// What `host` writes in place of `path`, where hosts cannot share one file.
std::string host_file(const std::string& path, const std::string& host);
/// Those that exist.
std::vector<std::string> host_files(const std::string& path);

}  // namespace tilewright::cache
