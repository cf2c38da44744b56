#include "tuner/search/guesses.hpp"

#include <algorithm>

namespace tilewright::tuner {
namespace {

/// A candidate that was slower than this many times the winner holds no promise.
constexpr double kPromisingRatio = 1.5;

// The winner, then the others that were timed, the fastest first.
std::vector<cache::Measurement> ranking(const cache::Winner& winner) {
  std::vector<cache::Measurement> ranked = {{winner.variant, winner.config, winner.seconds}};
  for (const cache::Measurement& each : winner.measurements) {
    const bool is_winner = each.variant == winner.variant && each.config == winner.config;
    if (each.failure.empty() && !is_winner) ranked.push_back(each);
  }
  std::ranges::sort(ranked.begin() + 1, ranked.end(), {}, &cache::Measurement::seconds);
  return ranked;
}

}  // namespace

std::vector<core::Candidate> all_candidates(const Job& job) {
  const std::vector<core::Offer> offers = core::offers(job.request, *job.target);
  std::vector<core::Candidate> candidates;
  for (size_t round = 0;; ++round) {
    const size_t before = candidates.size();
    for (const core::Offer& offer : offers) {
      const size_t turn = offer.fit.level == core::Fit::Level::good ? 3 : 1;
      for (size_t i = round * turn; i < std::min((round + 1) * turn, offer.configs.size()); ++i) {
        candidates.push_back({offer.variant, offer.configs[i]});
      }
    }
    if (candidates.size() == before) return candidates;
  }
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
      if ((each.seconds <= kPromisingRatio * nearest_->seconds) != promising) continue;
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
