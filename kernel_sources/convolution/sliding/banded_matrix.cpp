// Large depthwise filters as banded products on the portable matrix tile.
#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/convolution/sliding/banded.hpp"

namespace tilewright::kernels::sliding {
namespace {

/// A workgroup takes one tile of one plane, and its subgroups stand side by side.
struct Tiling {
  Tiling(const Convolution& conv, const Target& target, const Config& config)
      : height(sliding_axes(conv)[1]),
        width(sliding_axes(conv)[2]),
        shape(target.matrix_shape(conv.dtype()).value()),
        row_groups(config["row_groups"]),
        subgroups(config["subgroups"]) {}

  int64_t rows() const { return shape.m * row_groups; }
  int64_t columns() const { return shape.n * subgroups; }
  int64_t blocks() const { return band_blocks(width, shape.n, shape.k); }

  int64_t shared_packs() const {
    const int64_t input_pitch = (columns() - shape.n + shape.k * blocks()) / 8 | 1;
    const int64_t operands = round_up(height.reach(rows()), row_groups) * input_pitch +
                             shape.n * (height.taps * shape.k / 8 | 1);
    return std::max(operands, rows() * (columns() / 4 + 1));
  }

  bool fits(const Target& target) const {
    const int64_t diagonals = height.taps * (shape.k * blocks() + shape.n);
    return 16 * shared_packs() + 4 * diagonals <= target.shared_bytes &&
           subgroups * target.subgroup_size <= target.max_workgroup_size;
  }

  SlidingAxis height;
  SlidingAxis width;
  core::MatrixShape shape;
  int64_t row_groups;
  int64_t subgroups;
};

class PortableBands final : public ConvolutionVariant {
 public:
  std::string_view name() const override { return "banded_depthwise_matrix"; }

  Fit fit(const Convolution& conv, const Target& target) const override {
    if (target.cuda_architecture() >= 80) return Fit::refused("banded_depthwise serves instead");
    if (std::string obstacle = obstacle_to_bands(conv); !obstacle.empty()) {
      return Fit::refused(std::move(obstacle));
    }
    const auto shape = target.matrix_shape(conv.dtype());
    if (!shape || shape->n % 8 != 0 || shape->k % 8 != 0) {
      return Fit::refused("the device has no matrix units for this dtype");
    }
    if (configs(conv, target).empty()) return Fit::refused("the bands do not fit shared memory");
    // Every workgroup writes out its bands, which a small plane does not repay.
    return Fit::good_if(suits_bands(conv) && conv.output_pixels() * conv.taps() >= 250'000);
  }

  std::vector<Config> configs(const Convolution& conv, const Target& target) const override {
    const core::MatrixShape shape = target.matrix_shape(conv.dtype()).value();
    std::vector<Config> configs;
    for (const auto& [row_groups, subgroups] : {std::pair(4, 4), {2, 4}, {4, 2}, {1, 2}, {1, 1}}) {
      const Config config = {
          {"row_groups", equal_part(ceil_div(conv.axes[1].output, shape.m), row_groups)},
          {"subgroups", equal_part(ceil_div(conv.axes[2].output, shape.n), subgroups)}};
      if (can_reuse(conv, target, config)) add_unless_present(configs, config);
    }
    return first_of(std::move(configs), 3);
  }

  bool can_reuse(const Convolution& conv, const Target& target,
                 const Config& config) const override {
    const bool is_in_range =
        has_setting(config, "row_groups", 1, 4) && has_setting(config, "subgroups", 1, 4);
    if (!is_in_range) return false;
    return Tiling(conv, target, config).fits(target);
  }

  Plan plan(const Convolution& conv, const Target& target, const Config& config,
            Binding binding) const override {
    const Tiling tiling(conv, target, config);
    const int64_t tiles = ceil_div(tiling.height.output, tiling.rows()) *
                          ceil_div(tiling.width.output, tiling.columns());
    Launch launch = sliding_launch("convolution/sliding/banded.kernel", conv, binding);
    strip_tile(conv, {}, 1, 1).define_geometry(launch);
    launch
        .grid(conv.batch * conv.groups * conv.output_channels * tiles,
              config["subgroups"] * target.subgroup_size)
        .matrix(tiling.shape)
        .constant("ROW_GROUPS", tiling.row_groups)
        .constant("LEAD", band_lead(tiling.width))
        .constant("BAND_BLOCKS", tiling.blocks())
        .constant("INPUT_VECTOR", widest_pack(conv.input, 4))
        .constant("SHARED_PACKS", tiling.shared_packs());
    conv.epilogue.define(launch, {.run = conv.epilogue.longest_run(kAlongRow), .axes = kAlongRow});
    return {.launches = {std::move(launch)}};
  }

  KernelTiling tiling(const Convolution& conv, const Target& target,
                      const Config& config) const override {
    const Tiling tiling(conv, target, config);
    return {.pixels = tiling.rows() * tiling.columns(),
            .rows = tiling.rows(),
            .base_m = tiling.shape.m,
            .base_n = tiling.shape.n,
            .base_k = tiling.shape.k,
            .steps_m = tiling.row_groups,
            .steps_n = tiling.subgroups,
            .input_steps_k = tiling.blocks()};
  }
};

}  // namespace

const ConvolutionVariant& portable_bands() {
  static const auto& variant = *new PortableBands;
  return variant;
}

}  // namespace tilewright::kernels::sliding

namespace tilewright::kernels {

const Variant* banded_depthwise_matrix_convolution() { return &sliding::portable_bands(); }

}  // namespace tilewright::kernels
