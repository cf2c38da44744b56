#include "kernel_sources/convolution/sliding/view.hpp"

#include <algorithm>
#include <utility>

#include "kernel_sources/configs.hpp"

namespace tilewright::kernels::sliding {
namespace {

/// Whether `axis` continues where the tensor's last axis ends.
bool continues_row(const Operand& image, int axis) {
  return image.shape[axis] == 1 || image.shape[4] == 1 ||
         image.strides[axis] == image.shape[4] * image.strides[4];
}

std::string obstacle_to_any_window(const Convolution& conv) {
  if (conv.spatial_rank() > 3) return "it has more than three spatial axes";
  if (conv.input.elements() == 0 || conv.weight.elements() == 0) return "it has nothing to sum";
  return {};
}

}  // namespace

std::string obstacle_to_sliding(const Convolution& conv) {
  constexpr int64_t kFarthest = 1 << 16;
  constexpr int64_t kLargestColumnStride = 1 << 20;
  if (std::string obstacle = obstacle_to_any_window(conv); !obstacle.empty()) return obstacle;
  if (!conv.has_one_phase()) return "it is backward-input with a stride";
  if (std::max(conv.input.strides[4], conv.output.strides[4]) > kLargestColumnStride) {
    return "its columns are too far apart";
  }
  for (const SlidingAxis& axis : sliding_axes(conv)) {
    if (axis.padding < 0) return "its padding exceeds the filter's reach";
    if (std::max({axis.reach(), axis.step, axis.padding}) > kFarthest) {
      return "the filter reaches too far";
    }
  }
  return {};
}

std::string obstacle_to_warp_products(const Convolution& conv, const Target& target) {
  if (target.cuda_architecture() < 80) return "it needs CUDA on sm_80 or later";
  if (size_of(conv.dtype()) != 2) return "it needs f16 or bf16";
  return obstacle_to_any_window(conv);
}

int64_t fitting_workgroups(const Target& target, int64_t warps, int64_t registers, int64_t bytes) {
  constexpr int64_t kSchedulers = 4;
  constexpr int64_t kLaneRegisters = 512;   // of one scheduler
  constexpr int64_t kReservedBytes = 1024;  // of shared memory, for each workgroup
  const int64_t by_bytes =
      (target.dynamic_shared_bytes + kReservedBytes) / (bytes + kReservedBytes);
  return std::max<int64_t>(std::min(by_bytes, kLaneRegisters / registers * kSchedulers / warps), 1);
}

std::array<SlidingAxis, 3> sliding_axes(const Convolution& conv) {
  std::array<SlidingAxis, 3> axes;
  for (int i = 0; i < 3; ++i) {
    const AxisPhase phase = conv.phases(i).front();
    axes[i] = {conv.axes[i].input, phase.outputs,      phase.taps,
               phase.stride,       -phase.first_input, phase.dilation};
  }
  return axes;
}

bool suits_scalar_units(const Convolution& conv, const Target& target) {
  const bool has_matrix_units = conv.may_use_matrix_units() && target.matrix_shape(conv.dtype());
  const int64_t narrow = has_matrix_units ? 8 : 16;
  if (conv.groups > 1) return std::min(conv.input_channels, conv.output_channels) <= narrow;
  if (target.is_hopper() && size_of(conv.dtype()) == 2 && conv.input.strides[1] == 1 &&
      conv.taps() > 1 && conv.input_channels >= 32) {
    return false;
  }
  return conv.output_channels <= narrow / 2 || conv.input_channels * conv.taps() <= 4 * narrow;
}

Convolution with_joined_pixels(Convolution conv) {
  if (!conv.is_pointwise()) return conv;
  const std::vector<Operand*> images = conv.images();
  for (const int axis : {3, 2}) {
    const auto joins = [&](const Operand* image) { return continues_row(*image, axis); };
    if (!std::ranges::all_of(images, joins)) break;
    for (Operand* image : images) {
      if (image->shape[4] == 1) image->strides[4] = image->strides[axis];
      image->shape[4] *= std::exchange(image->shape[axis], 1);
      image->strides[axis] = 0;
    }
    conv.axes[axis - 2] = {};
    conv.axes[2].input = conv.axes[2].output = conv.input.shape[4];
  }
  return conv;
}

Convolution with_batch_as_height(Convolution conv) {
  const ConvolutionAxis& height = conv.axes[1];
  if (height.input != 1 || height.output != 1 || height.filter != 1 || height.pad_before != 0) {
    return conv;
  }
  for (Operand* image : conv.images()) {
    std::swap(image->shape[0], image->shape[3]);
    std::swap(image->strides[0], image->strides[3]);
  }
  conv.axes[1] = {.input = conv.batch, .output = conv.batch};
  conv.batch = 1;
  return conv;
}

bool compiles_quickly(const Target& target, int64_t products, int64_t accesses) {
  constexpr int64_t kProductsPerAccess = 8;
  const int64_t most = target.max_unrolled_products;
  return most == 0 || (products <= most && products + kProductsPerAccess * accesses <= 2 * most);
}

Launch weights_launch(std::string_view kernel, const Convolution& conv, Binding binding) {
  const auto [group, output, input, taps] = conv.weight_strides();
  Launch launch = convolution_launch(kernel, conv, binding);
  launch.address("WEIGHT", conv.weight)
      .constants("WEIGHT_STRIDE", std::array{group, output, input, taps[0], taps[1], taps[2]})
      .constants("FILTER", conv.along_axes(&ConvolutionAxis::filter))
      .constant("FLIPS", conv.backward)
      .constant("GROUPS", conv.groups)
      .constant("INPUT_CHANNELS", conv.input_channels)
      .constant("OUTPUT_CHANNELS", conv.output_channels);
  return launch;
}

Launch sliding_launch(std::string_view kernel, const Convolution& conv, Binding binding) {
  const SlidingAxis depth = sliding_axes(conv)[0];
  const Dims& strides = conv.input.strides;
  Launch launch = weights_launch(kernel, conv, binding);
  launch.address("INPUT", conv.input)
      .extents("INPUT_OUTER_STRIDE", std::array{strides[0], strides[1], strides[2], strides[3]})
      .constant("INPUT_PIXEL_STRIDE", strides[4])
      .extent("BATCH", conv.batch)
      .extent("INPUT_DEPTH", depth.input)
      .extent("OUTPUT_DEPTH", depth.output)
      .constant("LAYER_STEP", depth.step)
      .constant("LAYER_PADDING", depth.padding)
      .constant("LAYER_DILATION", depth.dilation);
  return launch;
}

void allow_registers(Launch& launch, const Target& target, int64_t registers, Binding binding) {
  const int64_t workgroups = launch.workgroups();
  if (binding == Binding::generic) launch.grid(16 * target.compute_units, launch.workgroup_size());
  kernels::allow_registers(launch, target, registers);
  launch.grid(workgroups, launch.workgroup_size());
}

Convolution as_bound(Convolution conv, Binding binding) {
  for (Operand* image : conv.images()) {
    if (binding == Binding::generic && image->strides[1] != 1) {
      image->alignment = size_of(image->dtype);
    }
  }
  return conv;
}

void FilterStep::define(Launch& launch, const Convolution& conv) const {
  launch.constant("STEP_CHANNELS", channels)
      .constant("LAYER_TAPS", all_layers ? conv.axes[0].filter : 1);
}

void define_epilogue(Launch& launch, const Convolution& conv, int64_t run, AxisRange axes) {
  conv.epilogue.define(launch,
                       {.run = static_cast<int>(run), .axes = axes, .bias_in_accumulator = true});
}

StripTile strip_tile(const Convolution& conv, const FilterStep& step, int rows, int columns) {
  auto [depth, height, width] = sliding_axes(conv);
  if (!step.all_rows) height.taps = 1;
  return {conv.input, conv.output, height, width, rows, columns};
}

int64_t largest_divisor(int64_t count, int64_t limit) {
  int64_t divisor = std::clamp<int64_t>(limit, 1, count);
  while (count % divisor != 0) --divisor;
  return divisor;
}

}  // namespace tilewright::kernels::sliding
