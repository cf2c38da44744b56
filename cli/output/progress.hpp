#pragma once

#include <string>
#include <string_view>

namespace tilewright::cli {

/// Seconds on a clock that never goes back.
double now();

/// Progress on standard error: a bar on a terminal, else a line every few seconds.
class Progress {
 public:
  Progress(size_t total, bool quiet);
  ~Progress() { clear(); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  /// `part` is how much of the step under way is done.
  void show(std::string_view activity, double part = 0);
  void finish_step();
  /// A step that took no work, and so says nothing of how long the others will take.
  void skip_step();
  /// Prints a line that stays, even when quiet.
  void note(std::string_view text);
  void clear();

 private:
  std::string time_left(double part) const;

  size_t total_;
  size_t finished_ = 0;
  size_t skipped_ = 0;
  bool quiet_;
  bool is_terminal_;
  bool is_drawn_ = false;
  double started_at_ = now();
  double shown_at_ = started_at_;
};

}  // namespace tilewright::cli
