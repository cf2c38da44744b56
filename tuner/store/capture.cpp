#include "tuner/store/capture.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <system_error>
#include <thread>

#include "core/base/log.hpp"

namespace tilewright::tuner {
namespace {

// Without the lock a line may be written twice, which does no harm.
void try_to_lock(int file) {
  for (int attempt = 0; attempt < 200; ++attempt) {
    if (flock(file, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

std::string contents_of(int file) {
  struct stat status{};
  std::string text(fstat(file, &status) == 0 ? status.st_size : 0, '\0');
  text.resize(std::max<ssize_t>(0, pread(file, text.data(), text.size(), 0)));
  return text;
}

bool append_if_new(int file, const std::string& line) {
  try_to_lock(file);
  const std::string text = "\n" + contents_of(file);
  if ((text + "\n").find("\n" + line + "\n") != std::string::npos) return true;
  const std::string addition = (text.ends_with('\n') ? "" : "\n") + line + "\n";
  return write(file, addition.data(), addition.size()) == std::ssize(addition);
}

}  // namespace

void capture_line(const std::string& path, const std::string& line) {
  const int file = open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK, 0666);
  if (file < 0 || !append_if_new(file, line)) {
    core::warn_once(fmt::format("problems cannot be captured in {}: {}", path,
                                std::generic_category().message(errno)));
  }
  if (file >= 0) close(file);
}

}  // namespace tilewright::tuner
