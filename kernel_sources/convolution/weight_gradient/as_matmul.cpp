// A pointwise layer's weight gradient is a matrix product, of grad_output's transpose and the
// input.
#include <fmt/format.h>

#include "kernel_sources/convolution/weight_gradient/variant.hpp"
#include "kernel_sources/convolution/weight_gradient/variants.hpp"
#include "kernel_sources/delegating_variant.hpp"
#include "kernel_sources/matmul/problem.hpp"

namespace tilewright::kernels::weight_gradient {
namespace {

/// Its tensors have the same slots. The groups are its batch.
Matmul matmul_of(const WeightGradient& problem) {
  const auto matrices = [&](const Operand& tensor, int row_axis, int64_t rows, int column_axis) {
    const int64_t stride = tensor.strides[row_axis];
    return NamedSpec{tensor.name,
                     {tensor.dtype,
                      {problem.groups, rows, tensor.shape[column_axis]},
                      {rows * stride, stride, tensor.strides[column_axis]},
                      tensor.alignment}};
  };
  return Matmul({.a = matrices(problem.gradient, 1, problem.output_channels, 4),
                 .b = matrices(problem.input, 1, problem.input_channels, 4),
                 .outputs = {matrices(problem.output, 0, problem.output_channels, 1)},
                 .epilogue = core::Expression::operand(Epilogue::kAccumulator),
                 .allow_tf32 = problem.allow_tf32});
}

class AsMatmul final : public DelegatingVariant<WeightGradient, matmul_of, WeightVariant> {
 public:
  using DelegatingVariant::DelegatingVariant;

  Fit fit(const WeightGradient& problem, const Target& target) const override {
    if (!problem.is_pointwise() || problem.rows() != 1) {
      return Fit::refused("the layer is not pointwise, or its pixels are not evenly spaced");
    }
    Fit fit = delegate().fit(matmul_of(problem), target);
    if (fit.level == Fit::Level::refused) return fit;
    // A matmul splits its sums only within a cluster, so it needs many outputs to fill the device.
    return Fit::good_if(problem.output.elements() >= int64_t{2048} * target.compute_units);
  }

  Plan plan_weight(const WeightGradient& problem, const Target& target, const Config& config,
                   Binding binding) const override {
    return delegate().plan(matmul_of(problem), target, config, binding);
  }
};

}  // namespace

const Variant* as_matmul(const Variant* matmul) {
  return new AsMatmul(fmt::format("pointwise_{}", matmul->name()), *matmul);
}

}  // namespace tilewright::kernels::weight_gradient
