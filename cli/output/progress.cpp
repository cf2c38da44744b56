#include "cli/output/progress.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "cli/output/text.hpp"

namespace tilewright::cli {
namespace {

constexpr int kBarWidth = 20;
constexpr double kSecondsBetweenBars = 0.1;
constexpr double kSecondsBetweenLines = 10;
constexpr std::string_view kEraseLine = "\r\x1b[K";

size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Progress::Progress(size_t total, bool quiet)
    : total_(total), quiet_(quiet || total == 0), is_terminal_(isatty(STDERR_FILENO) != 0) {}

void Progress::show(std::string_view activity, double part) {
  const double pause = !is_terminal_ ? kSecondsBetweenLines : is_drawn_ ? kSecondsBetweenBars : 0;
  if (quiet_ || now() - shown_at_ < pause) return;
  shown_at_ = now();
  const size_t done = finished_ + skipped_;
  const std::string line =
      fmt::format("{}/{}{}: {}", done, total_, time_left(part), printable(activity));
  if (!is_terminal_) return fmt::print(stderr, "{}\n", line);

  const double share = std::min(1.0, (static_cast<double>(done) + part) / total_);
  const std::string filled(static_cast<size_t>(share * kBarWidth), '#');
  const std::string bar = fmt::format("[{:.<{}}] {}", filled, kBarWidth, line);
  fmt::print(stderr, "{}{}", kEraseLine, clipped(bar, terminal_width() - 1));
  is_drawn_ = true;
}

void Progress::finish_step() { ++finished_; }
void Progress::skip_step() { ++skipped_; }

void Progress::note(std::string_view text) {
  clear();
  fmt::print(stderr, "{}\n", printable(text));
}

void Progress::clear() {
  if (std::exchange(is_drawn_, false)) fmt::print(stderr, "{}", kEraseLine);
}

std::string Progress::time_left(double part) const {
  const double worked = static_cast<double>(finished_) + part;
  const double left = static_cast<double>(total_ - skipped_) - worked;
  if (worked < 0.25 || left <= 0) return {};
  return fmt::format(", about {} left", duration((now() - started_at_) * left / worked));
}

}  // namespace tilewright::cli
