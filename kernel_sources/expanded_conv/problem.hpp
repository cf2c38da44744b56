// The first two layers of an inverted residual: a pointwise convolution with its activation, and a
// depthwise convolution of that. The hidden tensor between them is never stored.
#pragma once

#include "kernel_sources/epilogue/two_layers.hpp"
#include "kernel_sources/windows/strips.hpp"

namespace tilewright::kernels {

class ExpandedConv final : public TwoLayerProblem {
 public:
  /// Bounds the taps, stride and padding of an axis, since a thread holds its windows in registers.
  static constexpr int64_t kMostTaps = 7;

  /// The input is [N, C, H, W], and the weight [hidden, 1, taps, taps].
  ExpandedConv(TwoLayerCall call, const SlidingAxis& height, const SlidingAxis& width)
      : TwoLayerProblem(std::move(call)), height(height), width(width) {}

  SlidingAxis height, width;

  int64_t taps() const { return height.taps * width.taps; }

  const core::Kind& kind() const override;
  double flops() const override;
  void draw_input(const core::Operand& operand, core::InputStyle style, uint64_t seed,
                  std::span<double> values) const override;
  void reference(std::span<const core::InputValues> inputs, const core::Operand& output,
                 std::span<const int64_t> elements, std::span<double> results) const override;
  int64_t reference_cost() const override { return taps() * channels(); }

 private:
  /// Before the activation.
  double hidden_sum(std::span<const core::InputValues> inputs, int64_t image, int64_t channel,
                    int64_t y, int64_t x) const;
};

}  // namespace tilewright::kernels
