// Which of the rewrites whose gain is in doubt a network takes. A verdict is a sum of the tuned
// times that the cache holds, so every process on that cache reaches the same one.
#pragma once

#include <vector>

#include "graph/program.hpp"
#include "tuner/tuner.hpp"

namespace tilewright::graph {

/// The steps in which the forms differ. It points into them.
class Rivalry {
 public:
  explicit Rivalry(const Forms& forms);

  /// Those of both forms, where the lean one is worth timing.
  std::vector<const Step*> steps() const;
  /// The rewrites that have been timed and are faster. Until then the plain steps run, as they do
  /// at sizes that a tuned neighbour serves.
  Rewrites winners(tuner::Tuner& tuner, const core::Device& device) const;
  /// Whether there is nothing left to time.
  bool is_settled(tuner::Tuner& tuner, const core::Device& device) const;
  /// Wherever the plain steps have been tuned at these very sizes.
  void tune_lean(tuner::Tuner& tuner, core::Device& device) const;

 private:
  /// Rewrites that stand or fall together.
  struct Contest {
    std::vector<const Step*> plain, lean;  ///< what each form has, and the other has not
    Rewrites rewrites;
  };

  std::vector<Contest> contests_;
};

}  // namespace tilewright::graph
