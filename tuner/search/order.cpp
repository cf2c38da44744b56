#include "tuner/search/order.hpp"

#include <algorithm>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "tuner/search/guesses.hpp"

namespace tilewright::tuner {
namespace {

using Candidates = std::vector<core::Candidate>;

constexpr size_t kMostFromUnfused = 3;
constexpr size_t kMostFromNearest = 1;

// A variant that is only possible has a turn in every third round.
Candidates in_turns(std::span<const core::Offer> offers) {
  constexpr size_t kSlowPeriod = 3;
  size_t rounds = 0;
  for (const core::Offer& offer : offers)
    rounds = std::max(rounds, kSlowPeriod * offer.configs.size());
  Candidates candidates;
  for (size_t round = 1; round <= rounds; ++round) {
    for (const core::Offer& offer : offers) {
      const size_t period = offer.fit.level == core::Fit::Level::good ? 1 : kSlowPeriod;
      if (round % period != 0 || round / period > offer.configs.size()) continue;
      candidates.push_back({offer.variant, offer.configs[round / period - 1]});
    }
  }
  return candidates;
}

// Moves the fastest of another problem's search to the places from `first` on. Returns the next.
size_t promote(Candidates& candidates, size_t first, const cache::Winner& similar, size_t most) {
  const size_t end = first + most;
  for (const cache::Measurement& each : ranking(similar)) {
    if (first == end || !is_promising(each, similar)) break;
    const auto found = std::ranges::find_if(candidates, [&](const core::Candidate& candidate) {
      return candidate.variant->name() == each.variant && candidate.config.text() == each.config;
    });
    if (found == candidates.end() || found < candidates.begin() + first) continue;
    std::rotate(candidates.begin() + first++, found, found + 1);
  }
  return first;
}

}  // namespace

std::vector<core::Candidate> all_candidates(const Job& job) {
  const std::vector<core::Offer> offers = core::offers(job.request, *job.target);
  if (offers.empty()) return {};
  const Candidates favourites = in_turns(std::span(offers).first(1));
  const Candidates others = in_turns(std::span(offers).subspan(1));
  Candidates candidates;
  for (size_t i = 0; i < std::max(favourites.size(), others.size()); ++i) {
    if (i < favourites.size()) candidates.push_back(favourites[i]);
    if (i < others.size()) candidates.push_back(others[i]);
  }
  return candidates;
}

std::vector<Entrant> search_order(WinnerStore& store, const Job& job,
                                  const std::optional<StoredWinner>& incumbent) {
  if (incumbent) {
    std::vector<Entrant> entrants = challengers_of(job, incumbent->record);
    entrants.insert(entrants.begin(), {incumbent->candidate});
    return entrants;
  }
  Candidates candidates = all_candidates(job);
  if (candidates.empty()) core::require_served(job.request, *job.target);
  const std::optional<cache::Winner> unfused = store.unfused_winner(job);
  const size_t next = unfused ? promote(candidates, 0, *unfused, kMostFromUnfused) : 0;
  if (const auto nearest = store.nearest(job)) {
    promote(candidates, std::max<size_t>(next, 1), *nearest, kMostFromNearest);
  }
  std::vector<Entrant> entrants;
  for (core::Candidate& candidate : candidates) entrants.push_back({std::move(candidate)});
  return entrants;
}

std::vector<Entrant> challengers_of(const Job& job, const cache::Winner& winner) {
  std::set<std::string> variants = {winner.variant};
  std::set<std::pair<std::string, std::string>> known = {{winner.variant, winner.config}};
  for (const cache::Measurement& each : winner.measurements) {
    variants.insert(each.variant);
    known.emplace(each.variant, each.config);
  }
  std::vector<Entrant> challengers;
  for (const core::Candidate& candidate : all_candidates(job)) {
    const std::string variant(candidate.variant->name());
    if (known.contains({variant, candidate.config.text()})) continue;
    challengers.push_back({candidate, variants.insert(variant).second});
  }
  std::ranges::stable_sort(challengers, std::greater(), &Entrant::is_owed_a_turn);
  return challengers;
}

}  // namespace tilewright::tuner
