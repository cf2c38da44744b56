// The gates of a squeeze-and-excite block: the mean of each channel, then two dense layers.
#pragma once

#include <vector>

#include "kernel_sources/epilogue/two_layers.hpp"

namespace tilewright::kernels {

class SqueezeExcite final : public TwoLayerProblem {
 public:
  /// Bounds the weights that a thread holds in registers.
  static constexpr int64_t kMostHidden = 1024;

  /// Both weights are [hidden, C], and the outputs have spatial extents of their own. The input and
  /// the epilogue's tensors each get as few spatial axes as they can, at least one.
  explicit SqueezeExcite(TwoLayerCall call);

  int64_t input_pixels() const { return input.shape.from(2).product(); }
  int64_t output_pixels() const { return epilogue.outputs[0].shape.from(2).product(); }

  const core::Kind& kind() const override;
  double flops() const override;
  void draw_input(const core::Operand& operand, core::InputStyle style, uint64_t seed,
                  std::span<double> values) const override;
  void reference(std::span<const core::InputValues> inputs, const core::Operand& output,
                 std::span<const int64_t> elements, std::span<double> results) const override;
  int64_t reference_cost() const override;

 private:
  std::vector<double> hidden_layer(std::span<const core::InputValues> inputs, int64_t image) const;
};

}  // namespace tilewright::kernels
