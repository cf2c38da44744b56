#include "tuner/search/search.hpp"

#include <tilewright/error.hpp>

#include <algorithm>
#include <utility>

#include "core/base/log.hpp"
#include "core/base/process.hpp"
#include "tuner/check/conformance.hpp"
#include "tuner/search/guesses.hpp"
#include "tuner/search/older_winners.hpp"
#include "tuner/timing/clock.hpp"
#include "tuner/timing/stopwatch.hpp"

namespace tilewright::tuner {
namespace {

constexpr int64_t kReferenceEffort = int64_t{1} << 22;
/// About how many input elements the reference reads in a second.
constexpr double kReferenceRate = 1 << 26;

/// Beside a call this long, neither its launch nor the state of the caches matters.
constexpr double kLongCallSeconds = 5e-3;
/// What the launches of a lone call may add to its time.
constexpr double kLatencySeconds = 30e-6;
constexpr double kHopelessRatio = 2;
constexpr double kFinalistRatio = 1.12;
constexpr size_t kMostFinalists = 4;

constexpr std::string_view kDidNotCompile = "did not compile: ";
constexpr std::string_view kOverMemoryLimit = "needs more scratch than tuning may take";

/// Runs from the first time that it is asked.
class Budget {
 public:
  explicit Budget(double seconds) : seconds_(seconds) {}
  bool is_spent() {
    std::call_once(started_, [this] { stopwatch_ = {}; });
    return stopwatch_.seconds() > seconds_;
  }

 private:
  double seconds_;
  std::once_flag started_;
  Stopwatch stopwatch_;
};

// Two sets of a huge problem keep it out of the caches as well as four.
int sets_for(core::Device& device, const core::Problem& problem, int64_t memory_limit) {
  if (!device.description().is_gpu) return 1;
  const int wanted = problem.bytes_moved() > 200'000'000 ? 2 : calls_per_recording(problem);
  return affordable_sets(device, problem, wanted, memory_limit / 2);  // the rest is for scratch
}

}  // namespace

Search::Search(TunerContext& context, core::Device& device, Job job, SearchLimits limits,
               TaskPool& pool)
    : context_(context),
      device_(device),
      job_(std::make_shared<const Job>(std::move(job))),
      limits_(std::move(limits)) {
  if (set_bytes(*job_->request.problem) > limits_.memory_bytes) {
    throw OutOfMemory("the problem's tensors are more than tuning may take");
  }
  const int64_t effort = reference_effort(*job_->request.problem, limits_);
  expectation_ = pool.submit([problem = job_->request.problem, effort] {
    return std::make_shared<const Expectation>(problem, core::InputStyle::plain, 0, effort);
  });
  warm_up_ = pool.submit([&device, problem = job_->request.problem] {
    Inspector::warm_up(device);
    Baseline::warm_up(device, *problem);
  });
  add_trials(pool);
}

void Search::list_trials() {
  if (limits_.incumbent) {
    trials_.push_back({limits_.incumbent->candidate});
    for (const Challenger& each : challengers_of(*job_, limits_.incumbent->record)) {
      trials_.push_back({.candidate = each.candidate, .is_owed_a_turn = each.leads_new_variant});
    }
    return;
  }
  std::vector<core::Candidate> candidates = all_candidates(*job_);
  const Guess start =
      *Guesses(context_.store, *job_).first(core::Binding::specialized, Guesses::Quality::any);
  if (const auto at = std::ranges::find(candidates, start.candidate); at > candidates.begin()) {
    std::rotate(candidates.begin() + 1, at, at + 1);
  }
  for (const core::Candidate& candidate : candidates) trials_.push_back({candidate});
}

void Search::add_trials(TaskPool& pool) {
  list_trials();
  // With no values to compare, speed must not decide: the first that passes the other checks stays.
  const bool compares = reference_effort(*job_->request.problem, limits_) > 0;
  const auto budget = std::make_shared<Budget>(compares ? limits_.budget_seconds : -1);
  for (Trial& trial : trials_) {
    const core::Candidate& candidate = trial.candidate;
    trial.is_owed_a_turn &= compares;
    const auto dropped = limits_.dropped.find(name_of(candidate).text());
    if (dropped != limits_.dropped.end()) {
      trial.failure = dropped->second;
      continue;
    }
    trial.build =
        pool.submit([&jit = context_.jit, &device = device_, job = job_, candidate, budget] {
          return budget->is_spent() ? nullptr
                                    : core::Executable::build(jit, device, job->plan(candidate));
        });
  }
}

std::optional<SearchResult> Search::run(const SearchHooks& hooks) {
  const core::Problem& problem = *job_->request.problem;
  const auto is_cancelled = [&] {
    core::check_for_interrupt();
    return hooks.cancelled && hooks.cancelled();
  };
  core::log_debug("tuning {} on {}: {} candidates", job_->request.line, device_.name(),
                  trials_.size());
  warm_up_.get();
  const core::OwnedStream stream = device_.create_stream();
  GuardedBuffers buffers(device_, stream.get(), problem,
                         sets_for(device_, problem, limits_.memory_bytes));
  Checker checker(buffers);
  checker.load(expectation_.get());
  buffers.replicate_inputs();

  for (size_t i = 0; i < trials_.size(); ++i) {
    if (hooks.on_progress) hooks.on_progress(i, trials_.size());
    if (is_cancelled()) return std::nullopt;
    Trial& trial = trials_[i];
    obtain_executable(trial, hooks);
    if (trial.executable) use_device(trial, hooks, [&] { measure(trial, buffers, checker); });
  }
  if (is_cancelled()) return std::nullopt;
  checker.load(expectation_.get());
  const Trial* winner = run_final(buffers, hooks);
  if (winner == nullptr) give_up();
  return conclude(*winner);
}

// The budget does not bind until one candidate has been found right.
void Search::obtain_executable(Trial& trial, const SearchHooks& hooks) {
  if (!trial.failure.empty()) return;
  const bool may_skip = fastest() != nullptr && !trial.is_owed_a_turn;
  const Task<Built> build = std::exchange(trial.build, {});
  if (may_skip && device_seconds_ > limits_.budget_seconds) return;
  if (hooks.before_run) hooks.before_run(trial.candidate);  // a compiler can hang or crash too
  try {
    trial.executable = build.get();
    if (!trial.executable && !may_skip) {
      trial.executable =
          core::Executable::build(context_.jit, device_, job_->plan(trial.candidate));
    }
  } catch (const DeviceLost&) {
    throw;
  } catch (const Error& error) {
    trial.failure = fmt::format("{}{}", kDidNotCompile, error.what());
    core::log_debug("dropped {}: {}", trial.candidate.text(), trial.failure);
  }
}

void Search::use_device(Trial& trial, const SearchHooks& hooks, const std::function<void()>& work) {
  const Stopwatch stopwatch;
  try {
    work();
  } catch (const DeviceLost& error) {
    throw fault_of(context_.store, *job_, trial.candidate, error);
  } catch (const Error& error) {
    trial.failure = fmt::format("did not run: {}", error.what());
  }
  if (!trial.failure.empty()) {
    trial.seconds.reset();
    core::log_debug("dropped {}: {}", trial.candidate.text(), trial.failure);
  }
  device_seconds_ += stopwatch.seconds();
  if (hooks.after_run) hooks.after_run(stopwatch.seconds());
}

// Fewer calls than the benchmarks' touch less memory, but only where it is not what limits them.
Repetition Search::repetition_within(double replay_seconds, double call_seconds) const {
  const double calls = std::clamp<double>(replay_seconds / call_seconds, 1,
                                          calls_per_recording(*job_->request.problem));
  return {.calls = static_cast<int>(calls), .replays = 3};
}

void Search::measure(Trial& trial, GuardedBuffers& buffers, Checker& checker) {
  const int64_t operand_bytes = set_bytes(buffers.problem()) * buffers.sets();
  if (trial.executable->plan().workspace_bytes() > limits_.memory_bytes - operand_bytes) {
    trial.failure = kOverMemoryLimit;
    return;
  }
  if (limits_.may_raise_clock) raise_clock(device_, buffers.stream(), buffers.spare_word());
  const Verdict verdict = checker.check(*trial.executable, expectation_.get());
  trial.failure = verdict.failure;
  if (!trial.failure.empty()) return;

  // The check's runs include the packing, and so say little where that is not to be counted.
  const bool packs_once = job_->request.constant_slot.has_value();
  const bool comparable = !packs_once || trial.executable->plan().packing.empty();
  const Trial* leader = fastest();
  const bool hopeless =
      leader != nullptr && verdict.seconds > kHopelessRatio * *leader->seconds + kLatencySeconds;
  trial.seconds = comparable && (hopeless || verdict.seconds > kLongCallSeconds)
                      ? verdict.seconds
                      : time_calls(buffers, *trial.executable, packs_once,
                                   repetition_within(1e-3, verdict.seconds));
  ++context_.timings;
  core::log_debug("timed {}: {:.2f} us", trial.candidate.text(), *trial.seconds * 1e6);
}

// The closest are timed again, at length and in turn, so that a drifting clock favours none. If one
// that was left out is the fastest after that, it gets its turn too.
Search::Trial* Search::run_final(GuardedBuffers& buffers, const SearchHooks& hooks) {
  for (bool is_first = true;; is_first = false) {
    Trial* const leader = fastest();
    if (leader == nullptr || leader->was_finalist || *leader->seconds > kLongCallSeconds) {
      return leader;
    }
    std::vector<Trial*> finalists;
    for (Trial& trial : trials_) {
      const bool is_close = trial.seconds && *trial.seconds <= kFinalistRatio * *leader->seconds;
      if (is_close && !trial.was_finalist) finalists.push_back(&trial);
    }
    if (is_first && finalists.size() == 1) return leader;
    std::ranges::stable_sort(finalists, {}, &Trial::seconds);
    finalists.resize(std::min(finalists.size(), is_first ? kMostFinalists : 1));
    time_in_turn(std::move(finalists), buffers, hooks);
  }
}

void Search::time_in_turn(std::vector<Trial*> finalists, GuardedBuffers& buffers,
                          const SearchHooks& hooks) {
  const Repetition repetition = repetition_within(2e-3, *finalists.front()->seconds);
  for (int round = 0; round < 2; ++round) {
    for (Trial* trial : finalists) {
      if (!trial->seconds) continue;
      if (hooks.before_run) hooks.before_run(trial->candidate);
      use_device(*trial, hooks, [&] {
        if (limits_.may_raise_clock) raise_clock(device_, buffers.stream(), buffers.spare_word());
        const double seconds = time_calls(buffers, *trial->executable,
                                          job_->request.constant_slot.has_value(), repetition);
        trial->seconds = trial->was_finalist ? std::min(seconds, *trial->seconds) : seconds;
        trial->was_finalist = true;
      });
    }
    std::ranges::reverse(finalists);
  }
}

Search::Trial* Search::fastest() {
  Trial* best = nullptr;
  for (Trial& trial : trials_) {
    if (trial.seconds && (best == nullptr || trial.seconds < best->seconds)) best = &trial;
  }
  return best;
}

SearchResult Search::conclude(const Trial& winner) {
  cache::Winner record = job_->record_of(winner.candidate);
  record.seconds = *winner.seconds;
  record.compiler = job_->plugin->compiler_version().value_or("");
  if (limits_.incumbent) record.measurements = limits_.incumbent->record.measurements;
  for (const Trial& trial : trials_) {
    const CandidateName name = name_of(trial.candidate);
    std::erase_if(record.measurements, [&](const cache::Measurement& earlier) {
      return earlier.variant == name.variant && earlier.config == name.config;
    });
    const bool is_untried = !trial.seconds && trial.failure.empty();
    record.measurements.push_back({name.variant, name.config, trial.seconds.value_or(0),
                                   is_untried ? cache::kUntried : trial.failure});
  }
  record.exhaustive = std::ranges::none_of(record.measurements, [](const auto& each) {
    return each.failure == cache::kUntried || each.failure == kOverMemoryLimit;
  });
  context_.store.store_winner(record, binaries_of(*winner.executable));
  ++context_.problems_tuned;
  core::log_debug("tuned {}: {} at {:.2f} us", record.line, winner.candidate.text(),
                  record.seconds * 1e6);
  return {{winner.candidate, Origin::tuned, std::move(record)}, winner.executable};
}

void Search::give_up() const {
  const Trial& first = trials_.front();
  const std::string message = fmt::format(
      "none of the {} candidates for '{}' works on {}; the first, {}, {}", trials_.size(),
      job_->request.line, device_.name(), first.candidate.text(), first.failure);
  const auto did_not_compile = [](const Trial& trial) {
    return trial.failure.starts_with(kDidNotCompile);
  };
  if (std::ranges::all_of(trials_, did_not_compile)) throw CompileError(message);
  if (first.failure == kOverMemoryLimit) throw OutOfMemory(message);
  throw Error(message);
}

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
