// Where cache files lie.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tilewright::cache {

/// The same file, whatever the working directory becomes.
std::string anchored(const std::string& path);

/// Tells a file from another that has taken its name, and from itself before a write.
struct FileStamp {
  uint64_t device;
  uint64_t inode;
  int64_t bytes;
  int64_t written;    ///< in nanoseconds
  int64_t log_bytes;  ///< of a write-ahead log beside it

  friend bool operator==(const FileStamp&, const FileStamp&) = default;
};

/// Nothing if there is no such file.
std::optional<FileStamp> stamp_of(const std::string& path);

/// Renames a damaged file, unless it has changed since. Returns its new name, if any.
std::optional<std::string> set_aside(const std::string& path, const FileStamp& damaged);

/// For a file that is not there yet, it goes by the nearest folder that is.
bool is_on_network_filesystem(const std::string& path);

std::string this_host();
/// What `host` writes in place of `path`, where hosts cannot share one file.
std::string host_file(const std::string& path, const std::string& host);
/// Those that exist.
std::vector<std::string> host_files(const std::string& path);

}  // namespace tilewright::cache
