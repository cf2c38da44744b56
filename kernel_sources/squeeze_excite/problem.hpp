// The gates of a squeeze-and-excite block: the mean of each channel, then two dense layers.
#pragma once

#include <tilewright/problem_line.hpp>

#include <optional>
#include <vector>

#include "kernel_sources/epilogue/epilogue.hpp"

namespace tilewright::kernels {

/// A call's tensors, already checked.
struct SqueezeExciteCall {
  TensorSpec input;                  ///< [N, C, ...]
  TensorSpec hidden_weight, weight;  ///< both [hidden, C]
  std::optional<TensorSpec> hidden_bias;
  core::Expression hidden_activation;  ///< of the accumulator alone
  core::Expression epilogue;           ///< its accumulator is the same all over a channel
  std::vector<NamedSpec> operands;     ///< of the epilogue, broadcast to the outputs' shape
  std::vector<TensorSpec> outputs;     ///< [N, C, ...], with extents of their own
};

class SqueezeExcite final : public core::Problem {
 public:
  /// Bounds the weights that a thread holds in registers.
  static constexpr int64_t kMostHidden = 1024;

  explicit SqueezeExcite(SqueezeExciteCall call);

  /// The input and the epilogue's tensors each have as few spatial axes as they can, at least one.
  core::Operand input, hidden_weight, weight;
  std::optional<core::Operand> hidden_bias;
  core::Expression hidden_activation;
  Epilogue epilogue;

  int64_t images() const { return input.shape[0]; }
  int64_t channels() const { return input.shape[1]; }
  int64_t hidden() const { return weight.shape[0]; }
  int64_t input_pixels() const { return input.shape.from(2).product(); }
  int64_t output_pixels() const { return epilogue.outputs[0].shape.from(2).product(); }

  const core::Kind& kind() const override;
  double flops() const override;
  void draw_input(const core::Operand& operand, core::InputStyle style, uint64_t seed,
                  std::span<double> values) const override;
  void reference(std::span<const core::InputValues> inputs, const core::Operand& output,
                 std::span<const int64_t> elements, std::span<double> results) const override;
  int64_t reference_cost() const override;
  bool terms_may_cancel() const override { return true; }

 private:
  std::vector<double> hidden_layer(std::span<const core::InputValues> inputs, int64_t image) const;
};

}  // namespace tilewright::kernels
