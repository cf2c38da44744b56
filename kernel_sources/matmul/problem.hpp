// A batch of matrix products, with an epilogue.
#pragma once

#include <tilewright/problem_line.hpp>

#include <vector>

#include "core/plan/problem.hpp"
#include "kernel_sources/epilogue/epilogue.hpp"

namespace tilewright::kernels {

/// A call's tensors, already checked, and broadcast to one batch of any rank.
struct MatmulCall {
  NamedSpec a;                      ///< [batch..., M, K]
  NamedSpec b;                      ///< [batch..., N, K]
  std::vector<NamedSpec> operands;  ///< the epilogue's: [batch..., M, N]
  std::vector<NamedSpec> outputs;   ///< the same
  core::Expression epilogue;
  bool allow_tf32 = false;
  bool constant_weight = false;  ///< about `b`
};

class Matmul final : public core::Problem {
 public:
  explicit Matmul(const MatmulCall& call);

  /// Axes are merged as far as every tensor allows, and those along which `b` is broadcast go into
  /// M. At least one batch axis is left. Axes of extent 1 have stride 0.
  core::Operand a, b;
  Epilogue epilogue;  ///< its channels go along N
  Dims batch;
  int64_t m, n, k;
  bool allow_tf32;
  bool constant_weight;

  DType dtype() const { return a.dtype; }
  /// Of the outputs. The operands have their rows on the first of these, and K on the second.
  int m_axis() const { return batch.size(); }
  int n_axis() const { return batch.size() + 1; }
  bool may_use_matrix_units() const { return dtype() != DType::f32 || allow_tf32; }
  /// Whether the output is stored along N; else along M.
  bool has_n_innermost() const { return epilogue.outputs.front().strides[m_axis()] != 1; }

  const core::Kind& kind() const override;
  double flops() const override;
  void draw_input(const core::Operand& operand, core::InputStyle style, uint64_t seed,
                  std::span<double> values) const override;
  void reference(std::span<const core::InputValues> inputs, const core::Operand& result,
                 std::span<const int64_t> elements, std::span<double> results) const override;
  int64_t reference_cost() const override { return k + 1; }
  double tolerance(const core::Operand& result) const override;
  bool terms_may_cancel() const override { return true; }
};

}  // namespace tilewright::kernels
