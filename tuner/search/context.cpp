#include "tuner/search/context.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tuner/search/task_pool.hpp"

namespace tilewright::tuner {
namespace {

constexpr int64_t kReferenceEffort = int64_t{1} << 22;
/// About how many input elements the reference reads in a second.
constexpr double kReferenceRate = 1 << 26;

}  // namespace

int64_t reference_effort(const core::Problem& problem, const SearchLimits& limits) {
  const double affordable = kReferenceRate * std::max(limits.budget_seconds, 1.0);
  return static_cast<double>(problem.reference_cost()) <= affordable ? kReferenceEffort : 0;
}

DeviceLost fault_of(WinnerStore& store, const Job& job, const core::Candidate& candidate,
                    const DeviceLost& error) {
  store.store_fault(job, candidate, fmt::format("faulted the device: {}", error.what()));
  return DeviceLost(fmt::format("{} faulted the device on '{}': {}", candidate.text(),
                                job.request.line, error.what()));
}

int compile_threads(const core::Device& device) {
  // A CPU driver's kernels would be timed on the very cores that compile.
  return device.description().is_gpu ? available_cores() : 0;
}

}  // namespace tilewright::tuner
