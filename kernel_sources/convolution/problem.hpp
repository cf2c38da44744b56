// Convolution, forward and backward-input.
#pragma once

#include <tilewright/problem_line.hpp>

#include <algorithm>
#include <optional>
#include <vector>

#include "core/plan/problem.hpp"
#include "kernel_sources/epilogue/epilogue.hpp"

namespace tilewright::kernels {

/// A call's tensors and parameters, already checked. The lists have a number for each spatial axis,
/// and describe the forward convolution also when `backward` is set.
struct ConvolutionCall {
  TensorSpec input;  ///< grad_output for backward-input; it and the output may lack the batch axis
  TensorSpec weight;
  std::optional<TensorSpec> bias;
  std::optional<TensorSpec> residual;
  std::vector<NamedSpec> operands;  ///< the epilogue's others, broadcast to the output's shape
  TensorSpec output;
  std::optional<TensorSpec> second_output;
  Dims stride, dilation, pad_before, pad_after;
  int64_t groups = 1;
  bool backward = false;
  bool allow_tf32 = true;
  /// Reads `bias` and `residual` too, by those names.
  core::Expression epilogue = core::Expression::operand(Epilogue::kAccumulator);
  bool constant_weight = false;
};

/// Adds the batch axis if there is none, and leading spatial axes up to three. Axes of extent 1 get
/// stride 0.
TensorSpec with_all_axes(const TensorSpec& spec, int spatial_rank);

/// One spatial axis. `input` and `output` are the extents that the kernel reads and writes.
struct ConvolutionAxis {
  bool is_pointwise() const {
    return filter == 1 && stride == 1 && pad_before == 0 && input == output;
  }
  /// Whether positions along it need 64 bits, however small the tensors are.
  bool reaches_far() const {
    return std::max({pad_before, pad_after, stride, dilation}) >= 1 << 24;
  }

  int64_t input = 1, output = 1, filter = 1;
  int64_t stride = 1, dilation = 1, pad_before = 0, pad_after = 0;
};

/// A plain forward convolution along one axis: for q < outputs and t < taps,
///   output[first_output + q * output_step] +=
///       input[first_input + q * stride + t * dilation] * filter[first_tap + t * tap_step]
/// A forward axis has one phase. A backward axis has one for each remainder of its stride, so that
/// no zeros are multiplied; a phase may have no taps, and its outputs are still written.
struct AxisPhase {
  int64_t outputs, first_output, output_step;
  int64_t taps, first_tap, tap_step;
  int64_t first_input, stride, dilation;
};

/// Element strides of the weight, by the roles that its axes have in this direction.
struct WeightStrides {
  int64_t group, output_channel, input_channel;
  Dims taps;
};

/// Backward-input is named from the kernel's side too: `input` is grad_output, and so on.
class Convolution final : public core::Problem {
 public:
  explicit Convolution(const ConvolutionCall& call);

  /// Tensors are [N, C, spatial...], with leading spatial axes of extent 1 added up to three.
  core::Operand input, weight;
  core::Operand output;  ///< the epilogue's first
  Epilogue epilogue;

  std::vector<ConvolutionAxis> axes;  ///< at least depth, height and width
  int64_t batch, groups;
  int64_t input_channels, output_channels;  ///< of one group
  bool backward;
  bool allow_tf32;
  bool constant_weight;

  DType dtype() const { return input.dtype; }
  int spatial_rank() const { return static_cast<int>(axes.size()); }
  /// All tensors that have pixels, for a variant that reshapes them alike.
  std::vector<core::Operand*> images();
  /// One field of every axis.
  Dims along_axes(int64_t ConvolutionAxis::* field) const;
  int64_t taps() const { return along_axes(&ConvolutionAxis::filter).product(); }
  int64_t input_pixels() const { return along_axes(&ConvolutionAxis::input).product(); }
  /// Of one image.
  int64_t output_pixels() const { return along_axes(&ConvolutionAxis::output).product(); }
  WeightStrides weight_strides() const;
  /// Only those that have outputs.
  std::vector<AxisPhase> phases(int axis) const;
  /// Forward, or backward with no stride.
  bool has_one_phase() const;
  /// Each output pixel is the input pixel at its own place, times a matrix.
  bool is_pointwise() const;
  bool may_use_matrix_units() const { return dtype() != DType::f32 || allow_tf32; }

  const core::Kind& kind() const override;
  double flops() const override;
  void draw_input(const core::Operand& operand, core::InputStyle style, uint64_t seed,
                  std::span<double> values) const override;
  void reference(std::span<const core::InputValues> inputs, const core::Operand& result,
                 std::span<const int64_t> elements, std::span<double> results) const override;
  int64_t reference_cost() const override { return input_channels * taps() + 1; }
  bool terms_may_cancel() const override { return true; }
  double tolerance(const core::Operand& result) const override;
};

}  // namespace tilewright::kernels
