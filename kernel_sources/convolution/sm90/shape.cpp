#include "kernel_sources/convolution/sm90/shape.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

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

// The axes of the output that a staged line runs along, and a length that its parts are multiples
// of. A box of whole rows joins them up.
std::pair<AxisRange, int64_t> staged_line(const Geometry& geometry, const PerAxis& box) {
  if (!geometry.planar_output) return {{1, 1}, geometry.conv.output_channels};
  const Dims& shape = geometry.conv.output.shape;
  const int64_t width = box[kWidth] * geometry.fold;
  if (shape[4] > 1 && width == shape[4] && geometry.phases[kHeight].front().output_step == 1) {
    return {{3, 4}, width * std::gcd(box[kHeight], shape[3])};
  }
  return {{4, 4}, std::gcd(width, shape[4])};
}

}  // namespace

Shape Shape::from(const Config& config) {
  const int m_warpgroups = config["channels"] / sm90::kWgmmaM;
  return {.tiling = {.m_warpgroups = m_warpgroups,
                     .n_warpgroups = config["warpgroups"] / m_warpgroups,
                     .line_bytes = config["line"],
                     .split = config["split"]},
          .box = {config["n"], config["d"], config["h"], config["w"]},
          .halo = static_cast<Halo>(config["halo"])};
}

Config Shape::config() const {
  return {{"channels", tiling.tile_m()},
          {"n", box[kImage]},
          {"d", box[kDepth]},
          {"h", box[kHeight]},
          {"w", box[kWidth]},
          {"halo", static_cast<int>(halo)},
          {"line", tiling.line_bytes},
          {"warpgroups", tiling.warpgroups()},
          {"split", tiling.split}};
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

sm90::Work work_of(const Geometry& geometry, const Shape& shape, const BoxLoads& box_loads) {
  const Convolution& conv = geometry.conv;
  const int64_t phases = std::ssize(geometry.phases[kDepth]) * std::ssize(geometry.phases[kHeight]);
  PerAxis boxes{};
  int64_t last_column = 0;
  for (int axis = 0; axis < kAxes; ++axis) {
    boxes[axis] = ceil_div(geometry.outputs[axis], shape.box[axis]);
    last_column = last_column * box_loads.loaded[axis] + shape.box[axis] - 1;
  }
  const int64_t row_tiles = ceil_div(geometry.rows(), shape.tiling.tile_m());
  const auto [run_axes, line_part] = staged_line(geometry, shape.box);
  const bool is_scattered = geometry.planar_output && boxes[kWidth] > 1;
  return {
      .dtype = conv.dtype(),
      .tiles = product(boxes) * row_tiles * conv.groups * phases,
      .tile_period = phases,
      .k_blocks = ceil_div(conv.input_channels * geometry.element_bytes, shape.tiling.line_bytes),
      .a_loads = product(geometry.taps),
      .b_loads = product(box_loads.loads),
      .live_share = live_share(geometry, box_loads),
      .b_is_k_major = !geometry.input_is_planar,
      .b_rows = product(box_loads.loaded),
      .multiplied_n = last_column + 1,
      .tile_n = product(shape.box),
      .epilogue = conv.epilogue,
      .output_is_n_major = geometry.planar_output,
      .interleaved_rows = geometry.fold,
      .longest_run = core::power_of_two_factor(line_part, conv.epilogue.longest_run(run_axes)),
      .run_axes = run_axes,
      .scattered_bytes =
          is_scattered ? shape.box[kWidth] * geometry.fold * geometry.element_bytes : 0,
      .has_column_gaps = shape.halo == Halo::both && shape.box[kHeight] > 1};
}

}  // namespace tilewright::kernels::hopper
