// Which candidates a search tries, and in what order.
#pragma once

#include <optional>
#include <vector>

#include "tuner/store/winner_store.hpp"

namespace tilewright::tuner {

struct Entrant {
  core::Candidate candidate;
  bool is_owed_a_turn = false;  ///< whatever the budget says
};

/// Every candidate in the order of promise, as far as the variants can tell. The best guess's
/// variant has every other place, and the rest take turns.
std::vector<core::Candidate> all_candidates(const Job& job);

/// The same, with what similar problems have taught at the front. With an `incumbent` it is that
/// winner and its challengers alone. Throws InvalidArgument if no variant serves the problem.
std::vector<Entrant> search_order(WinnerStore& store, const Job& job,
                                  const std::optional<StoredWinner>& incumbent = {});

/// The candidates that the search for this winner did not know of. Those that lead a variant which
/// it did not know come first, and are owed a turn.
std::vector<Entrant> challengers_of(const Job& job, const cache::Winner& winner);

}  // namespace tilewright::tuner
