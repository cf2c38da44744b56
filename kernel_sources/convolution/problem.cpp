#include "kernel_sources/convolution/problem.hpp"

#include <algorithm>
#include <numeric>

#include "core/base/math.hpp"

namespace tilewright::kernels {
namespace {

constexpr int kLeastSpatialRank = 3;

// Tap t reaches output o from input (o + pad - t * dilation) / stride, where that is whole. The
// taps are taken last first, so that the input's step is positive.
AxisPhase backward_phase(const ConvolutionAxis& axis, int64_t remainder) {
  const int64_t common = std::gcd(axis.stride, axis.dilation);
  const int64_t tap_period = axis.stride / common;
  AxisPhase phase{.outputs = core::ceil_div(axis.output - remainder, axis.stride),
                  .first_output = remainder,
                  .output_step = axis.stride,
                  .taps = 0,
                  .first_tap = 0,
                  .tap_step = -tap_period,
                  .first_input = 0,
                  .stride = 1,
                  .dilation = axis.dilation / common};
  for (int64_t tap = axis.filter - 1; tap >= std::max<int64_t>(0, axis.filter - tap_period);
       --tap) {
    const int64_t position = remainder + axis.pad_before - tap * axis.dilation;
    if (position % axis.stride != 0) continue;
    phase.taps = tap / tap_period + 1;
    phase.first_tap = tap;
    phase.first_input = position / axis.stride;
  }
  return phase;
}

}  // namespace

TensorSpec with_all_axes(const TensorSpec& spec, int spatial_rank) {
  TensorSpec result{.dtype = spec.dtype, .alignment = spec.alignment};
  const auto append = [&](int64_t extent, int64_t stride) {
    result.shape.push_back(extent);
    result.strides.push_back(extent == 1 ? 0 : stride);
  };
  const int first_spatial = spec.rank() - spatial_rank;
  if (first_spatial == 1) append(1, 0);
  for (int axis = 0; axis < spec.rank(); ++axis) {
    if (axis == first_spatial) {
      for (int added = spatial_rank; added < kLeastSpatialRank; ++added) append(1, 0);
    }
    append(spec.shape[axis], spec.strides[axis]);
  }
  return result;
}

Convolution::Convolution(const ConvolutionCall& call)
    : groups(call.groups),
      backward(call.backward),
      allow_tf32(call.allow_tf32),
      constant_weight(call.constant_weight) {
  const int rank = call.stride.size();
  input = add_input(backward ? "grad_output" : "input", with_all_axes(call.input, rank));
  weight = add_input("weight", with_all_axes(call.weight, rank));
  epilogue.expression = call.epilogue;
  if (call.bias) epilogue.channel_operands.push_back(add_input("bias", *call.bias));
  if (call.residual) {
    epilogue.full_operands.push_back(add_input("residual", with_all_axes(*call.residual, rank)));
  }
  for (const auto& [name, spec] : call.operands) {
    epilogue.add_operand(add_input(name, with_all_axes(spec, rank)), /*channel_axis=*/1);
  }
  output = add_output("output", with_all_axes(call.output, rank));
  epilogue.outputs = {output};
  if (call.second_output) {
    epilogue.outputs.push_back(add_output("output2", with_all_axes(*call.second_output, rank)));
  }

  batch = output.shape[0];
  input_channels = input.shape[1] / groups;
  output_channels = output.shape[1] / groups;
  axes.resize(std::max(0, kLeastSpatialRank - rank));
  for (int given = 0; given < rank; ++given) {
    const int axis = 2 + spatial_rank();
    axes.push_back({input.shape[axis], output.shape[axis], weight.shape[axis], call.stride[given],
                    call.dilation[given], call.pad_before[given], call.pad_after[given]});
  }
}

std::vector<core::Operand*> Convolution::images() {
  std::vector<core::Operand*> images = epilogue.tensors();
  images.insert(images.end(), {&input, &output});
  return images;
}

Dims Convolution::along_axes(int64_t ConvolutionAxis::* field) const {
  Dims values;
  for (const ConvolutionAxis& axis : axes) values.push_back(axis.*field);
  return values;
}

WeightStrides Convolution::weight_strides() const {
  return {.group = weight.strides[0] * (weight.shape[0] / groups),
          .output_channel = weight.strides[backward ? 1 : 0],
          .input_channel = weight.strides[backward ? 0 : 1],
          .taps = weight.strides.from(2)};
}

std::vector<AxisPhase> Convolution::phases(int index) const {
  const ConvolutionAxis& axis = axes[index];
  if (!backward) {
    return {{axis.output, 0, 1, axis.filter, 0, 1, -axis.pad_before, axis.stride, axis.dilation}};
  }
  std::vector<AxisPhase> result;
  for (int64_t remainder = 0; remainder < std::min(axis.stride, axis.output); ++remainder) {
    result.push_back(backward_phase(axis, remainder));
  }
  return result;
}

bool Convolution::has_one_phase() const {
  return !backward || std::ranges::all_of(axes, [](const auto& axis) { return axis.stride == 1; });
}

bool Convolution::is_pointwise() const {
  return std::ranges::all_of(axes, &ConvolutionAxis::is_pointwise);
}

double Convolution::flops() const {
  const auto pixels = static_cast<double>(backward ? input_pixels() : output_pixels());
  return 2.0 * pixels * static_cast<double>(batch) * static_cast<double>(weight.elements());
}

}  // namespace tilewright::kernels
