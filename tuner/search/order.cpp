#include "tuner/search/order.hpp"

#include <algorithm>
#include <functional>
#include <set>
#include <string>
#include <utility>

#include "tuner/search/guesses.hpp"

namespace tilewright::tuner {
namespace {

using Candidates = std::vector<core::Candidate>;

constexpr size_t kMostFromUnfused = 3;
constexpr size_t kMostFromNearest = 1;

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
