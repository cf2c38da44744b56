// The variant for Hopper: boxes.cu, after a repack of each tensor that TMA cannot read as it lies.
#include <algorithm>
#include <utility>

#include "kernel_sources/convolution/sm90/channels_last.hpp"
#include "kernel_sources/convolution/weight_gradient/sm90/tiling.hpp"
#include "kernel_sources/convolution/weight_gradient/variants.hpp"
#include "kernel_sources/gemm/sm90/tma.hpp"

namespace tilewright::kernels::weight_gradient {
namespace hopper {
namespace {

namespace sm90 = gemm::sm90;

constexpr int kRepackThreads = 256;

/// Where the low parts of a repacked f32 tensor start.
int64_t padded_channels(const TensorSpec& tensor) { return round_up(tensor.shape[1], 8); }

/// With its axes as [channels, width, height, depth, batch]. It is repacked first if need be.
sm90::TmaTensor readable(Plan& plan, const Operand& tensor, Binding binding,
                         bool has_wide_indices) {
  sm90::TmaTensor given = sm90::TmaTensor::of(tensor, {1, 4, 3, 2, 0});
  if (tensor.dtype != DType::f32 && sm90::is_tma_readable(tensor, 1)) return given;

  given.shape[0] = padded_channels(tensor) * size_of(tensor.dtype) / 2;
  const Place packed = plan.add_scratch(2 * given.shape.product());
  Launch launch(kernel_text("convolution/weight_gradient/sm90/repack.kernel"), binding,
                has_wide_indices || given.shape.product() > kMostCoordinate);
  const int64_t threads = kernels::hopper::define_channels_last(
      launch, binding, tensor, {packed, padded_channels(tensor), /*own_channels=*/8});
  launch.grid(ceil_div(threads, kRepackThreads), kRepackThreads).constant("DTYPE", tensor.dtype);
  plan.launches.push_back(std::move(launch));
  return sm90::TmaTensor::dense(packed, given.shape);
}

int64_t input_low(const Layer& layer) {
  return layer.folded ? layer.folded->in_row * layer.folded->pitch
                      : padded_channels(layer.problem.input);
}

/// The same for an input that is folded.
sm90::TmaTensor folded(Plan& plan, const Layer& layer, Binding binding, bool has_wide_indices) {
  const Operand& input = layer.problem.input;
  const ConvolutionAxis& width = layer.problem.axes.back();
  const Cells& cells = layer.folded.value();
  const int64_t parts = size_of(input.dtype) / 2;
  const Dims shape = {cells.pitch, parts * cells.in_row, input.shape[3], input.shape[2],
                      input.shape[0]};
  const Place packed = plan.add_scratch(2 * shape.product());
  Launch launch(kernel_text("convolution/weight_gradient/sm90/fold.kernel"), binding,
                has_wide_indices || shape.product() > kMostCoordinate);
  launch.grid(ceil_div(shape.product() / parts / 8, kRepackThreads), kRepackThreads)
      .constant("DTYPE", input.dtype)
      .address("SOURCE", input)
      .address("PACKED", packed)
      .extents("SHAPE", input.shape)
      .extents("STRIDE", input.strides)
      .constant("CHANNELS", input.shape[1])
      .constant("PITCH", cells.pitch)
      .constant("CELL_PIXELS", cells.pixels)
      .extent("CELLS", cells.in_row)
      .extent("STEP", width.stride)
      .extent("PAD", width.pad_before);
  plan.launches.push_back(std::move(launch));

  sm90::TmaTensor lines = sm90::TmaTensor::dense(packed, shape);
  lines.shape[0] = (parts - 1) * input_low(layer) + layer.block_c();
  lines.shape[1] = width.output;
  return lines;
}

TwTensorMap planar_map(const Operand& gradient, const PerAxis& box) {
  return sm90::TmaTensor::of(gradient, {4, 1, 3, 2, 0})
      .map(gradient.dtype, {box[0], sm90::kPanelRows, box[1], box[2], box[3]}, {1, 1, 1, 1, 1});
}

TwTensorMap map_of(const sm90::TmaTensor& tensor, const Tiling& tiling, int64_t channels,
                   const PerAxis& box, const PerAxis& steps) {
  sm90::TmaTensor ordered{tensor.place, {tensor.shape[0]}, {1}};
  Dims whole_box = {channels}, all_steps = {1};
  for (const int64_t axis : tiling.order()) {
    ordered.shape.push_back(tensor.shape[1 + static_cast<int>(axis)]);
    ordered.strides.push_back(tensor.strides[1 + static_cast<int>(axis)]);
    whole_box.push_back(box[axis]);
    all_steps.push_back(steps[axis]);
  }
  return ordered.map(DType::bf16, whole_box, all_steps);
}

void define_tiling(Launch& launch, const Layer& layer, const Tiling& tiling) {
  const auto along_axes = [&](int64_t ConvolutionAxis::* field) {
    PerAxis values;
    std::ranges::transform(layer.axes, values.begin(), field);
    return values;
  };
  launch.constant("BATCH_INNERMOST", tiling.batch_innermost)
      .constant("IS_PLANAR", layer.is_planar)
      .constants("BOX", tiling.box)
      .extents("BOXES", tiling.boxes)
      .extents("STRIDE", along_axes(&ConvolutionAxis::stride))
      .extents("DILATION", along_axes(&ConvolutionAxis::dilation))
      .extents("PAD", along_axes(&ConvolutionAxis::pad_before))
      .extents("TAPS_ALONG", along_axes(&ConvolutionAxis::filter))
      .constants("TILE_TAPS", tiling.tile_taps)
      .constants("WARPGROUP_TAPS", tiling.warpgroup_taps)
      .constants("PANEL_TAPS", tiling.panel_taps)
      .constants("PIXEL_LINES", tiling.pixel_lines)
      .constants("TAP_LINES", tiling.tap_lines)
      .constant("K_WARPGROUPS", tiling.k_warpgroups)
      .constant("TAP_WARPGROUPS", tiling.tap_warpgroups)
      .constant("LINE_CHANNELS", tiling.line_channels)
      .constant("CHANNEL_PANELS", tiling.channel_panels())
      .constant("INPUT_LINES", tiling.input_lines)
      .constant("STAGE_COUNT", tiling.stages)
      .extent("BLOCK_GROUPS", layer.block_groups)
      .extent("BLOCK_C", layer.block_c())
      .constant("IS_FOLDED", layer.folded.has_value())
      .constant("PASSES", layer.passes())
      .extent("GRADIENT_LOW", padded_channels(layer.problem.gradient))
      .extent("INPUT_LOW", input_low(layer));
  if (layer.folded) {
    launch.constant("PITCH", layer.folded->pitch).constant("CELL_PIXELS", layer.folded->pixels);
  }
  define_stages(
      launch, tiling.tiles * tiling.splits, tiling.warpgroups(), tiling.stages * tiling.stage_bytes,
      layer.passes() > 1 ? DType::bf16 : layer.problem.dtype(), layer.is_planar, tiling.wgmma_n());
}

class Boxes final : public WeightVariant {
  std::string_view name() const override { return "hopper_boxes"; }
  bool has_generic_form() const override { return true; }

  Fit fit(const WeightGradient& problem, const Target& target) const override {
    if (!target.is_hopper()) return Fit::refused("it needs Hopper's wgmma");
    if (!problem.may_use_matrix_units()) return Fit::refused("allow_tf32 is false");
    if (problem.terms() == 0) return Fit::refused("the batch is empty");
    if (is_beyond_tma(problem)) return Fit::refused("a position is beyond TMA's coordinates");
    if (problem.is_depthwise() && problem.groups > 1 && problem.taps() > 64) {
      return Fit::refused("a depthwise layer's large filter leaves wgmma nearly idle");
    }
    return Fit::good_if(Layer(problem).block_c() >= 8);
  }

  std::vector<Config> configs(const WeightGradient& problem, const Target& target) const override {
    return search(Layer(problem), target);
  }

  bool can_reuse(const WeightGradient& problem, const Target& target,
                 const Config& config) const override {
    return Tiling(Layer(problem), target, Choice::from(config)).fits;
  }

  Plan plan_weight(const WeightGradient& problem, const Target& target, const Config& config,
                   Binding binding) const override {
    const Layer layer(problem);
    const Tiling tiling(layer, target, Choice::from(config));
    const bool is_wide = core::needs_wide_indices(problem);
    Plan plan;
    Launch launch = start_launch("sm90/boxes.cu", problem, binding);
    if (layer.is_planar) {
      launch.tensor_map("GRADIENT_MAP", problem.gradient, planar_map(problem.gradient, tiling.box));
    } else {
      const sm90::TmaTensor gradient = readable(plan, problem.gradient, binding, is_wide);
      launch.tensor_map("GRADIENT_MAP", gradient.place,
                        map_of(gradient, tiling, sm90::kPanelRows, tiling.box, {1, 1, 1, 1}));
    }
    const sm90::TmaTensor input = layer.folded ? folded(plan, layer, binding, is_wide)
                                               : readable(plan, problem.input, binding, is_wide);
    launch.tensor_map(
        "INPUT_MAP", input.place,
        map_of(input, tiling, tiling.line_channels, tiling.input_box, tiling.input_steps));
    define_tiling(launch, layer, tiling);
    add_split_launches(plan, std::move(launch), problem, target, tiling.splits, binding);
    return plan;
  }
};

}  // namespace
}  // namespace hopper

const Variant* hopper_variant() { return new hopper::Boxes; }

}  // namespace tilewright::kernels::weight_gradient
