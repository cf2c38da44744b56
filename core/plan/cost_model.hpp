#pragma once

#include <optional>

#include "core/plan/config.hpp"
#include "core/plan/plan.hpp"

namespace tilewright::core {

/// A second base of a variant whose fastest configuration changes with the size, as when a few
/// more tiles take another wave. The tuner keeps several of its generic forms.
class HasCostModel {
 public:
  /// How long the generic form takes, in a unit of the variant's own, for a problem that `fit`
  /// takes. Nothing unless `can_reuse`.
  virtual std::optional<double> generic_cost(const Problem& problem, const Target& target,
                                             const Config& config) const = 0;

 protected:
  ~HasCostModel() = default;
};

}  // namespace tilewright::core
