// What searches and checks have in common.
#pragma once

#include <tilewright/error.hpp>

#include <atomic>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "tuner/search/budget.hpp"
#include "tuner/store/winner_store.hpp"

namespace tilewright::tuner {

using Built = std::shared_ptr<const core::Executable>;

/// What the searches of a runtime share.
struct TunerContext {
  TunerContext(cache::Cache::Options options, double neighbour_ratio)
      : reach{.ratio = neighbour_ratio}, store(std::move(options)) {}

  const Reach reach;
  WinnerStore store;
  core::Jit jit{&store};
  CompileTimes compile_times;
  /// Held for a check outside a search, so that threads which compile side by side do not all take
  /// buffers at once.
  std::mutex checking;
  std::atomic<int64_t> timings = 0;
  std::atomic<int64_t> problems_tuned = 0;
};

struct SearchLimits {
  /// For the compiles, and as much again for the device, which works beside them.
  double budget_seconds = std::numeric_limits<double>::infinity();
  int64_t memory_bytes = std::numeric_limits<int64_t>::max();
  /// Whether a call waits for this search alone. The budget is then for all of it, on the clock.
  bool is_awaited = false;
  /// Whether the problem's inputs are where the step before has left them, as in the device's
  /// cache.
  bool is_network_step = false;
  /// Whether it may keep an idle GPU busy, so that its clock rises.
  bool may_raise_clock = true;
  /// Candidates that must not run, by their text, with the reason.
  std::map<std::string, std::string> dropped;
  /// If given, only this winner and the candidates that its search did not know are tried.
  std::optional<StoredWinner> incumbent;
};

/// What an Expectation may spend. It is 0 if a single element would take longer than the budget.
int64_t reference_effort(const core::Problem& problem, const SearchLimits& limits);

/// Records that a candidate has faulted the device, and returns the error that names it.
DeviceLost fault_of(WinnerStore& store, const Job& job, const core::Candidate& candidate,
                    const DeviceLost& error);

/// How many threads should compile while `device` is being timed.
int compile_threads(const core::Device& device);

}  // namespace tilewright::tuner
