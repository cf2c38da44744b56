// Few input channels in a group on NVIDIA's tensor cores: first layers and grouped convolutions.
#include <algorithm>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/convolution/sliding/view.hpp"

namespace tilewright::kernels::sliding {
namespace {

using core::power_of_two_factor;

constexpr int kWarps = 4;
constexpr int kUnitChannels = 4;
constexpr int kUnitBytes = 8;
constexpr int kRun = 8;  // the neighbouring pixels that a lane has after the trade
/// Of the filter, in one warp's registers; each takes four.
constexpr int64_t kMostFragments = 28;

int64_t pixel_units(const Convolution& conv) {
  return ceil_div(conv.input_channels, kUnitChannels);
}
int64_t k_steps(const Convolution& conv) { return ceil_div(conv.taps() * pixel_units(conv), 4); }

/// A tile of about `pixels` outputs: whole rows, unless they are long.
StripTile tile_of(const Convolution& conv, int64_t pixels) {
  const int64_t height = conv.axes[1].output;
  const int64_t width = conv.axes[2].output;
  const int64_t widest = height == 1 ? pixels : std::min<int64_t>(pixels, 128);
  const int64_t columns = width <= widest ? width : round_up(equal_part(width, widest), kWarp);
  const int64_t rows = equal_part(height, std::max<int64_t>(pixels / columns, 1));
  return strip_tile(conv, {}, static_cast<int>(rows), static_cast<int>(columns));
}

/// The same for any size of image.
StripTile generic_tile_of(const Convolution& conv, int64_t pixels) {
  const int64_t chunks = ceil_div(pixels, kWarp);
  const int64_t rows = conv.axes[1].output == 1 ? 1 : chunks;
  return strip_tile(conv, {}, static_cast<int>(rows), static_cast<int>(chunks / rows * kWarp));
}

class Tiling {
 public:
  Tiling(const Convolution& conv, const Config& config, Binding binding = Binding::specialized)
      : conv_(conv),
        binding_(binding),
        quad_channels_(config["channels"] / 8),
        tile_((binding == Binding::generic ? generic_tile_of : tile_of)(conv, config["pixels"])) {}

  const StripTile& tile() const { return tile_; }
  int64_t blocks() const { return ceil_div(conv_.output_channels, 8 * quad_channels_); }
  int64_t block_warps() const { return power_of_two_factor(blocks(), kWarps); }
  int64_t fragments() const { return k_steps(conv_) * ceil_div(quad_channels_, 2); }
  int64_t workgroups() const {
    return conv_.batch * conv_.groups * conv_.axes[0].output * tile_.row_tiles() *
           tile_.column_tiles() * (blocks() / block_warps());
  }
  int64_t patch_bytes() const {
    return conv_.axes[0].filter * tile_.height.reach(tile_.rows) * row_pitch() * kUnitBytes;
  }

  void define_weights(Launch& launch, const std::optional<Place>& packed) const {
    launch.constant("QUAD_CHANNELS", quad_channels_).constant("PACKS_WEIGHTS", packed.has_value());
    if (packed) launch.address("PACKED", *packed);
  }

  Launch launch(const std::optional<Place>& packed) const {
    Launch launch = sliding_launch("convolution/sliding/patches.cu", conv_, binding_);
    define_weights(launch, packed);
    tile_.define_geometry(launch);
    launch.grid(workgroups(), kWarps * kWarp)
        .dynamic_shared(static_cast<int>(patch_bytes()))
        .constant("BLOCK_WARPS", block_warps())
        .constant("CHANNELS_LAST", is_channels_last())
        .constant("LOADS_UNITS", conv_.input_channels % kUnitChannels == 0 &&
                                     widest_pack(conv_.input, 1) >= kUnitChannels)
        .constant("INPUT_VECTOR", input_vector())
        .constant("PIXEL_PITCH", pixel_pitch())
        .constant("ROW_PITCH", row_pitch());
    define_runs(launch);
    return launch;
  }

 private:
  bool is_channels_last() const { return conv_.output.strides[1] == 1; }

  int64_t input_vector() const {
    if (binding_ == Binding::generic) return 1;
    return widest_pack(conv_.input, 1) > 1 ? 1 : std::min(widest_pack(conv_.input, 4), 2);
  }

  /// In a tile of whole rows, a run may go on into the next row.
  void define_runs(Launch& launch) const {
    const bool checks_rows =
        binding_ == Binding::generic && !is_channels_last() && conv_.output.strides[4] == 1;
    launch.constant("CHECKS_ROWS", checks_rows);
    if (checks_rows) {
      launch.extent("IS_ALIGNED", widest_pack(conv_.output, 4) == kRun);
      define_epilogue(launch, as_bound(conv_, binding_), kRun, kAlongRow);
      return;
    }
    AxisRange axes = kAlongRow;
    int64_t neighbours = tile_.columns;
    if (is_channels_last()) {
      axes = kAlongChannels;
      neighbours = power_of_two_factor(conv_.output_channels, quad_channels_);
    } else if (binding_ == Binding::specialized && tile_.columns == tile_.width.output) {
      axes = kAcrossRows;
      neighbours *= tile_.rows;
    }
    const Convolution bound = as_bound(conv_, binding_);
    define_epilogue(launch, bound,
                    power_of_two_factor(neighbours, bound.epilogue.longest_run(axes)), axes);
  }

  /// Half a warp reads four units each of four pixels at once, and there are banks for sixteen.
  int64_t pixel_pitch() const {
    const int64_t units = pixel_units(conv_);
    return units * tile_.width.step % 8 == 0 ? units + 4 / power_of_two_factor(tile_.width.step, 4)
                                             : units;
  }

  /// A read that runs on into the filter's next row should land in the other half of the banks.
  int64_t row_pitch() const {
    const int64_t least = (tile_.width.reach(tile_.columns) + 2) * pixel_pitch();
    const int64_t wanted = tile_.width.taps * pixel_pitch() + 8;
    return least + ((wanted - least) & 15);
  }

  const Convolution& conv_;
  Binding binding_;
  int64_t quad_channels_;
  StripTile tile_;
};

class Patches final : public ConvolutionVariant {
 public:
  std::string_view name() const override { return "few_channels_mma"; }
  bool has_generic_form() const override { return true; }

  Fit fit(const Convolution& conv, const Target& target) const override {
    if (std::string obstacle = obstacle_to_warp_products(conv, target); !obstacle.empty()) {
      return Fit::refused(std::move(obstacle));
    }
    if (std::string obstacle = obstacle_to_sliding(conv); !obstacle.empty()) {
      return Fit::refused(std::move(obstacle));
    }
    if (conv.input_channels > 32) return Fit::refused("a group has more than 32 input channels");
    if (conv.output_channels < 2) return Fit::refused("a group has only one output channel");
    if (conv.reference_cost() < 16) return Fit::refused("an output has fewer than 16 products");
    if (k_steps(conv) > kMostFragments)
      return Fit::refused("the filter does not fit the registers");
    if (configs(conv, target).empty()) return Fit::refused("a patch does not fit shared memory");
    return Fit::good_if(is_promising(conv));
  }

  std::vector<Config> configs(const Convolution& conv, const Target& target) const override {
    std::vector<Config> configs;
    const auto add = [&](int channels, int64_t pixels, bool packs) {
      if (channels < 8 || channels > 64 ||
          channels >= 2 * std::max<int64_t>(conv.output_channels, 8)) {
        return;
      }
      const StripTile tile = tile_of(conv, std::max<int64_t>(pixels, kWarp));
      const Config config = {{"channels", channels},
                             {"pixels", std::max(tile.rows * tile.columns, kWarp)},
                             {"packs", packs}};
      if (Tiling(conv, config).patch_bytes() <= most_bytes(target) &&
          can_reuse(conv, target, config)) {
        add_unless_present(configs, config);
      }
    };
    const int channels = guess_channels(conv, target);
    const int64_t pixels = guess_pixels(conv, target, channels);
    const bool packs = k_steps(conv) * channels > 80;
    add(channels, pixels, packs);
    add(channels, pixels / 2, packs);
    add(channels, pixels * 2, packs);
    add(channels / 2, pixels, packs);
    add(channels, pixels, !packs);
    return first_of(std::move(configs), is_promising(conv) ? 5 : 2);
  }

  bool can_reuse(const Convolution& conv, const Target& target,
                 const Config& config) const override {
    const bool is_in_range = has_power_of_two(config, "channels", 64) && config["channels"] >= 8 &&
                             has_setting(config, "pixels", kWarp, 1024) &&
                             has_setting(config, "packs", 0, 1);
    if (!is_in_range) return false;
    const Tiling tiling(conv, config, Binding::generic);
    return tiling.fragments() <= kMostFragments &&
           tiling.patch_bytes() <= target.dynamic_shared_bytes;
  }

  Plan plan(const Convolution& conv, const Target& /*target*/, const Config& config,
            Binding binding) const override {
    const Tiling tiling(conv, config, binding);
    Plan plan;
    std::optional<Place> packed;
    if (config["packs"] != 0) {
      const int64_t fragments = conv.groups * tiling.blocks() * tiling.fragments();
      packed = plan.add_packed(fragments * kWarp * kFullAlignment);
      plan.packing = {weights_launch("convolution/sliding/pack_patch_weights.cu", conv, binding)};
      tiling.define_weights(plan.packing.front(), packed);
      plan.packing.front().grid(ceil_div(fragments, kWarps), kWarps * kWarp);
    }
    plan.launches = {tiling.launch(packed)};
    return plan;
  }

  KernelTiling tiling(const Convolution& conv, const Target& /*target*/,
                      const Config& config) const override {
    const Tiling tiling(conv, config);
    const int64_t pixels = int64_t{tiling.tile().rows} * tiling.tile().columns;
    const int64_t channels = config["channels"] * tiling.block_warps();
    return {.channel_step = kUnitChannels,
            .pixels = pixels,
            .input_channels = conv.input_channels,
            .output_channels = channels,
            .rows = tiling.tile().rows,
            .base_m = 8,
            .base_n = 16,
            .base_k = 16,
            .steps_m = ceil_div(pixels, 8),
            .steps_n = ceil_div(channels, 16),
            .input_steps_k = k_steps(conv),
            .weight_steps_k = k_steps(conv)};
  }

 private:
  /// Fewer channels leave a product mostly zeros, and dense layers with more suit a GEMM.
  static bool is_promising(const Convolution& conv) {
    return conv.input_channels >= 3 && (conv.groups > 1 || conv.input_channels <= 8) &&
           conv.output_channels >= 4 && conv.reference_cost() > 20;
  }

  /// Two workgroups have to fit, so that one loads while the other multiplies.
  static int64_t most_bytes(const Target& target) { return target.dynamic_shared_bytes / 2; }

  /// A warp's share. More of them reuse what it reads from the patch, but are more to load first.
  static int guess_channels(const Convolution& conv, const Target& target) {
    const bool is_small = conv.batch * conv.output_pixels() < int64_t{256} * target.compute_units;
    if (conv.output_channels <= 8) return 8;
    return conv.output_channels <= 16 || is_small || 2 * k_steps(conv) > kMostFragments ? 16 : 32;
  }

  static int64_t guess_pixels(const Convolution& conv, const Target& target, int channels) {
    int64_t pixels = 512;
    for (; pixels > kWarp; pixels /= 2) {
      const Tiling tiling(conv, {{"channels", channels}, {"pixels", pixels}});
      const bool fills_device =
          tiling.workgroups() >= int64_t{pixels > 256 ? 4 : 1} * target.compute_units;
      if (fills_device && tiling.patch_bytes() <= most_bytes(target) / 2) break;
    }
    return pixels;
  }
};

}  // namespace
}  // namespace tilewright::kernels::sliding

namespace tilewright::kernels {

const Variant* few_channels_mma_convolution() { return new sliding::Patches; }

}  // namespace tilewright::kernels
