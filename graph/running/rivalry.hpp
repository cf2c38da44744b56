// Which of a network's two forms runs. The verdict is the sum of the tuned times that the cache
// holds, so every process on that cache reaches the same one.
#pragma once

#include <optional>
#include <vector>

#include "graph/program.hpp"
#include "tuner/tuner.hpp"

namespace tilewright::graph {

/// The problems in which the forms differ. It points into them.
class Rivalry {
 public:
  explicit Rivalry(const Forms& forms);

  /// Whether the lean form saves enough traffic to be worth timing.
  bool is_open() const { return !lean_.empty(); }
  /// Nothing unless the lean form has been timed. The plain one runs until then, as it does at
  /// sizes that a tuned neighbour serves.
  std::optional<bool> is_lean_faster(tuner::Tuner& tuner, const core::Device& device) const;
  /// If the plain form has been tuned at these very sizes.
  void tune_lean(tuner::Tuner& tuner, core::Device& device) const;

 private:
  using Needs = std::vector<core::Selector::Need>;

  Needs plain_, lean_;  ///< what each form has, and the other has not
};

}  // namespace tilewright::graph
