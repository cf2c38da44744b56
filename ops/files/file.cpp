#include "ops/files/file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>
#include <utility>

#include "ops/syntax/refusal.hpp"

namespace tilewright::ops {
namespace {

std::string last_cause() { return std::generic_category().message(errno); }

bool is_regular_or_absent(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) != 0 || S_ISREG(status.st_mode);
}

}  // namespace

// Without O_NONBLOCK, opening a pipe would wait for a writer.
InputFile::InputFile(std::string path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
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
  if (!path_.empty() && is_regular_or_absent(path_)) {
    draft_path_ = fmt::format("{}.{}.part", path_, gettid());
  }
  const std::string& opened = draft_path_.empty() ? path_ : draft_path_;
  descriptor_ = open(opened.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor_ < 0) {
    refuse("cannot write {}: {}", path_, last_cause());
  }
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!draft_path_.empty()) unlink(draft_path_.c_str());
}

void OutputFile::write(const void* from, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t count = ::write(descriptor_, static_cast<const char*>(from) + done, bytes - done);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail();
    done += count;
  }
}

void OutputFile::commit() {
  if (close(std::exchange(descriptor_, -1)) != 0) fail();
  if (!draft_path_.empty() && std::rename(draft_path_.c_str(), path_.c_str()) != 0) fail();
  draft_path_.clear();
}

void OutputFile::fail() const {
  throw Error(fmt::format("cannot write {}: {}", path_, last_cause()));
}

}  // namespace tilewright::ops
