// The gradient of a pooling with respect to its input. Each element gathers from the windows that
// have it as a tap: an average's share of each, or all of those whose index names it.
#pragma once

#include "kernel_sources/pooling/problem.hpp"

namespace tilewright::kernels {

class PoolingGradient final : public core::Problem {
 public:
  /// The input of `forward` lies as this problem's output does, and its outputs as `grad_output`
  /// and `indices`.
  explicit PoolingGradient(const PoolingProblem& forward);

  PoolingProblem forward;
  core::Operand gradient, output;
  std::optional<core::Operand> indices;

  const core::Kind& kind() const override;
  void draw_input(const core::Operand& input, core::InputStyle style, uint64_t seed,
                  std::span<double> values) const override;
  void reference(std::span<const core::InputValues> inputs, const core::Operand& result,
                 std::span<const int64_t> elements, std::span<double> results) const override;
  int64_t reference_cost() const override;
  bool terms_may_cancel() const override { return true; }
};

/// The most windows that reach over one input.
int64_t most_covering(const PoolingAxis& axis);

}  // namespace tilewright::kernels
