// The arguments `statistics` and `num_groups`, with which an operator also yields `moments`.
#pragma once

#include <string>

#include "ops/rules/definition.hpp"

namespace tilewright::ops {

/// `shape` is always that of the operator's first output.
class StatisticsRule {
 public:
  explicit StatisticsRule(const Arguments& arguments);

  bool are_wanted() const { return scope_ != "none"; }
  void check(const Dims& shape, bool has_batch) const;
  TensorSpec moments_of(const Dims& shape) const;
  /// The channels that share their moments.
  int64_t width(const Dims& shape) const { return groups_ ? shape[1] / *groups_ : 1; }

 private:
  std::string scope_;
  std::optional<int64_t> groups_;
};

}  // namespace tilewright::ops
