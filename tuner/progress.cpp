#include "tuner/progress.hpp"

#include <unistd.h>

#include <cstdio>

#include "core/base/log.hpp"

namespace tilewright::tuner {
namespace {

constexpr const char* kEraseLine = "\r\033[K";

}  // namespace

ProgressLine::ProgressLine(size_t problems)
    : problems_(problems),
      is_wanted_(problems > 1 && isatty(STDERR_FILENO) != 0 && core::is_logged(LogLevel::warning) &&
                 !core::is_logged(LogLevel::debug)) {}

ProgressLine::~ProgressLine() {
  if (is_drawn_) std::fputs(kEraseLine, stderr);
}

void ProgressLine::show(size_t done) {
  if (!is_wanted_) return;
  const std::string line = fmt::format("{}tilewright: tuning a network: {}/{} problems, {:.0f} s",
                                       kEraseLine, done, problems_, stopwatch_.seconds());
  std::fputs(line.c_str(), stderr);
  is_drawn_ = true;
}

}  // namespace tilewright::tuner
