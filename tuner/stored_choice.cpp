// The part of the tuner that answers from the caches.
#include <tilewright/error.hpp>

#include <algorithm>

#include "core/base/log.hpp"
#include "core/base/text.hpp"
#include "tuner/search/recheck.hpp"
#include "tuner/tuner.hpp"

namespace tilewright::tuner {
namespace {

using core::Binding;
using Quality = Guesses::Quality;

std::string shell_word(const std::string& path) {
  const auto is_plain = [](char c) { return core::is_word(c) || c == '/' || c == '.' || c == '-'; };
  if (std::ranges::all_of(path, is_plain)) return path;
  std::string word = "'";
  for (const char c : path) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + "'";
}

// Why `cache-only` cannot serve a problem, and the one thing to do about it.
std::string miss_of(WinnerStore& store, const Job& job, const std::string& device) {
  const std::string& line = job.request.line;
  const std::string problem = fmt::format("'{}' on {} ({})", line, device, job.model);
  const auto upgrade = [](const std::string& file) {
    return fmt::format("`tilewright cache upgrade --cache {}`", shell_word(file));
  };
  if (!job.request.replayable) {
    return fmt::format("no cache covers {}; run the application once in another mode", problem);
  }
  const std::vector<cache::Winner> winners = store.cache().winners(line, job.scope);
  const std::vector<cache::Range> ranges = store.ranges(job);
  const bool is_in_range_of_today = std::ranges::any_of(
      ranges, [&](const auto& range) { return range.scope.fingerprint == job.scope.fingerprint; });
  if (winners.empty() && (ranges.empty() || is_in_range_of_today)) {
    return fmt::format(
        "no cache covers {}; run `tilewright tune '{}'` with this cache{}, or choose another mode",
        problem, line,
        ranges.empty() ? "" : fmt::format(" (or {}, if it is older)", upgrade(ranges[0].file)));
  }
  return fmt::format(
      "the cache has {}, but only with older or other kernels than this version needs; run {} on a "
      "machine with such a device and its compiler",
      problem, upgrade(winners.empty() ? ranges[0].file : winners[0].file));
}

}  // namespace

Tuner::Choice Tuner::hit(const Job& job, Choice choice) {
  ++cache_hits_;
  core::log_debug("cache hit for {}: {}", job.request.line, choice.candidate.text());
  return choice;
}

std::optional<Tuner::Choice> Tuner::stored_choice(const Job& job, core::Device& device,
                                                  bool may_tune) {
  const bool must_be_timed = may_tune && mode() == TuningMode::first_call;
  for (const StoredWinner& winner : context_.store.winners(job)) {
    // Another model's plan may need other binaries, and a generic one may be at hand.
    const bool may_compile = winner.origin == Origin::cached || must_be_timed;
    if (must_be_timed && winner.origin == Origin::untimed) continue;
    try {
      if (winner.is_older && winner.origin != Origin::untimed) {
        return older_choice(job, device, winner, /*may_check=*/may_tune);
      }
      const auto executable = may_compile ? build(job, device, winner.candidate)
                                          : core::Executable::build_if_compiled(
                                                context_.jit, device, job.plan(winner.candidate));
      if (executable) return hit(job, {winner.candidate, winner.origin, executable});
    } catch (const CompileError& error) {
      core::log_debug("the winner of {} is of no use: {}", job.request.line, error.what());
    }
  }
  return std::nullopt;
}

// Nothing if the problem is to be searched anew.
std::optional<Tuner::Choice> Tuner::older_choice(const Job& job, core::Device& device,
                                                 const StoredWinner& winner, bool may_check) {
  // It then has the standing of a guess, and its binaries stay out of the cache.
  const auto unchecked = [&] {
    return hit(job, {winner.candidate, winner.origin,
                     core::Executable::build(context_.jit, device, job.plan(winner.candidate)),
                     /*awaits_check=*/!may_check});
  };
  SearchLimits limits = limits_for(job);
  if (!may_check && limits.dropped.contains(winner.candidate.text())) return std::nullopt;
  if (!may_check) return unchecked();
  if (mode() == TuningMode::background) {
    limits.memory_bytes = settings_.background_memory_bytes;
  }
  Recheck recheck(context_, device, job, std::move(limits));
  try {
    if (const auto executable = recheck.renew(winner)) {
      return hit(job, {winner.candidate, winner.origin, executable});
    }
  } catch (const DeviceLost&) {
    throw;
  } catch (const Error& error) {
    core::log_debug("the winner of {} cannot be checked: {}", job.request.line, error.what());
    return unchecked();
  }
  if (mode() == TuningMode::first_call || !job.plugin->compiler_version()) {
    return std::nullopt;
  }

  // No search comes first, and a plain guess would be the very kernel that has failed.
  Built executable;
  const auto is_right = [&](const core::Candidate& candidate) {
    executable = recheck.checked(candidate);
    return executable != nullptr;
  };
  const auto guess =
      Guesses(winner.record, job).first(Binding::specialized, Quality::any, is_right);
  if (!guess) {
    throw Error(fmt::format("none of the candidates for '{}' works on {}", job.request.line,
                            device.name()));
  }
  return Choice{guess->candidate, guess->origin, executable};
}

std::optional<Guess> Tuner::covering(const Job& job, const Guesses::Accept& accept) {
  WinnerStore& store = context_.store;
  const auto is_stored = [&](const core::Candidate& candidate) {
    return store.has_binaries(job, job.plan(candidate)) && (!accept || accept(candidate));
  };
  const std::vector<StoredWinner> winners = store.winners(job);
  for (const StoredWinner& winner : winners) {
    if (is_stored(winner.candidate)) return Guess{winner.candidate, winner.origin};
  }
  // An older winner is no reason to settle for a generic binary that other problems have left.
  const bool is_tuned = !std::ranges::all_of(winners, &StoredWinner::is_older);
  if (!is_tuned && !store.is_in_stored_range(job)) return std::nullopt;
  return Guesses(store, job).first(Binding::generic, Quality::any, is_stored);
}

Tuner::Choice Tuner::cached_choice(const Job& job, core::Device& device) {
  Built executable;
  const auto loads = [&](const core::Candidate& candidate) {
    executable = core::Executable::build_if_compiled(context_.jit, device, job.plan(candidate));
    return executable != nullptr;
  };
  if (const std::optional<Guess> found = covering(job, loads)) {
    return hit(job, {found->candidate, found->origin, executable});
  }
  throw CacheMiss("tuning is cache-only, and " + miss_of(context_.store, job, device.name()));
}

}  // namespace tilewright::tuner
