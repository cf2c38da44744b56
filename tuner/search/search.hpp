// The search for one problem's fastest right candidate.
#pragma once

#include <tilewright/error.hpp>

#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tuner/check/checker.hpp"
#include "tuner/search/task_pool.hpp"
#include "tuner/store/winner_store.hpp"
#include "tuner/timing/timer.hpp"

namespace tilewright::tuner {

/// What the searches of a runtime share.
struct TunerContext {
  explicit TunerContext(cache::Cache::Options options) : store(std::move(options)) {}

  WinnerStore store;
  core::Jit jit{&store};
  std::atomic<int64_t> timings = 0;
  std::atomic<int64_t> problems_tuned = 0;
};

struct SearchLimits {
  /// No compile begins later than this after the first, and the device is used for about as long.
  double budget_seconds = std::numeric_limits<double>::infinity();
  int64_t memory_bytes = std::numeric_limits<int64_t>::max();
  /// Whether it may keep an idle GPU busy, so that its clock rises.
  bool may_raise_clock = true;
  /// Candidates that must not run, by their text, with the reason.
  std::map<std::string, std::string> dropped;
  /// If given, only this winner and the candidates that its search did not know are tried.
  std::optional<StoredWinner> incumbent;
};

/// All are optional, and called on the thread that runs the search.
struct SearchHooks {
  std::function<void(const core::Candidate&)> before_run;
  /// Gets the time for which the candidate has kept the device.
  std::function<void(double seconds)> after_run;
  std::function<void(size_t done, size_t total)> on_progress;
  std::function<bool()> cancelled;
};

struct SearchResult {
  StoredWinner winner;
  std::shared_ptr<const core::Executable> executable;
};

class Search {
 public:
  /// Sets `pool` to work on the compiles and the reference, so it pays to make a search early.
  /// Throws InvalidArgument if no variant serves the problem.
  Search(TunerContext& context, core::Device& device, Job job, SearchLimits limits, TaskPool& pool);

  const Job& job() const { return *job_; }
  /// Checks and times the candidates, and stores the winner. Nothing if it was cancelled. Throws
  /// OutOfMemory for its buffers, CompileError if nothing compiles, Error if nothing is right, and
  /// DeviceLost.
  std::optional<SearchResult> run(const SearchHooks& hooks);

 private:
  using Built = std::shared_ptr<const core::Executable>;

  struct Trial {
    core::Candidate candidate;
    Task<Built> build;  ///< null if the budget ran out before its turn
    Built executable;
    std::optional<double> seconds;
    std::string failure;
    bool was_finalist = false;
    bool is_owed_a_turn = false;  ///< whatever the budget says
  };

  void list_trials();
  void add_trials(TaskPool& pool);
  void obtain_executable(Trial& trial, const SearchHooks& hooks);
  Repetition repetition_within(double replay_seconds, double call_seconds) const;
  void measure(Trial& trial, GuardedBuffers& buffers, Checker& checker);
  Trial* run_final(GuardedBuffers& buffers, const SearchHooks& hooks);
  void time_in_turn(std::vector<Trial*> finalists, GuardedBuffers& buffers,
                    const SearchHooks& hooks);
  void use_device(Trial& trial, const SearchHooks& hooks, const std::function<void()>& work);
  Trial* fastest();
  SearchResult conclude(const Trial& winner);
  [[noreturn]] void give_up() const;

  TunerContext& context_;
  core::Device& device_;
  std::shared_ptr<const Job> job_;
  SearchLimits limits_;
  Task<std::shared_ptr<const Expectation>> expectation_;
  Task<void> warm_up_;
  std::vector<Trial> trials_;
  double device_seconds_ = 0;
};

/// What an Expectation may spend. It is 0 if a single element would take longer than the budget.
int64_t reference_effort(const core::Problem& problem, const SearchLimits& limits);

/// Records that a candidate has faulted the device, and returns the error that names it.
DeviceLost fault_of(WinnerStore& store, const Job& job, const core::Candidate& candidate,
                    const DeviceLost& error);

/// How many threads should compile while `device` is being timed.
int compile_threads(const core::Device& device);

}  // namespace tilewright::tuner
