// Sums of an elementwise expression along some axes, whose terms are never stored.
#pragma once

#include <tilewright/problem_line.hpp>

#include "kernel_sources/epilogue/epilogue.hpp"

namespace tilewright::kernels {

class SumOf final : public core::Problem {
 public:
  /// The `operands` are in the order of Expression::operands, and broadcast to one shape. The
  /// outputs have that shape too, but for an extent of 1 along the summed axes.
  SumOf(const core::Expression& expression, const std::vector<NamedSpec>& operands,
        std::span<const TensorSpec> outputs);

  const core::Kind& kind() const override;
  void draw_input(const core::Operand& operand, core::InputStyle style, uint64_t seed,
                  std::span<double> values) const override;
  void reference(std::span<const core::InputValues> inputs, const core::Operand& output,
                 std::span<const int64_t> elements, std::span<double> results) const override;
  int64_t reference_cost() const override;
  bool terms_may_cancel() const override { return true; }

  const Dims& shape() const { return terms.outputs.front().shape; }
  int column_axis() const { return shape().size() - 1; }
  int64_t columns() const { return shape().back(); }
  /// The terms of one sum.
  int64_t rows() const;
  int64_t planes() const;

  /// Has only full operands. Its axes are those that tell planes apart, at least one that is
  /// summed, and the columns: the kept axis along which the operands are closest, perhaps of extent
  /// 1. The outputs have stride 0 along the summed axes.
  Epilogue terms;
  int plane_rank = 0;
};

}  // namespace tilewright::kernels
