// An expression over tensors of one shape: an epilogue with no accumulator.
#pragma once

#include <tilewright/problem_line.hpp>

#include "kernel_sources/epilogue/epilogue.hpp"

namespace tilewright::kernels {

class ElementwiseProblem final : public core::Problem {
 public:
  /// The `operands` are in the order of Expression::operands, and broadcast to the outputs' shape.
  ElementwiseProblem(const core::Expression& expression, const std::vector<NamedSpec>& operands,
                     std::span<const TensorSpec> outputs);

  const core::Kind& kind() const override;
  bool can_run_in_place() const override { return true; }
  void draw_input(const core::Operand& operand, core::InputStyle style, uint64_t seed,
                  std::span<double> values) const override;
  void reference(std::span<const core::InputValues> inputs, const core::Operand& output,
                 std::span<const int64_t> elements, std::span<double> results) const override;
  int64_t reference_cost() const override;
  double tolerance(const core::Operand& output) const override;
  bool terms_may_cancel() const override { return true; }

  /// All its operands are full ones.
  Epilogue body;
};

}  // namespace tilewright::kernels
