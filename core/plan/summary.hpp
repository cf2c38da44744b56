#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "core/plan/problem.hpp"

namespace tilewright::core {

/// A second base of a problem whose last output sums up the one before it. From the inputs, the
/// host could not afford one element of it. So checks compute it from what the kernel has stored in
/// that other output, which has a check of its own.
class HasSummary {
 public:
  struct Expected {
    double value;  ///< if its dtype cannot hold it, any result that is not finite is right
    double bound;  ///< of the error
  };
  /// Gives `count` bytes of the output that is summed up, from a byte offset on. They last until
  /// the next call. Rising offsets are the fastest.
  using Read = std::function<const std::byte*(int64_t offset, int64_t count)>;

  /// All elements, in row-major order.
  virtual std::vector<Expected> summarize(const Read& read) const = 0;

 protected:
  ~HasSummary() = default;
};

inline bool is_summary(const Problem& problem, const Operand& operand) {
  return operand.slot == problem.operands().back().slot &&
         dynamic_cast<const HasSummary*>(&problem) != nullptr;
}

}  // namespace tilewright::core
