// A convolution that also yields the mean and the variance of its output.
#pragma once

#include "kernel_sources/convolution/problem.hpp"
#include "kernel_sources/moments/moments.hpp"

namespace tilewright::kernels {

class ConvolutionWithMoments final : public core::Problem, public core::HasSummary {
 public:
  /// `call` has one output. `result` is [2, C] over all images, or else [2, N, C].
  ConvolutionWithMoments(const ConvolutionCall& call, TensorSpec result, int64_t width);

  Convolution conv;  ///< its operands have the same slots here
  Moments moments;

  const core::Kind& kind() const override;
  double flops() const override { return conv.flops(); }
  void draw_input(const core::Operand& operand, core::InputStyle style, uint64_t seed,
                  std::span<double> values) const override;
  void reference(std::span<const core::InputValues> inputs, const core::Operand& result,
                 std::span<const int64_t> elements, std::span<double> results) const override;
  int64_t reference_cost() const override { return conv.reference_cost(); }
  bool terms_may_cancel() const override { return true; }
  double tolerance(const core::Operand& result) const override { return conv.tolerance(result); }
  std::vector<Expected> summarize(const Read& read) const override {
    return moments::summarize(moments, read);
  }
};

}  // namespace tilewright::kernels
