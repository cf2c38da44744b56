// Large depthwise filters as banded products on NVIDIA's tensor cores.
#include "kernel_sources/convolution/sliding/banded.hpp"

#include <algorithm>
#include <limits>

#include "kernel_sources/configs.hpp"

namespace tilewright::kernels::sliding {
namespace {

constexpr int64_t kWarps = 4;

/// A team of warps takes one tile of one image; a workgroup's teams and rounds share a channel.
struct Tiling {
  Tiling(const Convolution& conv, const Config& config, Binding binding = Binding::specialized)
      : height(sliding_axes(conv)[1]),
        width(sliding_axes(conv)[2]),
        row_groups(config["row_groups"]),
        rounds(config["rounds"]),
        staged_bytes(conv.epilogue.is_channelwise() ? size_of(conv.output.dtype) : 4) {
    if (binding == Binding::specialized) {
      row_groups = equal_part(ceil_div(height.output, 8), row_groups);
      team_warps = equal_part(ceil_div(width.output, 16), kWarps);
      teams = std::min(kWarps / team_warps, conv.batch);
      rounds = equal_part(ceil_div(conv.batch, teams), rounds);
    }
    workgroups = ceil_div(conv.batch, teams * rounds) * conv.groups * conv.output_channels *
                 ceil_div(height.output, 8 * row_groups) * ceil_div(width.output, 16 * team_warps);
  }

  int64_t blocks() const { return band_blocks(width, 16, 16); }

  /// The kernel asserts that it agrees.
  int64_t storage_bytes() const {
    const int64_t input =
        round_up(height.reach(8 * row_groups), row_groups) * (16 * (team_warps + blocks() - 1) + 8);
    const int64_t output = 8 * row_groups * (16 * team_warps * staged_bytes + 16);
    return teams * ((rounds > 1 ? 4 : 2) * input + output) + 4 * height.taps * 16 * (blocks() + 1);
  }

  SlidingAxis height;
  SlidingAxis width;
  int64_t row_groups;
  int64_t team_warps = kWarps;
  int64_t teams = 1;
  int64_t rounds;
  int64_t workgroups = 0;
  int64_t staged_bytes;  ///< of an output, or of an accumulator whose epilogue is still to come
};

class Banded final : public ConvolutionVariant {
 public:
  std::string_view name() const override { return "banded_depthwise"; }

  Fit fit(const Convolution& conv, const Target& target) const override {
    for (std::string obstacle :
         {obstacle_to_warp_products(conv, target), obstacle_to_bands(conv)}) {
      if (!obstacle.empty()) return Fit::refused(std::move(obstacle));
    }
    if (configs(conv, target).empty()) return Fit::refused("the bands do not fit shared memory");
    return Fit::good_if(suits_bands(conv));
  }

  std::vector<Config> configs(const Convolution& conv, const Target& target) const override {
    std::vector<Config> configs;
    const auto add = [&](int row_groups, int rounds) {
      const Tiling tiling(conv, {{"row_groups", row_groups}, {"rounds", rounds}});
      if (tiling.storage_bytes() > target.dynamic_shared_bytes) return;
      add_unless_present(configs, {{"row_groups", tiling.row_groups}, {"rounds", tiling.rounds}});
    };
    // Rounds hide the loads behind the products, but only while the device stays full.
    const int64_t tiles = Tiling(conv, {{"row_groups", 8}, {"rounds", 1}}).workgroups;
    const int64_t each = tiles / target.compute_units;
    const int row_groups = each < 2 ? 4 : 8;
    const int rounds = each >= 40 ? 4 : each >= 20 ? 2 : 1;
    add(row_groups, rounds);
    add(row_groups, 2 * rounds);
    add(row_groups, rounds > 1 ? rounds / 2 : 4);
    add(row_groups / 2, rounds);
    return configs;
  }

  bool can_reuse(const Convolution& conv, const Target& target,
                 const Config& config) const override {
    const bool is_in_range =
        has_setting(config, "row_groups", 1, 8) && has_setting(config, "rounds", 1, 8);
    if (!is_in_range) return false;
    return Tiling(conv, config, Binding::generic).storage_bytes() <= target.dynamic_shared_bytes;
  }

  Plan plan(const Convolution& conv, const Target& /*target*/, const Config& config,
            Binding binding) const override {
    const Tiling tiling(conv, config, binding);
    const auto at_most = [&](int64_t extent) {
      return binding == Binding::generic ? std::numeric_limits<int32_t>::max() : extent;
    };
    Launch launch = sliding_launch("convolution/sliding/banded.cu", conv, binding);
    strip_tile(conv, {}, 1, 1).define_geometry(launch);
    launch.grid(tiling.workgroups, static_cast<int>(kWarp * tiling.team_warps * tiling.teams))
        .dynamic_shared(static_cast<int>(tiling.storage_bytes()))
        .constant("STORAGE_BYTES", tiling.storage_bytes())
        .constant("ROW_GROUPS", tiling.row_groups)
        .constant("TEAM_WARPS", tiling.team_warps)
        .constant("ROUNDS", tiling.rounds)
        .constant("LEAD", band_lead(tiling.width))
        .constant("BAND_BLOCKS", tiling.blocks())
        .constants("LARGEST_INPUT",
                   std::array{at_most(tiling.height.input), at_most(tiling.width.input)})
        .constant("WIDEST_OUTPUT", at_most(tiling.width.output))
        .constant("INPUT_VECTOR", widest_pack(conv.input, 4));
    define_epilogue(launch, conv, conv.epilogue.longest_run(kAlongRow), kAlongRow);
    return {.launches = {std::move(launch)}};
  }

  KernelTiling tiling(const Convolution& conv, const Target& /*target*/,
                      const Config& config) const override {
    const Tiling tiling(conv, config);
    const int64_t images = tiling.teams * tiling.rounds;
    return {.pixels = images * 8 * tiling.row_groups * 16 * tiling.team_warps,
            .rows = 8 * tiling.row_groups,
            .batch = images,
            .base_m = 16,
            .base_n = 8,
            .base_k = 16,
            .steps_m = tiling.team_warps,
            .steps_n = tiling.row_groups,
            .input_steps_k = tiling.blocks(),
            .weight_steps_k = tiling.blocks(),
            .input_shared_buffers = tiling.rounds > 1 ? 2 : 1};
  }
};

}  // namespace

std::string obstacle_to_bands(const Convolution& conv) {
  constexpr int64_t kLongestFilter = 64;
  if (std::string obstacle = obstacle_to_sliding(conv); !obstacle.empty()) return obstacle;
  if (size_of(conv.dtype()) != 2) return "it needs f16 or bf16";
  if (conv.input_channels != 1) return "it is not depthwise";
  const auto [depth, height, width] = sliding_axes(conv);
  if (depth.taps != 1 || depth.output != 1 || depth.padding != 0)
    return "it has three spatial axes";
  if (std::max({height.step, height.dilation, width.step, width.dilation}) > 1) {
    return "it has a stride or a dilation";
  }
  if (!has_contiguous_rows(conv)) return "its rows are not contiguous";
  if (height.output < 4) return "the output has fewer than 4 rows";
  if (conv.taps() < 16 || std::max(height.taps, width.taps) > kLongestFilter) {
    return "the filter has fewer than 16 taps, or more than 64 along an axis";
  }
  return {};
}

bool suits_bands(const Convolution& conv) {
  const bool has_wide_loads = widest_pack(conv.input, 4) > 1;
  return conv.axes[2].filter >= 5 && conv.taps() >= (has_wide_loads ? 25 : 81);
}

const ConvolutionVariant& native_bands() {
  static const auto& variant = *new Banded;
  return variant;
}

}  // namespace tilewright::kernels::sliding

namespace tilewright::kernels {

const Variant* banded_depthwise_convolution() { return &sliding::native_bands(); }

}  // namespace tilewright::kernels
