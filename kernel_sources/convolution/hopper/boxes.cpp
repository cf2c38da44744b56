// Convolution on Hopper's wgmma and copy engine.
#include <fmt/format.h>

#include <algorithm>

#include "kernel_sources/convolution/hopper/operands.hpp"
#include "kernel_sources/convolution/hopper/search.hpp"

namespace tilewright::kernels {
namespace {

using namespace hopper;

TwTensorMap tensor_map(const Source& source, int element_bytes, const Dims& box,
                       const Dims& steps) {
  TwTensorMap map{.element_bytes = static_cast<uint32_t>(element_bytes),
                  .rank = static_cast<uint32_t>(box.size()),
                  .swizzle_bytes = static_cast<uint32_t>(box[0] * element_bytes)};
  uint64_t inner_bytes = element_bytes;
  for (int axis = 0; axis < box.size(); ++axis) {
    map.extents[axis] = source.shape[axis];
    // An axis of extent 1 needs a valid stride too.
    map.byte_strides[axis] =
        source.shape[axis] > 1 ? source.strides[axis] * element_bytes : round_up(inner_bytes, 16);
    inner_bytes = map.byte_strides[axis] * map.extents[axis];
    map.steps[axis] = box[axis] > 1 ? steps[axis] : 1;
    map.box[axis] = (box[axis] - 1) * map.steps[axis] + 1;
  }
  return map;
}

void define_sources(Launch& launch, const Geometry& geometry, const Shape& shape,
                    const Layout& layout, const Sources& sources) {
  const int bytes = geometry.element_bytes;
  const int64_t channels = shape.line_bytes / bytes;
  Dims box = {channels};
  Dims steps = {1};
  for (int axis = kWidth; axis >= kImage; --axis) {
    box.push_back(layout.loaded[axis]);
    steps.push_back(geometry.phases[axis].front().stride);
  }
  if (geometry.input_is_planar) box = {kPanelPixels, channels, 1};
  launch.constant("PLANAR_INPUT", geometry.input_is_planar)
      .tensor_map("INPUT_MAP", sources.input.place, tensor_map(sources.input, bytes, box, steps))
      .tensor_map("WEIGHT_MAP", sources.weights.place,
                  tensor_map(sources.weights, bytes, {channels, 1, layout.tile_rows}, {1, 1, 1}));
}

void define_axes(Launch& launch, const Geometry& geometry) {
  const Convolution& conv = geometry.conv;
  PerAxis input{}, output{}, filter{}, stride{}, dilation{}, tap_step{}, phases{}, first_phase{};
  std::vector<int64_t> taps, first_input, first_tap;
  for (int axis = 0; axis < kAxes; ++axis) {
    const int tensor_axis = axis == kImage ? 0 : axis + 1;
    const AxisPhase& first = geometry.phases[axis].front();
    input[axis] = conv.input.shape[tensor_axis];
    output[axis] = conv.output.shape[tensor_axis];
    filter[axis] = axis == kDepth || axis == kHeight ? conv.weight.shape[tensor_axis] : first.taps;
    stride[axis] = first.stride;
    dilation[axis] = first.dilation;
    tap_step[axis] = first.tap_step;
    phases[axis] = std::ssize(geometry.phases[axis]);
    first_phase[axis] = std::ssize(taps);
    for (const AxisPhase& phase : geometry.phases[axis]) {
      taps.push_back(phase.taps);
      first_input.push_back(phase.first_input);
      first_tap.push_back(phase.first_tap);
    }
  }
  launch.constants("INPUT_EXTENT", input)
      .constants("OUTPUT_EXTENT", output)
      .constants("FILTER", filter)
      .constants("STRIDE", stride)
      .constants("DILATION", dilation)
      .constants("TAP_STEP", tap_step)
      .constants("PHASES", phases)
      .constants("FIRST_PHASE", first_phase)
      .constants("PHASE_TAPS", taps)
      .constants("PHASE_FIRST_INPUT", first_input)
      .constants("PHASE_FIRST_TAP", first_tap)
      .constant("FOLD", geometry.fold)
      .constant("GROUPS", conv.groups)
      .constant("INPUT_CHANNELS", conv.input_channels)
      .constant("OUTPUT_CHANNELS", conv.output_channels)
      .constant("PLANAR_OUTPUT", geometry.planar_output);
}

void define_layout(Launch& launch, const Shape& shape, const Layout& layout) {
  launch.grid(layout.workgroups, 128 * (shape.row_warpgroups * shape.column_warpgroups + 1))
      .resident_workgroups(1)
      .cluster(shape.split)
      .dynamic_shared(static_cast<int>(layout.shared_bytes()))
      .constant("ROW_WARPGROUPS", shape.row_warpgroups)
      .constant("COLUMN_WARPGROUPS", shape.column_warpgroups)
      .constant("LINE_BYTES", shape.line_bytes)
      .constants("BOX", shape.box)
      .constants("LOADED", layout.loaded)
      .constants("LOADS", layout.loads)
      .constants("SHIFT", layout.shift)
      .constants("TILES", layout.tiles)
      .constant("COLUMNS", layout.columns)
      .constant("ROW_TILES", layout.row_tiles)
      .constant("CHANNEL_BLOCKS", layout.channel_blocks)
      .constant("TILE_COUNT", layout.tile_count)
      .constant("WORKGROUPS", layout.workgroups)
      .constant("PERSISTENT", layout.persistent)
      .constant("STAGE_SUMS", layout.stage_sums)
      .constant("VECTOR", layout.vector)
      .constant("STAGING_PITCH", layout.staging_pitch)
      .constant("STAGING_OFFSET", layout.staging_offset())
      .constant("INPUT_STAGE_BYTES", layout.input_stage_bytes)
      .constant("INPUT_STAGES", layout.input_stages)
      .constant("WEIGHT_STAGES", layout.weight_stages);
}

void define_instruction(Launch& launch, const Geometry& geometry, int64_t columns) {
  const int64_t count = columns / 2;
  std::string registers, operands;
  for (int64_t i = 0; i < count; ++i) {
    registers += fmt::format("{}%{}", i > 0 ? "," : "", i);
    operands += fmt::format("{}\"+f\"(accumulators[{}])", i > 0 ? "," : "", i);
  }
  const bool tf32 = geometry.conv.dtype() == DType::f32;
  const std::string transposes = tf32 ? "" : fmt::format(", 0, {:d}", geometry.input_is_planar);
  launch.define("WGMMA_ACCUMULATORS", operands)
      .define("WGMMA_INSTRUCTION", fmt::format("\"wgmma.mma_async.sync.aligned.m64n{0}k{1}.f32.{2}."
                                               "{2} {{{3}}}, %{4}, %{5}, 1, 1, 1{6};\"",
                                               columns, 32 / geometry.element_bytes,
                                               tf32 ? "tf32" : name_of(geometry.conv.dtype()),
                                               registers, count, count + 1, transposes));
}

class HopperBoxes final : public ConvolutionVariant {
  std::string_view name() const override { return "hopper_boxes"; }

  Fit fit(const Convolution& conv, const Target& target) const override {
    if (!target.is_hopper()) return Fit::refused("it needs Hopper's wgmma");
    if (!conv.may_use_matrix_units()) return Fit::refused("allow_tf32 is false");
    if (conv.spatial_rank() > 3) return Fit::refused("it takes at most three spatial axes");
    if (conv.input.elements() == 0) return Fit::refused("the input is empty");
    const int64_t channel_bytes = conv.input_channels * size_of(conv.dtype());
    if (channel_bytes < 16) return Fit::refused("too few input channels for the matrix units");
    if (conv.groups > 1 && channel_bytes % 32 != 0) {
      return Fit::refused("a group's channels are not a multiple of 32 bytes");
    }
    const auto is_far = [&](const ConvolutionAxis& axis) {
      return std::max({axis.pad_before, axis.pad_after, axis.dilation, axis.filter}) > (1 << 12) ||
             axis.stride > 16 || (conv.backward && axis.stride > axis.output);
    };
    if (std::ranges::any_of(conv.axes, is_far))
      return Fit::refused("a stride, pad or filter is too large");
    if (std::max({conv.input_pixels(), conv.output_pixels(), conv.batch, conv.input.shape[1],
                  conv.output.shape[1]}) > (1 << 26)) {
      return Fit::refused("an extent is beyond the copy engine's coordinates");
    }
    return Fit::good_if(channel_bytes >= 32 && conv.output_channels >= 16);
  }

  std::vector<Config> configs(const Convolution& conv, const Target& target) const override {
    std::vector<Config> result;
    for (const Shape& shape : promising_shapes(Geometry(conv), target))
      result.push_back(shape.config());
    return result;
  }

  Plan plan(const Convolution& conv, const Target& target, const Config& config,
            Binding binding) const override {
    const Geometry geometry(conv);
    const Shape shape = Shape::from(config);
    const Layout layout(geometry, target, shape);
    Plan plan;
    Launch launch = convolution_launch("convolution/hopper/boxes.cu", conv, binding);
    define_sources(launch, geometry, shape, layout, prepare_sources(geometry, plan));
    define_axes(launch, geometry);
    define_layout(launch, shape, layout);
    define_instruction(launch, geometry, layout.columns);
    define_epilogue(launch, geometry.conv);
    plan.launches.push_back(std::move(launch));
    return plan;
  }

  KernelTiling tiling(const Convolution& conv, const Target& target,
                      const Config& config) const override {
    const Geometry geometry(conv);
    const Shape shape = Shape::from(config);
    const Layout layout(geometry, target, shape);
    const int64_t channel_step = shape.line_bytes / geometry.element_bytes;
    return {.channel_step = channel_step,
            .pixels = product(shape.box) * geometry.fold,
            .input_channels = std::min(conv.input_channels,
                                       ceil_div(layout.channel_blocks, shape.split) * channel_step),
            .output_channels = ceil_div(layout.tile_rows, geometry.fold),
            .rows = shape.box[kHeight],
            .depth = shape.box[kDepth],
            .batch = shape.box[kImage],
            .base_m = layout.columns,
            .base_n = 64,
            .base_k = 32 / geometry.element_bytes,
            .steps_m = shape.column_warpgroups,
            .steps_n = shape.row_warpgroups,
            .input_steps_k = shape.line_bytes / 32,
            .weight_steps_k = shape.line_bytes / 32,
            .input_shared_buffers = layout.input_stages,
            .weight_shared_buffers = layout.weight_stages};
  }
};

}  // namespace

const Variant* hopper_boxes_convolution() {
  static const auto* variant = new HopperBoxes;
  return variant;
}

}  // namespace tilewright::kernels
