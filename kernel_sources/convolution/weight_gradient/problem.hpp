// The gradient of a convolution with respect to its weight, and to its bias:
//
//   output[k, c, tap] = sum over n, p of
//       grad_output[n, k, p] * input[n, first channel of k's group + c,
//                                    p * stride + tap * dilation - pad]
#pragma once

#include <array>
#include <optional>

#include "core/plan/device_reference.hpp"
#include "kernel_sources/convolution/problem.hpp"

namespace tilewright::kernels {

/// A call's tensors and parameters, already checked. The lists have a number for each spatial axis.
struct WeightGradientCall {
  TensorSpec grad_output, input;  ///< both may lack the batch axis
  TensorSpec output;
  std::optional<TensorSpec> grad_bias;
  Dims stride, dilation, pad_before, pad_after;
  int64_t groups = 1;
  bool allow_tf32 = true;
};

/// Axes and channels have the names of the forward convolution.
class WeightGradient final : public core::Problem, public core::HasDeviceReference {
 public:
  static constexpr int kAxes = 3;
  static constexpr int kWidth = 2;

  explicit WeightGradient(const WeightGradientCall& call);

  /// [N, C, depth, height, width], and [Cout, Cin / groups, ...]. Axes of extent 1 have stride 0.
  /// The pixels of a pointwise problem are merged into the width, as far as the strides allow.
  core::Operand gradient, input, output;
  std::optional<core::Operand> grad_bias;

  std::array<ConvolutionAxis, kAxes> axes;
  int64_t batch, groups;
  int64_t input_channels, output_channels;  ///< of one group
  bool allow_tf32;

  DType dtype() const { return input.dtype; }
  /// One field of every axis.
  Dims along_axes(int64_t ConvolutionAxis::* field) const;
  int64_t taps() const { return along_axes(&ConvolutionAxis::filter).product(); }
  /// The rows of grad_output in the whole batch, and its pixels: the terms of each sum.
  int64_t rows() const { return batch * axes[0].output * axes[1].output; }
  int64_t terms() const { return rows() * axes[kWidth].output; }
  bool is_pointwise() const;
  bool is_depthwise() const { return input_channels == 1 && output_channels == 1; }
  bool may_use_matrix_units() const { return dtype() != DType::f32 || allow_tf32; }

  const core::Kind& kind() const override;
  double flops() const override;
  void draw_input(const core::Operand& operand, core::InputStyle style, uint64_t seed,
                  std::span<double> values) const override;
  void reference(std::span<const core::InputValues> inputs, const core::Operand& result,
                 std::span<const int64_t> elements, std::span<double> results) const override;
  int64_t reference_cost() const override { return terms() + 1; }
  bool terms_may_cancel() const override { return true; }
  double tolerance(const core::Operand& result) const override;
  core::Plan device_reference(const core::Target& target) const override;

 private:
  void merge_pixels();
};

}  // namespace tilewright::kernels
