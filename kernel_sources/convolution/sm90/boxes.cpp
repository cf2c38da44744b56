// The variant that runs a convolution on Hopper's GEMM, with a box of pixels for each tile.
#include <algorithm>
#include <utility>

#include "core/plan/cost_model.hpp"
#include "kernel_sources/convolution/sm90/operands.hpp"
#include "kernel_sources/convolution/sm90/search.hpp"
#include "kernel_sources/gemm/constant_weights.hpp"
#include "kernel_sources/gemm/sm90/cost.hpp"

namespace tilewright::kernels {
namespace {

using namespace hopper;

void define_loads(Launch& launch, const Geometry& geometry, const Shape& shape,
                  const BoxLoads& box_loads, const Sources& sources) {
  const DType dtype = geometry.conv.dtype();
  const int64_t channels = shape.tiling.line_bytes / geometry.element_bytes;
  Dims box = {channels};
  Dims steps = {1};
  for (int axis = kWidth; axis >= kImage; --axis) {
    box.push_back(box_loads.loaded[axis]);
    steps.push_back(geometry.phases[axis].front().stride);
  }
  if (geometry.input_is_planar) box = {sm90::kPanelRows, channels, 1};
  const Dims weight_box = geometry.weights_are_transposed
                              ? Dims{sm90::kPanelRows, 1, channels}
                              : Dims{channels, 1, shape.tiling.tile_m()};
  launch.tensor_map("B_MAP", sources.input.place, sources.input.map(dtype, box, steps))
      .tensor_map("A_MAP", sources.weights.place,
                  sources.weights.map(dtype, weight_box, {1, 1, 1}));
}

void define_stores(Launch& launch, const Geometry& geometry, const Shape& shape,
                   const sm90::Gemm& gemm) {
  Dims box, steps;
  for (int axis = kWidth; axis >= kImage; --axis) {
    box.push_back(shape.box[axis]);
    steps.push_back(geometry.output_step(axis));
  }
  gemm.define_epilogue_maps(launch, {1, 4, 3, 2, 0}, box, steps);
}

class HopperBoxes final : public ConvolutionVariant, public core::HasCostModel {
  std::string_view name() const override { return "hopper_boxes"; }
  bool has_generic_form() const override { return true; }

  Fit fit(const Convolution& conv, const Target& target) const override {
    if (std::string obstacle = obstacle_to_boxes(conv, target); !obstacle.empty()) {
      return Fit::refused(std::move(obstacle));
    }
    const int64_t channel_bytes = conv.input_channels * size_of(conv.dtype());
    const int64_t most_rows = conv.output_channels * std::ranges::max(folds_of(conv));
    return Fit::good_if(
        channel_bytes >= 32 &&
        (most_rows >= 16 || (most_rows >= 8 && conv.groups == 1 && conv.taps() > 1)));
  }

  std::vector<Config> configs(const Convolution& conv, const Target& target) const override {
    std::vector<Config> result;
    for (const Shape& shape : promising_shapes(conv, target)) result.push_back(shape.config());
    return result;
  }

  bool can_reuse(const Convolution& conv, const Target& target,
                 const Config& config) const override {
    return generic_cost(conv, target, config).has_value();
  }

  std::optional<double> generic_cost(const core::Problem& problem, const Target& target,
                                     const Config& config) const override {
    const auto& conv = static_cast<const Convolution&>(problem);
    if (!sm90::Tiling::is_in(config)) return std::nullopt;
    const Shape shape = Shape::from(config);
    if (std::ranges::count(folds_of(conv), shape.fold) == 0) return std::nullopt;
    const Geometry geometry(conv, shape.fold);
    const BoxLoads box_loads(geometry, shape);
    const bool is_flat_box = product(shape.box) == shape.box[kWidth];
    if (!box_loads.is_within_tma_limits || !geometry.takes_lines_of(shape.tiling.line_bytes) ||
        (!is_flat_box && geometry.input_is_planar)) {
      return std::nullopt;
    }
    const sm90::Gemm gemm(target, shape.tiling,
                          work_of(geometry, shape, box_loads, Binding::generic));
    return gemm.fits ? std::optional(sm90::estimate_cycles(gemm)) : std::nullopt;
  }

  Plan plan(const Convolution& conv, const Target& target, const Config& config,
            Binding binding) const override {
    const Shape shape = Shape::from(config);
    const Geometry geometry(conv, shape.fold);
    const BoxLoads box_loads(geometry, shape);
    sm90::Work work = work_of(geometry, shape, box_loads, binding);
    work.reverses = work.a_is_constant && sm90::reads_last_first(target, conv.input, conv.output);
    const sm90::Gemm gemm(target, shape.tiling, work);
    Plan plan;
    if (work.reverses) plan.prefetch_bytes = conv.weight.span_bytes();
    Launch launch = convolution_launch(gemm.kernel_path("convolution/sm90/boxes"), conv, binding);
    define_loads(launch, geometry, shape, box_loads, prepare_sources(geometry, binding, plan));
    if (gemm.work.a_is_constant) gemm::settle_constant_weights(plan);
    if (shape.tiling.stores_by_tma()) define_stores(launch, geometry, shape, gemm);
    define_tiles(launch, geometry, shape, box_loads);
    gemm.define(launch);
    plan.launches.push_back(std::move(launch));
    return plan;
  }

  KernelTiling tiling(const Convolution& conv, const Target& target,
                      const Config& config) const override {
    const Shape shape = Shape::from(config);
    const Geometry geometry(conv, shape.fold);
    const sm90::Tiling& tiling = shape.tiling;
    const sm90::Gemm gemm(target, tiling, work_of(geometry, shape, BoxLoads(geometry, shape)));
    const int64_t channel_step = tiling.line_bytes / geometry.element_bytes;
    return {.channel_step = channel_step,
            .pixels = product(shape.box) * geometry.fold,
            .input_channels = std::min(conv.input_channels,
                                       ceil_div(gemm.work.k_blocks, tiling.split) * channel_step),
            .output_channels = ceil_div(tiling.tile_m(), geometry.fold),
            .rows = shape.box[kHeight],
            .depth = shape.box[kDepth],
            .batch = shape.box[kImage],
            .base_m = gemm.wgmma_n,
            .base_n = sm90::kWgmmaM,
            .base_k = sm90::kWgmmaKBytes / geometry.element_bytes,
            .steps_m = tiling.n_warpgroups,
            .steps_n = tiling.tile_m() / sm90::kWgmmaM,
            .input_steps_k = tiling.line_bytes / sm90::kWgmmaKBytes,
            .weight_steps_k = tiling.line_bytes / sm90::kWgmmaKBytes,
            .input_shared_buffers = gemm.b_stages,
            .weight_shared_buffers = gemm.a_stages};
  }
};

}  // namespace

const Variant* hopper_boxes_convolution() {
  static const auto* variant = new HopperBoxes;
  return variant;
}

}  // namespace tilewright::kernels
