// What a search may spend on compiles, and how a network divides its own budget.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/dispatch/selector.hpp"
#include "tuner/timing/stopwatch.hpp"

namespace tilewright::tuner {

/// How long each variant has lately taken to compile. Safe from any thread.
class CompileTimes {
 public:
  double estimate(std::string_view variant);
  void record(std::string_view variant, double seconds);

 private:
  std::mutex mutex_;
  std::map<std::string, double, std::less<>> seconds_;
};

/// Safe from any thread.
class Budget {
 public:
  enum class Measure {
    clock,  ///< from `start`: for a search that has the compilers to itself
    work,   ///< that of all threads for that long, whenever it is done: for one of many searches
  };

  Budget(CompileTimes& times, double seconds, int threads, Measure measure)
      : times_(times), seconds_(seconds), threads_(threads) {
    if (measure == Measure::work) core_seconds_ = seconds * threads;
  }

  /// Only the first call counts.
  void start();
  double elapsed_seconds();
  /// Calls `compile` if it can be expected to end within the budget, or `is_owed`.
  void spend(std::string_view variant, bool is_owed, const std::function<void()>& compile);

 private:
  bool admit(double estimate, bool is_owed);

  CompileTimes& times_;
  const double seconds_;
  const int threads_;
  std::mutex mutex_;
  int admitted_ = 0;
  std::optional<Stopwatch> stopwatch_;
  std::optional<double> core_seconds_;  ///< that are left
};

/// For each of a network's problems, the multiple of one problem's budget that it gets.
std::vector<double> budget_shares(std::span<const core::Selector::Need> needs);

}  // namespace tilewright::tuner
