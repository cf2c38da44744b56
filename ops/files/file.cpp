#include "ops/files/file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <string_view>
#include <system_error>
#include <utility>

#include "ops/syntax/refusal.hpp"

namespace tilewright::ops {
namespace {

std::string last_cause() { return std::generic_category().message(errno); }

bool is_regular_or_absent(const std::string& path) {
  struct stat status{};
  return lstat(core::follow_links(path).c_str(), &status) != 0 || S_ISREG(status.st_mode);
}

bool is_database(const std::string& path) {
  constexpr std::string_view kMark = "SQLite format 3";
  if (!is_regular_or_absent(path) || access(path.c_str(), R_OK) != 0) return false;
  const InputFile file(path);
  std::string start(kMark.size(), ' ');
  if (file.size() > std::ssize(start)) file.read(0, start.data(), std::ssize(start));
  return start == kMark;
}

}  // namespace

// Without O_NONBLOCK, opening a pipe would wait for a writer.
InputFile::InputFile(std::string path)
    : path_(std::move(path)), descriptor_(core::open_file(path_, O_RDONLY | O_NONBLOCK)) {
  if (descriptor_ < 0) {
    refuse("cannot read {}: {}", path_, last_cause());
  }
  struct stat status{};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    refuse("cannot read {}: it is not a regular file", path_);
  }
  size_ = status.st_size;
}

InputFile::~InputFile() { close(descriptor_); }

void InputFile::read(int64_t offset, void* to, int64_t bytes) const {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t count =
        pread(descriptor_, static_cast<char*>(to) + done, bytes - done, offset + done);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) {
      throw Error(fmt::format("cannot read {}: {}", path_,
                              count == 0 ? "it shrank while it was open" : last_cause()));
    }
    done += count;
  }
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  check_output(path_);
  descriptor_ = is_regular_or_absent(path_) ? draft_.emplace(path_).descriptor()
                                            : core::open_file(path_, O_WRONLY | O_APPEND);
  if (descriptor_ < 0) throw InvalidArgument(core::write_failure(path_));
}

OutputFile::~OutputFile() {
  if (!draft_) close(descriptor_);
}

void OutputFile::write(const void* from, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t count = ::write(descriptor_, static_cast<const char*>(from) + done, bytes - done);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw Error(core::write_failure(path_));
    done += count;
  }
}

void OutputFile::commit() {
  if (draft_) draft_->commit();
}

}  // namespace tilewright::ops

namespace tilewright {

void check_output(const std::string& path) {
  if (path.empty() || access((path + "/.").c_str(), F_OK) == 0) {
    ops::refuse("cannot write '{}': give the name of a file", path);
  }
  const std::string file = core::follow_links(path);
  const std::string folder = std::filesystem::path(file).replace_filename(".");
  if ((access(file.c_str(), W_OK) != 0 && errno != ENOENT) ||
      (ops::is_regular_or_absent(file) && access(folder.c_str(), W_OK) != 0)) {
    throw InvalidArgument(core::write_failure(path));
  }
  if (ops::is_database(file)) {
    ops::refuse("cannot write {}: it is a cache or another database; name another file", path);
  }
}

void write_output(const std::string& path, std::string_view bytes) {
  ops::OutputFile file(path);
  file.write(bytes.data(), std::ssize(bytes));
  file.commit();
}

}  // namespace tilewright
