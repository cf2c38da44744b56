#include "kernel_sources/convolution/sm90/shape.hpp"

#include <algorithm>
#include <numeric>

namespace tilewright::kernels::hopper {
namespace {

// The share of the loads that do not lie wholly in the padding, for a middling tile.
double live_share(const Geometry& geometry, const BoxLoads& box_loads) {
  double share = 1;
  for (int axis = kDepth; axis < kAxes; ++axis) {
    const AxisPhase& phase = geometry.phases[axis].front();
    double taps = 0;
    for (const AxisPhase& each : geometry.phases[axis]) taps += static_cast<double>(each.taps);
    share *= taps / static_cast<double>(geometry.taps[axis] * std::ssize(geometry.phases[axis]));
    const int64_t reach = geometry.conv.axes[axis - kDepth].input + box_loads.loaded[axis] - 1;
    share *= std::min(1.0, static_cast<double>(ceil_div(reach, phase.dilation)) /
                               static_cast<double>(box_loads.loads[axis]));
  }
  return share;
}

// The axes of the output that a staged line runs along, and how it is cut.
struct Runs {
  AxisRange axes;
  int64_t longest;
  bool are_ragged = false;
};

Runs runs_of(const Geometry& geometry, const PerAxis& box, Binding binding) {
  const Convolution& conv = geometry.conv;
  const auto within = [&](AxisRange axes, int64_t part) {
    return Runs{axes, core::power_of_two_factor(part, conv.epilogue.longest_run(axes))};
  };
  if (!geometry.planar_output) return within({1, 1}, conv.output_channels);
  const Dims& shape = conv.output.shape;
  const int64_t width = box[kWidth] * geometry.fold;
  if (binding == Binding::generic && conv.output.strides[4] == 1) {
    return {{4, 4}, core::power_of_two_factor(width, 16 / size_of(conv.output.dtype)), true};
  }
  // A box of whole rows joins them up.
  if (shape[4] > 1 && width == shape[4] && geometry.phases[kHeight].front().output_step == 1) {
    return within({3, 4}, width * std::gcd(box[kHeight], shape[3]));
  }
  return within({4, 4}, std::gcd(width, shape[4]));
}

// A box of TMA's lies in one group and one folded phase.
int box_channels(const Geometry& geometry, const PerAxis& box) {
  const Convolution& conv = geometry.conv;
  if (!sm90::can_store_by_tma(conv.epilogue, 1)) return 0;
  for (int axis = 0; axis < kAxes; ++axis) {
    const int64_t step = box[axis] > 1 ? geometry.output_step(axis) : 1;
    if (step > sm90::kMostBoxStep || (box[axis] - 1) * step >= sm90::kMostBoxExtent) return 0;
  }
  if (conv.groups == 1 && geometry.fold == 1) return sm90::kWgmmaM;
  const int64_t channels = core::power_of_two_factor(conv.output_channels, sm90::kWgmmaM);
  return channels >= 16 ? static_cast<int>(channels) : 0;
}

}  // namespace

Shape Shape::from(const Config& config) {
  return {.tiling = sm90::Tiling::from(config, config["channels"], config["line"]),
          .box = {config["n"], config["d"], config["h"], config["w"]},
          .halo = static_cast<Halo>(config["halo"]),
          .fold = config["fold"]};
}

Config Shape::config() const {
  Config config{{"channels", tiling.tile_m()},
                {"n", box[kImage]},
                {"d", box[kDepth]},
                {"h", box[kHeight]},
                {"w", box[kWidth]},
                {"halo", static_cast<int>(halo)},
                {"fold", fold},
                {"line", tiling.line_bytes}};
  tiling.add_to(config);
  return config;
}

// Taps share a load if their offsets differ by whole strides.
BoxLoads::BoxLoads(const Geometry& geometry, const Shape& shape) {
  for (int axis = 0; axis < kAxes; ++axis) {
    const AxisPhase& phase = geometry.phases[axis].front();
    const int64_t taps = geometry.taps[axis];
    const bool has_halo =
        axis == kHeight ? shape.halo != Halo::none : axis == kWidth && shape.halo == Halo::both;
    loads[axis] =
        has_halo ? std::min(taps, phase.stride / std::gcd(phase.stride, phase.dilation)) : taps;
    const int64_t shift = loads[axis] * phase.dilation / phase.stride;
    loaded[axis] = shape.box[axis] + (ceil_div(taps, loads[axis]) - 1) * shift;
    const bool steps_too_far = loaded[axis] > 1 && phase.stride > sm90::kMostBoxStep;
    // A planar input comes in panels.
    const bool is_too_long =
        !geometry.input_is_planar && (loaded[axis] - 1) * phase.stride >= sm90::kMostBoxExtent;
    if (steps_too_far || is_too_long) is_within_tma_limits = false;
  }
}

sm90::Work work_of(const Geometry& geometry, const Shape& shape, const BoxLoads& box_loads,
                   Binding binding) {
  const Convolution& conv = geometry.conv;
  int64_t phases = 1;
  PerAxis boxes{};
  int64_t last_column = 0;
  for (int axis = 0; axis < kAxes; ++axis) {
    phases *= std::ssize(geometry.phases[axis]);
    boxes[axis] = ceil_div(geometry.outputs[axis], shape.box[axis]);
    last_column = last_column * box_loads.loaded[axis] + shape.box[axis] - 1;
  }
  const int64_t row_tiles = ceil_div(geometry.rows(), shape.tiling.tile_m());
  const Runs runs = runs_of(geometry, shape.box, binding);
  const bool is_scattered = geometry.planar_output && boxes[kWidth] > 1;
  return {
      .dtype = conv.dtype(),
      .m_tiles = row_tiles,
      .n_tiles = product(boxes),
      .batch = conv.groups * phases,
      .tile_period = phases,
      .is_generic = binding == Binding::generic,
      .a_period = phases == 1 ? row_tiles * conv.groups : 0,
      .a_is_constant = conv.constant_weight,
      .k_blocks = ceil_div(conv.input_channels * geometry.element_bytes, shape.tiling.line_bytes),
      .a_loads = product(geometry.taps),
      .b_loads = product(box_loads.loads),
      .live_share = live_share(geometry, box_loads),
      .a_is_k_major = !geometry.weights_are_transposed,
      .b_is_k_major = !geometry.input_is_planar,
      .b_rows = product(box_loads.loaded),
      .multiplied_n = last_column + 1,
      .tile_n = product(shape.box),
      .epilogue = conv.epilogue,
      .output_is_n_major = geometry.planar_output,
      .interleaved_rows = geometry.fold,
      .longest_run = runs.longest,
      .run_axes = runs.axes,
      .has_ragged_runs = runs.are_ragged,
      .box_channels = box_channels(geometry, shape.box),
      .scattered_bytes =
          is_scattered ? shape.box[kWidth] * geometry.fold * geometry.element_bytes : 0,
      .has_column_gaps = shape.halo == Halo::both && shape.box[kHeight] > 1,
      .rows = geometry.rows(),
      .moved_bytes = geometry.moved_bytes};
}

void define_tiles(Launch& launch, const Geometry& geometry, const Shape& shape,
                  const BoxLoads& box_loads) {
  const Convolution& conv = geometry.conv;
  PerAxis has_axis{}, input{}, output{}, filter{}, stride{}, dilation{}, tap_step{}, phases{};
  std::vector<int64_t> taps, first_input, first_tap;
  for (int axis = 0; axis < kAxes; ++axis) {
    const int tensor_axis = axis == kImage ? 0 : axis + 1;
    const AxisPhase& first = geometry.phases[axis].front();
    has_axis[axis] = geometry.has_axis(axis);
    input[axis] = conv.input.shape[tensor_axis];
    output[axis] = conv.output.shape[tensor_axis];
    filter[axis] = axis == kImage   ? 1
                   : axis == kWidth ? geometry.packed_width()
                                    : conv.weight.shape[tensor_axis];
    stride[axis] = first.stride;
    dilation[axis] = first.dilation;
    tap_step[axis] = first.tap_step;
    phases[axis] = std::ssize(geometry.phases[axis]);
    for (const AxisPhase& phase : geometry.phases[axis]) {
      taps.push_back(phase.taps);
      first_input.push_back(phase.first_input);
      first_tap.push_back(phase.first_tap);
    }
  }
  launch.extents("INPUT_EXTENT", input)
      .extents("OUTPUT_EXTENT", output)
      .constants("BOX", shape.box)
      .constants("LOADED", box_loads.loaded)
      .constants("LOADS", box_loads.loads)
      .constants("HAS_AXIS", has_axis)
      .constants("FILTER", filter)
      .constants("STRIDE", stride)
      .constants("DILATION", dilation)
      .constants("TAP_STEP", tap_step)
      .constants("PHASES", phases)
      .constants("PHASE_TAPS", taps)
      .constants("PHASE_FIRST_INPUT", first_input)
      .constants("PHASE_FIRST_TAP", first_tap)
      .constant("FOLD", geometry.fold)
      .constant("GROUPS", conv.groups)
      .constant("INPUT_CHANNELS", conv.input_channels)
      .constant("OUTPUT_CHANNELS", conv.output_channels);
}

}  // namespace tilewright::kernels::hopper
