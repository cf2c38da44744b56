// What to run for a problem that has not been tuned.
#pragma once

#include <functional>

#include "tuner/store/winner_store.hpp"

namespace tilewright::tuner {

/// The winner, then the others that were timed, the fastest first.
std::vector<cache::Measurement> ranking(const cache::Winner& winner);
/// Whether it was nearly as fast as the winner.
bool is_promising(const cache::Measurement& timed, const cache::Winner& winner);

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

  /// Goes by the same problem without its epilogue, else by the same layer, else by the nearest.
  Guesses(WinnerStore& store, const Job& job);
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
