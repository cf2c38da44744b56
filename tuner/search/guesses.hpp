// What to run for a problem that has not been tuned.
#pragma once

#include <functional>

#include "tuner/store/winner_store.hpp"

namespace tilewright::tuner {

/// Every candidate in the order of promise: the variants take turns, and good ones get longer
/// turns.
std::vector<core::Candidate> all_candidates(const Job& job);

struct Guess {
  core::Candidate candidate;
  Origin origin;
};

/// A problem's guesses, worked out only as far as they are asked for.
class Guesses {
 public:
  using Accept = std::function<bool(const core::Candidate&)>;

  enum class Quality {
    promising,  ///< nearly as fast as the winner on the nearest tuned problem, or the best guess
    any,
  };

  Guesses(WinnerStore& store, const Job& job) : job_(job), nearest_(store.nearest(job)) {}
  /// Goes by `nearest`, which may be the problem's own winner.
  Guesses(cache::Winner nearest, const Job& job) : job_(job), nearest_(std::move(nearest)) {}

  /// The most promising candidate with that binding which `accept`, if given, takes.
  std::optional<Guess> first(core::Binding binding, Quality quality,
                             const Accept& accept = {}) const;
  /// A generic candidate, since it will serve other shapes too; else a specialized one.
  Guess to_compile(Quality quality) const;
  const std::optional<cache::Winner>& nearest() const { return nearest_; }

 private:
  const Job& job_;
  std::optional<cache::Winner> nearest_;
};

}  // namespace tilewright::tuner
