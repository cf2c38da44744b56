#pragma once

#include <cstddef>

#include "tuner/timing/stopwatch.hpp"

namespace tilewright::tuner {

/// A line on the terminal that shows how far a network's tuning is, and goes away at the end. There
/// is none if standard error is no terminal, or the log is silent or shows every step.
class ProgressLine {
 public:
  explicit ProgressLine(size_t problems);
  ~ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  void show(size_t done);

 private:
  size_t problems_;
  bool is_wanted_;
  bool is_drawn_ = false;
  Stopwatch stopwatch_;
};

}  // namespace tilewright::tuner
