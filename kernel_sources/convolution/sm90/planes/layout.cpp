#include "kernel_sources/convolution/sm90/planes/layout.hpp"

#include <algorithm>
#include <array>

namespace tilewright::kernels::hopper {
namespace {

/// What a lane reads of the weights at once, and TMA's element.
constexpr DType kUnit = DType::i64;
constexpr int64_t kUnitElements = 4;

// Half a warp reads at once: from four rows, four units that are `taps` apart. The banks hold
// sixteen.
int bank_conflicts(int64_t row_units, int64_t taps) {
  std::array<int, 16> readers{};
  for (int lane = 0; lane < 16; ++lane) ++readers[(lane / 4 * row_units + lane % 4 * taps) % 16];
  return std::ranges::max(readers);
}

// A stage's rows are padded by loading a little more than they need.
int64_t row_units(int64_t steps, int64_t taps) {
  const int64_t least = steps * taps * kStepChannels / kUnitElements;
  return std::ranges::min({least, least + 2, least + 4}, {},
                          [&](int64_t units) { return bank_conflicts(units, taps); });
}

// Where the box's rows start at whole fragments of the wgmma's columns, each accumulator's place in
// the tile is a constant. Else they at least start at whole pairs.
BoxLoads padded_loads(const Geometry& geometry, const Shape& shape) {
  BoxLoads loads(geometry, shape);
  int64_t& width = loads.loaded[kWidth];
  if (shape.box[kHeight] > 1) width = round_up(width, round_up(width, 8) * 7 <= width * 8 ? 8 : 2);
  return loads;
}

// Runs start at the same place in every box.
int64_t run_of(const Geometry& geometry, const PerAxis& box) {
  const int64_t run = widest_access(geometry.conv.input, {4, 4});
  if (box[kWidth] >= geometry.outputs[kWidth]) return run;
  return core::power_of_two_factor(box[kWidth] * geometry.conv.axes.back().stride, run);
}

}  // namespace

PlanesShape PlanesShape::from(const Config& config) {
  return {{.tiling = sm90::Tiling::from(config, config["channels"], config["line"]),
           .box = {1, 1, config["h"], config["w"]},
           .halo = Halo::both},
          config["steps"]};
}

Config PlanesShape::config() const {
  Config config{{"channels", shape.tiling.tile_m()},
                {"h", shape.box[kHeight]},
                {"w", shape.box[kWidth]},
                {"steps", steps},
                {"line", shape.tiling.line_bytes}};
  shape.tiling.add_to(config);
  return config;
}

// Blocks are an odd number of lines apart, so that a pixel's packs lie in different banks.
PlanesLayout::PlanesLayout(const Geometry& geometry, const Target& target,
                           const PlanesShape& planes)
    : geometry(geometry),
      shape(planes.shape),
      steps(planes.steps),
      box_loads(padded_loads(geometry, shape)),
      split_channels(round_up(ceil_div(geometry.conv.input_channels, shape.tiling.split),
                              steps * kStepChannels)),
      block_lines((product(box_loads.loads) * product(box_loads.loaded)) | 1),
      input_run(run_of(geometry, shape.box)),
      gemm(target, shape.tiling, work()) {}

// To the GEMM, a workgroup's patch is its one load of B.
sm90::Work PlanesLayout::work() const {
  sm90::Work work = work_of(geometry, shape, box_loads);
  work.a_is_constant = false;
  work.k_blocks = shape.tiling.split;
  work.a_loads = split_channels / kStepChannels / steps;
  work.b_loads = 1;
  work.a_is_k_major = work.b_is_k_major = true;
  work.a_row_bytes = row_units(steps, geometry.conv.taps()) * size_of(kUnit);
  work.b_rows = block_lines * (split_channels * geometry.element_bytes / shape.tiling.line_bytes);
  return work;
}

bool PlanesLayout::fits() const {
  const int64_t wgmmas = steps * geometry.conv.taps();
  return gemm.fits && wgmmas >= 2 && wgmmas <= kMostStageWgmmas &&
         split_channels * geometry.element_bytes % shape.tiling.line_bytes == 0 &&
         (shape.tiling.split - 1) * split_channels < geometry.conv.input_channels;
}

void PlanesLayout::define(Launch& launch) const {
  const Convolution& conv = geometry.conv;
  const int64_t units = conv.input_channels * conv.taps() / kUnitElements;
  TwTensorMap weights =
      sm90::TmaTensor::dense(conv.weight, {units, conv.output_channels, conv.groups})
          .map(kUnit, {gemm.work.a_row_bytes / size_of(kUnit), shape.tiling.tile_m(), 1},
               {1, 1, 1});
  weights.swizzle_bytes = 0;
  launch.tensor_map("A_MAP", conv.weight, weights)
      .constant("STAGE_STEPS", steps)
      .constant("A_ROW_BYTES", gemm.work.a_row_bytes)
      .constant("SPLIT_CHANNELS", split_channels)
      .constant("BLOCK_LINES", block_lines)
      .constant("INPUT_RUN", input_run)
      .address("INPUT", conv.input)
      .extents("INPUT_STRIDE", conv.input.strides);
  define_tiles(launch, geometry, shape, box_loads);
  gemm.define_without_main_loop(launch);
}

}  // namespace tilewright::kernels::hopper
