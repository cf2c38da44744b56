// The search for one problem's fastest right candidate.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tuner/check/checker.hpp"
#include "tuner/search/context.hpp"
#include "tuner/search/order.hpp"
#include "tuner/search/task_pool.hpp"
#include "tuner/timing/timer.hpp"

namespace tilewright::tuner {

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
  Built executable;
};

class Search {
 public:
  /// Sets `pool` to work on the compiles and the reference, so it pays to make a search early.
  /// Compiles that it gives up on go on there.
  Search(TunerContext& context, core::Device& device, Job job, SearchLimits limits, TaskPool& pool);

  /// Checks and times the candidates, and stores the winner. Nothing if it was cancelled. Throws
  /// OutOfMemory for its buffers, CompileError if nothing compiles, Error if nothing is right, and
  /// DeviceLost.
  std::optional<SearchResult> run(const SearchHooks& hooks);

 private:
  /// Neither, if the budget ran out before its turn.
  struct Compiled {
    Built executable;
    std::string failure;
  };

  struct Trial : Entrant {
    std::optional<Task<Compiled>> build;  ///< until it has had its turn
    Built executable;
    std::optional<double> seconds;
    std::string failure;
    bool was_finalist = false;
  };

  void add_trials();
  std::function<Compiled()> compile_of(const core::Candidate& candidate, bool is_owed) const;
  bool may_skip(const Trial& trial) const;
  Trial* next_trial();
  void obtain_executable(Trial& trial, const SearchHooks& hooks);
  bool raise_clock_for(GuardedBuffers& buffers, const std::function<bool()>& is_urgent = {});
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
  TaskPool& pool_;
  std::shared_ptr<const Job> job_;
  SearchLimits limits_;
  std::shared_ptr<Budget> budget_;
  Task<std::shared_ptr<const Expectation>> expectation_;
  std::vector<Task<void>> warm_ups_;
  std::vector<Trial> trials_;
  double device_seconds_ = 0;
  /// When an awaited search stops waiting for compiles; known once it has a result to fall back on.
  std::optional<double> deadline_seconds_;
};

}  // namespace tilewright::tuner
