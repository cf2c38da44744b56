// The first two layers of an inverted residual: a pointwise convolution with its activation, and a
// depthwise convolution of that. The hidden tensor between them is never stored.
#pragma once

#include <tilewright/problem_line.hpp>

#include <optional>
#include <vector>

#include "kernel_sources/epilogue/epilogue.hpp"
#include "kernel_sources/windows/strips.hpp"

namespace tilewright::kernels {

/// A call's tensors, already checked.
struct ExpandedConvCall {
  TensorSpec input;          ///< [N, C, H, W]
  TensorSpec hidden_weight;  ///< [hidden, C]
  TensorSpec weight;         ///< [hidden, 1, taps, taps]
  std::optional<TensorSpec> hidden_bias;
  SlidingAxis height, width;
  core::Expression hidden_activation;  ///< of the accumulator alone
  core::Expression epilogue;
  std::vector<NamedSpec> operands;  ///< of the epilogue, broadcast to the outputs' shape
  std::vector<TensorSpec> outputs;
};

class ExpandedConv final : public core::Problem {
 public:
  /// Bounds the taps, stride and padding of an axis, since a thread holds its windows in registers.
  static constexpr int64_t kMostTaps = 7;

  explicit ExpandedConv(ExpandedConvCall call);

  core::Operand input, hidden_weight, weight;
  std::optional<core::Operand> hidden_bias;
  SlidingAxis height, width;
  core::Expression hidden_activation;
  Epilogue epilogue;

  int64_t images() const { return input.shape[0]; }
  int64_t channels() const { return input.shape[1]; }
  int64_t hidden() const { return weight.shape[0]; }
  int64_t taps() const { return height.taps * width.taps; }

  const core::Kind& kind() const override;
  double flops() const override;
  void draw_input(const core::Operand& operand, core::InputStyle style, uint64_t seed,
                  std::span<double> values) const override;
  void reference(std::span<const core::InputValues> inputs, const core::Operand& output,
                 std::span<const int64_t> elements, std::span<double> results) const override;
  int64_t reference_cost() const override { return taps() * channels(); }
  bool terms_may_cancel() const override { return true; }

 private:
  /// Before the activation.
  double hidden_sum(std::span<const core::InputValues> inputs, int64_t image, int64_t channel,
                    int64_t y, int64_t x) const;
};

}  // namespace tilewright::kernels
