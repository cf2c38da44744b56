#include "core/base/files.hpp"

#include <tilewright/error.hpp>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>
#include <system_error>
#include <tuple>

namespace tilewright {

namespace fs = std::filesystem;

bool is_same_file(const std::string& a, const std::string& b) {
  if (a.empty() || b.empty()) return false;
  std::error_code error;
  if (fs::equivalent(a, b, error)) return true;
  const auto place_of = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(core::follow_links(path), error), error);
  };
  const fs::path place = place_of(a);
  return !place.empty() && place == place_of(b);
}

namespace core {

std::string follow_links(const std::string& path) {
  constexpr int kMostLinks = 40;  // as in Linux
  fs::path place = path;
  std::error_code error;
  for (int link = 0; link < kMostLinks && fs::is_symlink(place, error); ++link) {
    const fs::path folder = fs::canonical(fs::absolute(place, error).parent_path(), error);
    if (error || folder.native().starts_with("/proc/")) break;
    place = folder / fs::read_symlink(place, error);
  }
  return place;
}

int open_file(const std::string& path, int flags) {
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (descriptor < 0 || descriptor > STDERR_FILENO) return descriptor;
  const int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(descriptor);
  return moved;
}

std::string write_failure(const std::string& path) {
  const int cause = errno;
  return fmt::format("cannot write {}: {}", path, std::generic_category().message(cause));
}

Draft::Draft(const std::string& path)
    : path_(path),
      target_(follow_links(path)),
      name_(fs::path(target_).replace_filename(
          fmt::format(".tilewright-{:08x}.part", std::random_device()()))) {
  struct stat old{};
  const bool replaces = stat(target_.c_str(), &old) == 0;
  if (replaces && access(target_.c_str(), W_OK) != 0) throw InvalidArgument(write_failure(path));
  descriptor_ = open_file(name_, O_WRONLY | O_CREAT | O_EXCL);
  if (descriptor_ < 0) throw InvalidArgument(write_failure(path));
  if (!replaces) return;
  // Only root can give a file away, but anyone can pass it to a group of theirs.
  std::ignore = fchown(descriptor_, old.st_uid, -1);
  const bool has_group = fchown(descriptor_, -1, old.st_gid) == 0;
  fchmod(descriptor_, old.st_mode & (has_group ? 0777 : 0707));
}

Draft::~Draft() {
  close(descriptor_);
  if (!name_.empty()) unlink(name_.c_str());
}

// Some filesystems report a full disk only when the data is flushed.
void Draft::commit() {
  if (fsync(descriptor_) != 0 || std::rename(name_.c_str(), target_.c_str()) != 0) {
    throw Error(write_failure(path_));
  }
  name_.clear();
}

}  // namespace core
}  // namespace tilewright
