#include "tuner/search/search.hpp"

#include <tilewright/error.hpp>

#include <algorithm>
#include <utility>

#include "core/base/log.hpp"
#include "core/base/process.hpp"
#include "tuner/check/conformance.hpp"
#include "tuner/timing/clock.hpp"
#include "tuner/timing/stopwatch.hpp"

namespace tilewright::tuner {
namespace {

/// Beside a call this long, neither its launch nor the state of the caches matters.
constexpr double kLongCallSeconds = 5e-3;
/// What the launches of a lone call may add to its time.
constexpr double kLatencySeconds = 30e-6;
constexpr double kHopelessRatio = 2;
constexpr double kFinalistRatio = 1.12;
constexpr size_t kMostFinalists = 4;

constexpr std::string_view kDidNotCompile = "did not compile: ";
constexpr std::string_view kOverMemoryLimit = "needs more scratch than tuning may take";

/// The part of an awaited search's budget after which only timing is left.
constexpr double kCompileShare = 0.85;
/// Where the best guess alone takes longer, those begun with it still get this many times as long.
constexpr double kSiblingRatio = 1.2;
constexpr std::chrono::milliseconds kPollInterval(2);

// Two sets of a huge problem keep it out of the caches as well as four.
int sets_for(core::Device& device, const core::Problem& problem, const SearchLimits& limits) {
  if (!device.description().is_gpu || limits.is_network_step) return 1;
  const int wanted = problem.bytes_moved() > 200'000'000 ? 2 : calls_per_recording(problem);
  return affordable_sets(device, problem, wanted,
                         limits.memory_bytes / 2);  // the rest is for scratch
}

}  // namespace

Search::Search(TunerContext& context, core::Device& device, Job job, SearchLimits limits,
               TaskPool& pool)
    : context_(context),
      device_(device),
      pool_(pool),
      job_(std::make_shared<const Job>(std::move(job))),
      limits_(std::move(limits)) {
  if (set_bytes(*job_->request.problem) > limits_.memory_bytes) {
    throw OutOfMemory("the problem's tensors are more than tuning may take");
  }
  const int64_t effort = reference_effort(*job_->request.problem, limits_);
  // With no values to compare, speed must not decide: the first that passes the other checks stays.
  const double seconds = effort > 0 ? limits_.budget_seconds : 0;
  const bool is_on_clock = limits_.is_awaited || pool.threads() == 0;
  budget_ = std::make_shared<Budget>(
      context.compile_times, is_on_clock ? kCompileShare * seconds : seconds, pool.threads(),
      is_on_clock ? Budget::Measure::clock : Budget::Measure::work);
  if (limits_.is_awaited) budget_->start();

  expectation_ = pool.submit([problem = job_->request.problem, effort] {
    return std::make_shared<const Expectation>(problem, core::InputStyle::plain, 0, effort);
  });
  warm_ups_ = {
      pool.submit([&device] { Inspector::warm_up(device); }),
      pool.submit([&device, job = job_] { Baseline::warm_up(device, *job->request.problem); }),
      pool.submit([&device] { warm_up_clock(device); })};
  add_trials();
}

void Search::add_trials() {
  const bool compares = reference_effort(*job_->request.problem, limits_) > 0;
  for (const Entrant& entrant : search_order(context_.store, *job_, limits_.incumbent)) {
    Trial& trial = trials_.emplace_back(Trial{entrant});
    trial.is_owed_a_turn &= compares;
    const auto dropped = limits_.dropped.find(trial.candidate.text());
    if (dropped != limits_.dropped.end()) {
      trial.failure = dropped->second;
    } else {
      const bool is_owed = trial.is_owed_a_turn || trials_.size() == 1;
      trial.build = pool_.submit(compile_of(trial.candidate, is_owed));
    }
  }
}

std::function<Search::Compiled()> Search::compile_of(const core::Candidate& candidate,
                                                     bool is_owed) const {
  return
      [&jit = context_.jit, &device = device_, job = job_, budget = budget_, candidate, is_owed] {
        Compiled compiled;
        budget->spend(candidate.variant->name(), is_owed, [&] {
          try {
            compiled.executable = core::Executable::build(jit, device, job->plan(candidate));
          } catch (const DeviceLost&) {
            throw;
          } catch (const Error& error) {
            compiled.failure = fmt::format("{}{}", kDidNotCompile, error.what());
            core::log_debug("dropped {}: {}", candidate.text(), compiled.failure);
          }
        });
        return compiled;
      };
}

std::optional<SearchResult> Search::run(const SearchHooks& hooks) {
  const core::Problem& problem = *job_->request.problem;
  const auto is_cancelled = [&] {
    core::check_for_interrupt();
    return hooks.cancelled && hooks.cancelled();
  };
  core::log_debug("tuning {} on {}: {} candidates", job_->request.line, device_.name(),
                  trials_.size());
  budget_->start();
  for (const Task<void>& warm_up : warm_ups_) warm_up.get();
  const core::OwnedStream stream = device_.create_stream();
  GuardedBuffers buffers(device_, stream.get(), problem, sets_for(device_, problem, limits_));
  Checker checker(buffers);
  checker.load(expectation_.get());
  buffers.replicate_inputs();
  // The wait for the first compile is time enough to find the device's top clock.
  raise_clock_for(buffers, [&] {
    const std::optional<Task<Compiled>>& first = trials_.front().build;
    return limits_.is_awaited && (!first || first->is_done());
  });

  for (size_t done = 0; Trial* const trial = next_trial(); ++done) {
    if (hooks.on_progress) hooks.on_progress(done, trials_.size());
    if (is_cancelled()) return std::nullopt;
    obtain_executable(*trial, hooks);
    if (trial->executable) use_device(*trial, hooks, [&] { measure(*trial, buffers, checker); });
  }
  if (is_cancelled()) return std::nullopt;
  checker.load(expectation_.get());
  const Trial* winner = run_final(buffers, hooks);
  if (winner == nullptr) give_up();
  return conclude(*winner);
}

// The budget does not bind until a more promising candidate has been found right.
bool Search::may_skip(const Trial& trial) const {
  return !trial.is_owed_a_turn && std::any_of(trials_.data(), &trial, [](const Trial& earlier) {
    return earlier.seconds.has_value();
  });
}

// In order, except that an awaited search takes whichever is compiled, and gives up on the late.
Search::Trial* Search::next_trial() {
  const auto is_pending = [](const Trial& trial) { return trial.build.has_value(); };
  const auto is_compiled = [](const Trial& trial) {
    return trial.build && trial.build->is_done() && trial.build->get().executable;
  };
  for (;; core::check_for_interrupt()) {
    const auto first = std::ranges::find_if(trials_, is_pending);
    if (first == trials_.end()) return nullptr;
    if (!limits_.is_awaited || pool_.threads() == 0) return &*first;
    if (may_skip(*first) && !deadline_seconds_) {
      deadline_seconds_ = std::max(kCompileShare * limits_.budget_seconds,
                                   kSiblingRatio * budget_->elapsed_seconds());
    }
    if (first->build->is_done()) return &*first;
    if (const auto ready = std::ranges::find_if(trials_, is_compiled); ready != trials_.end()) {
      return &*ready;
    }
    if (may_skip(*first) && budget_->elapsed_seconds() > *deadline_seconds_) {
      first->build.reset();
    } else {
      first->build->is_done(kPollInterval);
    }
  }
}

void Search::obtain_executable(Trial& trial, const SearchHooks& hooks) {
  const Task<Compiled> build = *std::exchange(trial.build, std::nullopt);
  if (may_skip(trial) && device_seconds_ > limits_.budget_seconds) return;
  if (hooks.before_run) hooks.before_run(trial.candidate);  // a compiler can hang or crash too
  Compiled compiled = build.get();
  if (!compiled.executable && compiled.failure.empty() && !may_skip(trial)) {
    compiled = compile_of(trial.candidate, /*is_owed=*/true)();
  }
  trial.executable = std::move(compiled.executable);
  trial.failure = std::move(compiled.failure);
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

bool Search::raise_clock_for(GuardedBuffers& buffers, const std::function<bool()>& is_urgent) {
  return limits_.may_raise_clock &&
         raise_clock(device_, buffers.stream(), buffers.spare_word(), is_urgent);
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
  raise_clock_for(buffers);
  const Verdict verdict = checker.check(*trial.executable, expectation_.get());
  trial.failure = verdict.failure;
  if (!trial.failure.empty()) return;

  // The check's runs include the packing, and so say little where that is not to be counted.
  const bool packs_once = job_->request.constant_slot.has_value();
  const bool comparable = !packs_once || trial.executable->plan().packing.empty();
  const Trial* leader = fastest();
  const bool hopeless =
      leader != nullptr && verdict.seconds > kHopelessRatio * *leader->seconds + kLatencySeconds;
  const auto time = [&] {
    return time_calls(buffers, *trial.executable, packs_once,
                      repetition_within(1e-3, verdict.seconds));
  };
  const bool keeps_time = comparable && (hopeless || verdict.seconds > kLongCallSeconds);
  trial.seconds = keeps_time ? verdict.seconds : time();
  const bool has_clock_fallen = raise_clock_for(buffers);
  if (has_clock_fallen) trial.seconds = std::min(*trial.seconds, time());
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
        raise_clock_for(buffers);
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
  std::erase_if(record.measurements, is_generic_check);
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

}  // namespace tilewright::tuner
