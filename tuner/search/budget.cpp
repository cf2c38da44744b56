#include "tuner/search/budget.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tilewright::tuner {
namespace {

constexpr double kFirstEstimateSeconds = 0.3;

/// What a network gets for each of its problems, since none leaves the compilers idle.
constexpr double kSharePerProblem = 0.4;
// A roofline in units of one byte's time. Only the problems' ratios matter.
constexpr double kFlopsPerByte = 150;
constexpr double kBytesPerLaunch = 5e6;

double estimated_time(const core::Problem& problem) {
  return kBytesPerLaunch +
         std::max(static_cast<double>(problem.bytes_moved()), problem.flops() / kFlopsPerByte);
}

}  // namespace

double CompileTimes::estimate(std::string_view variant) {
  const std::lock_guard lock(mutex_);
  const auto found = seconds_.find(variant);
  return found != seconds_.end() ? found->second : kFirstEstimateSeconds;
}

void CompileTimes::record(std::string_view variant, double seconds) {
  const std::lock_guard lock(mutex_);
  double& average = seconds_.try_emplace(std::string(variant), seconds).first->second;
  average = std::lerp(average, seconds, 0.25);
}

void Budget::start() {
  const std::lock_guard lock(mutex_);
  if (!stopwatch_) stopwatch_.emplace();
}

double Budget::elapsed_seconds() {
  const std::lock_guard lock(mutex_);
  return stopwatch_ ? stopwatch_->seconds() : 0;
}

bool Budget::admit(double estimate, bool is_owed) {
  const double elapsed = elapsed_seconds();
  const std::lock_guard lock(mutex_);
  if (!core_seconds_) {
    // The call waits for the first compile in any case, and those beside it cost no more.
    const bool is_of_first_wave = seconds_ > 0 && admitted_++ < threads_;
    return is_owed || is_of_first_wave || elapsed + estimate < seconds_;
  }
  if (!is_owed && *core_seconds_ <= 0) return false;
  *core_seconds_ -= estimate;
  return true;
}

void Budget::spend(std::string_view variant, bool is_owed, const std::function<void()>& compile) {
  const double estimate = times_.estimate(variant);
  if (!admit(estimate, is_owed)) return;
  const Stopwatch stopwatch;
  compile();
  times_.record(variant, stopwatch.seconds());
  const std::lock_guard lock(mutex_);
  if (core_seconds_) *core_seconds_ += estimate - stopwatch.seconds();
}

// If the best of k candidates is about 1/k from the optimum, the whole is fastest with k in
// proportion to the square root of each problem's time.
std::vector<double> budget_shares(std::span<const core::Selector::Need> needs) {
  std::vector<double> shares;
  for (const core::Selector::Need& need : needs) {
    shares.push_back(std::sqrt(need.steps * estimated_time(*need.request->problem)));
  }
  const double total = std::max(1.0, kSharePerProblem * static_cast<double>(needs.size()));
  const double scale = total / std::reduce(shares.begin(), shares.end());
  for (double& share : shares) share *= scale;
  return shares;
}

}  // namespace tilewright::tuner
