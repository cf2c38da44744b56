#include "tuner/search/guesses.hpp"

#include <algorithm>

#include "tuner/search/order.hpp"

namespace tilewright::tuner {
namespace {

/// A candidate that was slower than this many times the winner holds no promise.
constexpr double kPromisingRatio = 1.5;
/// Within this factor of its sizes, a layer says more about itself than any other does.
constexpr double kSameLayerRatio = 2;

}  // namespace

std::vector<cache::Measurement> ranking(const cache::Winner& winner) {
  std::vector<cache::Measurement> ranked = {{winner.variant, winner.config, winner.seconds}};
  for (const cache::Measurement& each : winner.measurements) {
    const bool is_winner = each.variant == winner.variant && each.config == winner.config;
    if (each.failure.empty() && !is_winner && !is_generic_check(each)) ranked.push_back(each);
  }
  std::ranges::sort(ranked.begin() + 1, ranked.end(), {}, &cache::Measurement::seconds);
  return ranked;
}

bool is_promising(const cache::Measurement& timed, const cache::Winner& winner) {
  return timed.seconds <= kPromisingRatio * winner.seconds;
}

Guesses::Guesses(WinnerStore& store, const Job& job)
    : job_(job), nearest_(store.unfused_winner(job)) {
  if (nearest_) return;
  const auto neighbours = store.neighbours(job, {.ratio = kSameLayerRatio});
  nearest_ = neighbours.empty() ? store.nearest(job) : *neighbours.front();
}

std::optional<Guess> Guesses::first(core::Binding binding, Quality quality,
                                    const Accept& accept) const {
  const auto takes = [&](core::Candidate& candidate) {
    candidate.binding = binding;
    return (binding == core::Binding::specialized || candidate.variant->has_generic_form()) &&
           (!accept || accept(candidate));
  };
  const auto of_nearest = [&](bool promising) -> std::optional<Guess> {
    if (!nearest_) return std::nullopt;
    for (const cache::Measurement& each : ranking(*nearest_)) {
      if (is_promising(each, *nearest_) != promising) continue;
      auto candidate = job_.find(each.variant, each.config, binding);
      if (candidate && takes(*candidate)) return Guess{*candidate, Origin::nearest};
    }
    return std::nullopt;
  };

  if (auto guess = of_nearest(/*promising=*/true)) return guess;
  core::Candidate best = core::best_guess(job_.request, *job_.target);
  const bool is_slow = binding == core::Binding::generic && best.variant->has_slow_generic_form();
  if (!(is_slow && quality == Quality::promising) && takes(best))
    return Guess{best, Origin::best_guess};
  if (quality == Quality::promising) return std::nullopt;
  if (auto guess = of_nearest(/*promising=*/false)) return guess;
  for (core::Candidate& candidate : all_candidates(job_)) {
    if (takes(candidate)) return Guess{candidate, Origin::best_guess};
  }
  return std::nullopt;
}

Guess Guesses::to_compile(Quality quality) const {
  if (const auto generic = first(core::Binding::generic, quality)) return *generic;
  return *first(core::Binding::specialized, Quality::promising);
}

}  // namespace tilewright::tuner
