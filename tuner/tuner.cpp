#include "tuner/tuner.hpp"

#include <tilewright/error.hpp>

#include <algorithm>

#include "core/base/log.hpp"
#include "tuner/search/recheck.hpp"

namespace tilewright::tuner {
namespace {

using core::Binding;
using Quality = Guesses::Quality;

/// Nobody waits for the worker, which also has fewer threads and only a share of the device.
constexpr double kBackgroundBudgetFactor = 8;

bool is_tuned_here(Origin origin) { return origin == Origin::cached || origin == Origin::tuned; }

}  // namespace

Tuner::Tuner(Settings settings)
    : settings_(std::move(settings)),
      context_({.path = settings_.cache_path,
                .readonly_paths = settings_.readonly_caches,
                .warn = core::warn_once},
               settings_.neighbour_ratio) {}

// What is still to be compiled is stored, and checked by the first size that needs it.
Tuner::~Tuner() {
  for (const Afterwork& each : afterwork_) each.forms.runner()();
}

Statistics Tuner::statistics() const {
  return {.compiles = context_.jit.compile_count() + context_.store.compile_count(),
          .timings = context_.timings,
          .problems_tuned = context_.problems_tuned,
          .cache_hits = cache_hits_};
}

TuningMode Tuner::mode() const {
  const bool would_swap = settings_.tuning == TuningMode::background;
  return would_swap && is_frozen_ ? TuningMode::first_call : settings_.tuning;
}

void Tuner::note_call(const core::Request& request) {
  capture_.add((request.replayable ? "" : "# ") + request.line);
}

core::Selector::Selection Tuner::select(const core::Request& request, core::Device& device,
                                        bool capturing, Replace replace) {
  note_call(request);
  const Job job(request, device);
  return selection_of(job, device, choose(job, device, /*may_tune=*/!capturing), capturing,
                      std::move(replace));
}

bool Tuner::rejects(const core::Request& request, core::Device& device,
                    const core::Executable& executable) {
  try {
    return reject_if_unlaunchable(context_.jit, device, *request.problem, executable);
  } catch (const Error&) {
    return false;  // the launch's own error says more
  }
}

core::Selector::Selection Tuner::selection_of(const Job& job, core::Device& device,
                                              const Choice& choice, bool capturing,
                                              Replace replace) {
  const bool in_background = mode() == TuningMode::background;
  const bool wants_tuning = in_background
                                ? !is_tuned_here(choice.origin)
                                : mode() == TuningMode::first_call &&
                                      choice.origin < Origin::borrowed && !choice.is_settled;
  if (wants_tuning && in_background && !capturing) {
    background_.add([this, job, &device, replace = std::move(replace)] {
      return tune_in_background(job, device, [&](auto winner) {
        if (!is_frozen_) replace(std::move(winner));
      });
    });
  }
  const bool is_provisional = (wants_tuning && capturing && !is_frozen_) || choice.awaits_check;
  return {choice.executable, is_provisional};
}

Tuner::Choice Tuner::choose(const Job& job, core::Device& device, bool may_tune) {
  if (mode() == TuningMode::cache_only) return cached_choice(job, device);
  const bool tunes = may_tune && mode() == TuningMode::first_call;
  std::optional<Choice> choice = stored_choice(job, device, may_tune);
  if (!choice) choice = neighbour_choice(job, device, may_tune);
  if (!choice && tunes) choice = tuned_choice(job, device);
  return choice ? *choice : compile_guess(job, device, guess_for(job, device));
}

std::shared_ptr<const core::Executable> Tuner::build(const Job& job, core::Device& device,
                                                     const core::Candidate& candidate) {
  const int64_t compiles = context_.jit.compile_count();
  auto executable = core::Executable::build(context_.jit, device, job.plan(candidate));
  if (context_.jit.compile_count() != compiles) context_.store.store_binaries(*executable);
  return executable;
}

SearchLimits Tuner::limits_for(const Job& job) {
  return {.budget_seconds = settings_.budget_seconds, .dropped = context_.store.faults(job)};
}

std::optional<Tuner::Choice> Tuner::tuned_choice(const Job& job, core::Device& device) {
  const Stopwatch stopwatch;
  SearchLimits limits = limits_for(job);
  limits.is_awaited = true;
  TaskPool in_turn(0);
  TaskPool& pool = compile_threads(device) > 0 ? compilers_ : in_turn;
  const std::optional<SearchResult> result = unless_untunable(
      job, device, [&] { return Search(context_, device, job, std::move(limits), pool).run({}); });
  if (!result) return std::nullopt;
  prepare_for_neighbours(job, device, result->winner.record,
                         settings_.budget_seconds - stopwatch.seconds());
  return Choice{result->winner.candidate, Origin::tuned, result->executable};
}

std::optional<SearchResult> Tuner::unless_untunable(
    const Job& job, const core::Device& device,
    const std::function<std::optional<SearchResult>()>& search) {
  try {
    return search();
  } catch (const OutOfMemory& error) {
    core::warn_once(fmt::format(
        "{} has too little free memory for tuning, so some problems run untuned", device.name()));
    core::log_debug("{} cannot be tuned: {}", job.request.line, error.what());
  } catch (const CompileError& error) {
    core::log_debug("{} cannot be tuned: {}", job.request.line, error.what());
  }
  return std::nullopt;
}

Guess Tuner::guess_for(const Job& job, core::Device& device) {
  const Guesses guesses(context_.store, job);
  // A graph keeps what it has captured, so that is worth a compile of its own.
  if (mode() == TuningMode::first_call && job.plugin->compiler_version()) {
    return *guesses.first(Binding::specialized, Quality::any);
  }

  // A slower kernel will do while the worker finds a better, where lengths vary, and where the
  // compiles were done ahead.
  const bool any_will_do = mode() != TuningMode::off || has_varying_length(job, guesses) ||
                           context_.store.is_in_stored_range(job);
  const Quality quality = any_will_do ? Quality::any : Quality::promising;
  const auto is_compiled = [&](const core::Candidate& candidate) {
    return core::Executable::build_if_compiled(context_.jit, device, job.plan(candidate)) !=
           nullptr;
  };
  if (const auto guess = guesses.first(Binding::generic, quality, is_compiled)) {
    core::log_debug("cache hit for {}: the binary of {}", job.request.line,
                    guess->candidate.text());
    return *guess;
  }
  return guesses.to_compile(quality);
}

bool Tuner::has_varying_length(const Job& job, const Guesses& guesses) {
  const FamilyMember member = FamilyMember::of(job.request.line);
  const auto is_resized = [&](const FamilyMember& other) { return member.is_resized(other); };
  if (guesses.nearest() && is_resized(FamilyMember::of(guesses.nearest()->line))) return true;
  const std::lock_guard lock(guessed_mutex_);
  if (std::ranges::any_of(guessed_, is_resized)) return true;
  if (std::ssize(guessed_) >= settings_.loaded_problems) guessed_.pop_front();
  guessed_.push_back(member);
  return false;
}

Tuner::Choice Tuner::compile_guess(const Job& job, core::Device& device, Guess guess) {
  std::shared_ptr<const core::Executable> executable;
  std::string first_error;
  const auto compiles = [&](const core::Candidate& candidate) {
    try {
      executable = build(job, device, candidate);
    } catch (const CompileError& error) {
      core::log_debug("dropped {}: {}", candidate.text(), error.what());
      if (first_error.empty()) first_error = error.what();
    }
    return executable != nullptr;
  };
  if (!compiles(guess.candidate)) {
    const auto other =
        Guesses(context_.store, job).first(Binding::specialized, Quality::any, compiles);
    if (!other) {
      throw CompileError(fmt::format("no cache covers '{}', and no kernel for it compiles: {}",
                                     job.request.line, first_error));
    }
    guess = *other;
  }
  core::log_debug("{} runs untuned: {}", job.request.line, guess.candidate.text());
  return {guess.candidate, guess.origin, executable};
}

bool Tuner::tune_in_background(const Job& job, core::Device& device, const Replace& replace) {
  try {
    // Another process, or an earlier chore, may have tuned it meanwhile.
    const std::vector<StoredWinner> winners = context_.store.winners(job);
    if (!winners.empty() && is_tuned_here(winners.front().origin) && !winners.front().is_older) {
      replace(build(job, device, winners.front().candidate));
      return true;
    }
    SearchLimits limits = limits_for(job);
    limits.budget_seconds *= kBackgroundBudgetFactor;
    limits.memory_bytes = settings_.background_memory_bytes;
    limits.may_raise_clock = false;
    const double rest_ratio = 1 / settings_.background_share - 1;
    const SearchHooks hooks{
        .after_run = [&](double seconds) { background_.rest(seconds * rest_ratio); },
        .cancelled = [&] { return background_.interrupted(); }};
    try {
      TaskPool pool(compile_threads(device) / 4);
      const auto result = Search(context_, device, job, std::move(limits), pool).run(hooks);
      if (!result) return false;
      replace(result->executable);
      compile_for_neighbours(context_, device, job, result->winner.record);
    } catch (const OutOfMemory& error) {
      core::log_debug("{} runs untuned: {}", job.request.line, error.what());
      const Guesses guesses(context_.store, job);
      replace(build(job, device, guesses.first(Binding::specialized, Quality::any)->candidate));
    }
  } catch (const std::exception& error) {
    core::warn_once(fmt::format("tuning in the background has failed: {}", error.what()));
  }
  return true;
}

}  // namespace tilewright::tuner
