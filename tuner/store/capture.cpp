#include "tuner/store/capture.hpp"

#include <tilewright/error.hpp>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <string_view>
#include <system_error>
#include <thread>
#include <tuple>

#include "core/base/files.hpp"
#include "core/base/log.hpp"
#include "core/base/text.hpp"

namespace tilewright::tuner {
namespace {

void warn(const std::string& path, std::string_view cause) {
  core::warn_once(fmt::format("problems cannot be captured in {}: {}", path, cause));
}

Error system_failure(int cause) { return Error(std::generic_category().message(cause)); }

// Without the lock a line may be written twice, which does no harm.
void try_to_lock(int file) {
  for (int attempt = 0; attempt < 200; ++attempt) {
    if (flock(file, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

std::string read_at(int file, int64_t offset, int64_t bytes) {
  std::string text(bytes, '\0');
  text.resize(std::max<ssize_t>(0, pread(file, text.data(), text.size(), offset)));
  return text;
}

// Text whose first line that is no comment looks like "NAME ... =...[".
bool begins_like_a_workload(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return false;
  for (;;) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n\xef\xbb\xbf"), text.size()));
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    if (line.empty()) return true;
    if (!line.starts_with('#')) {
      const size_t name = std::ranges::find_if_not(line, core::is_word) - line.begin();
      const size_t next = line.find_first_not_of(" \t", name);
      return next > name && next < line.size() && core::is_word(line[next]) &&
             line.find('[', line.find('=')) != std::string_view::npos;
    }
    text.remove_prefix(line.size());
  }
}

}  // namespace

Capture::Capture(const Settings& settings) : path_(settings.capture_path) {
  const auto is_it = [&](const std::string& cache) { return is_same_file(path_, cache); };
  if (is_it(settings.cache_path) || std::ranges::any_of(settings.readonly_caches, is_it)) {
    warn(path_, "it is also named as a cache");
    path_.clear();
  }
}

void Capture::add(const std::string& line) {
  if (path_.empty()) return;
  const std::lock_guard lock(mutex_);
  const int file = core::open_file(path_, O_RDWR | O_CREAT | O_APPEND | O_NONBLOCK);
  try {
    if (file < 0) throw system_failure(errno);
    append(file, line);
  } catch (const Error& error) {
    warn(path_, error.what());
  }
  if (file >= 0) close(file);
}

void Capture::append(int file, const std::string& line) {
  try_to_lock(file);
  const std::string unended = catch_up(file);
  if (lines_.contains(line) || unended == line) return;
  const std::string addition = (unended.empty() ? "" : "\n") + line + "\n";
  const ssize_t written = write(file, addition.data(), addition.size());
  if (written == std::ssize(addition)) return;
  if (written < 0) throw system_failure(errno);
  std::ignore = ftruncate(file, bytes_read_ + std::ssize(unended));  // half a line is a bad line
  throw system_failure(ENOSPC);
}

std::string Capture::catch_up(int file) {
  struct stat status{};
  if (fstat(file, &status) != 0) throw system_failure(errno);
  if (status.st_ino != inode_ || status.st_size < bytes_read_) {
    inode_ = status.st_ino;
    bytes_read_ = 0;
    lines_.clear();
  }
  // A log that standard error is sent to may hold anything.
  const bool is_stream = path_.starts_with("/dev/std") || path_.starts_with("/dev/fd/");
  if (bytes_read_ == 0 && !is_stream &&
      !begins_like_a_workload(read_at(file, 0, std::min<int64_t>(status.st_size, 1 << 20)))) {
    throw Error("it holds something other than a workload in UTF-8, and is left as it is");
  }
  const std::string text = read_at(file, bytes_read_, status.st_size - bytes_read_);
  size_t start = 0;
  for (size_t end = text.find('\n'); end != std::string::npos; end = text.find('\n', start)) {
    lines_.insert(text.substr(start, end - start));
    start = end + 1;
  }
  bytes_read_ += static_cast<int64_t>(start);
  return text.substr(start);
}

}  // namespace tilewright::tuner
