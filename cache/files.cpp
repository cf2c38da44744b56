#include "cache/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <thread>

#include "cache/tables.hpp"
#include "core/base/files.hpp"

namespace tilewright::cache {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::string_view kHostInfix = ".host-";
constexpr std::string_view kHostSuffix = ".sqlite";

// The f_type of statfs.
constexpr uint32_t kNetworkFilesystems[] = {
    0x6969,      // NFS
    0x517b,      // SMB
    0xfe534d42,  // SMB2
    0xff534d42,  // CIFS
    0x0bd00bd0,  // Lustre
    0x47504653,  // GPFS
    0x19830326,  // BeeGFS
    0x00c36400,  // Ceph
    0xaad7aaea,  // PanFS
    0x5346414f,  // OpenAFS
    0x6b414653,  // kAFS
    0x01161970,  // GFS2
    0x7461636f,  // OCFS2
    0x65735546,  // FUSE, as for sshfs, GlusterFS and object stores
};

fs::path folder_of(const std::string& path) {
  const fs::path folder = fs::path(path).parent_path();
  return folder.empty() ? "." : folder;
}

/// Held, as far as a second's wait gets it, by a process that renames files in a folder.
class FolderLock {
 public:
  explicit FolderLock(const fs::path& folder)
      : descriptor_(core::open_file(folder, O_RDONLY | O_DIRECTORY)) {
    for (int attempt = 0; attempt < 1000; ++attempt) {
      if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
      std::this_thread::sleep_for(1ms);
    }
  }
  ~FolderLock() {
    if (descriptor_ >= 0) close(descriptor_);
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

 private:
  int descriptor_;
};

}  // namespace

std::string anchored(const std::string& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  return error ? path : absolute.string();
}

std::optional<FileStamp> stamp_of(const std::string& path) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0) return std::nullopt;
  struct stat log{};
  const bool has_log = stat((core::follow_links(path) + "-wal").c_str(), &log) == 0;
  return FileStamp{file.st_dev, file.st_ino, file.st_size,
                   file.st_mtim.tv_sec * 1'000'000'000 + file.st_mtim.tv_nsec,
                   has_log ? log.st_size : 0};
}

std::optional<std::string> set_aside(const std::string& path, const FileStamp& damaged) {
  const std::string file = core::follow_links(path);
  const FolderLock lock(folder_of(file));
  if (stamp_of(file) != damaged) return std::nullopt;
  const std::string name =
      fmt::format("{}.damaged-{}-{}", file, seconds_since_1970(), damaged.inode);
  // The file goes last, so that its successor never meets its journals.
  std::error_code error;
  for (const char* suffix : {"-wal", "-shm", "-journal", ""}) {
    fs::rename(file + suffix, name + suffix, error);
  }
  return error ? std::nullopt : std::optional(name);
}

bool is_on_network_filesystem(const std::string& path) {
  std::error_code error;
  fs::path place = fs::absolute(path, error);
  struct statfs status{};
  while (statfs(place.c_str(), &status) != 0) {
    if (!place.has_relative_path()) return false;
    place = place.parent_path();
  }
  return std::ranges::count(kNetworkFilesystems, static_cast<uint32_t>(status.f_type)) > 0;
}

std::string this_host() {
  char name[256] = {};
  gethostname(name, sizeof(name) - 1);
  std::string host = name;
  std::ranges::replace(host, '/', '_');
  return host;
}

std::string host_file(const std::string& path, const std::string& host) {
  return fmt::format("{}{}{}{}", path, kHostInfix, host, kHostSuffix);
}

std::vector<std::string> host_files(const std::string& path) {
  const std::string own_name = fs::path(path).filename();
  std::vector<std::string> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder_of(path), error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.starts_with(own_name + std::string(kHostInfix)) && name.ends_with(kHostSuffix)) {
      files.push_back(path + name.substr(own_name.size()));
    }
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace tilewright::cache
