// The sliding window for channels-last images: depthwise, grouped, or with few channels on one
// side.
#include <algorithm>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/convolution/sliding/view.hpp"

namespace tilewright::kernels::sliding {
namespace {

constexpr int64_t kMostProducts = 2400;
constexpr int64_t kMostRegisters = 170;
constexpr int kThreads = 128;

/// One thread's share, and how many of them make a workgroup.
class Tiling {
 public:
  Tiling(const Convolution& conv, const Target& target, int channels, int rows, int columns)
      : conv_(conv),
        target_(target),
        channels_(channels),
        tile_(strip_tile(conv, step_, rows, columns)) {
    if (!is_depthwise(conv)) {
      step_.channels = core::power_of_two_factor(conv.input_channels, widest_pack(conv.input, 1));
    }
    if (!step_fits()) step_.all_layers = false;
    if (!step_fits()) {
      step_.all_rows = false;
      tile_ = strip_tile(conv, step_, rows, columns);
    }
  }

  bool is_sound() const { return step_fits() && lanes() > 0; }
  int64_t step_channels() const { return step_.channels; }
  int64_t block_channels() const { return lanes() * channels_; }
  int64_t tiles() const { return threads() / lanes(); }
  const StripTile& tile() const { return tile_; }

  /// A rough time in cycles, as for the row window.
  double cycles() const {
    const auto subgroups = static_cast<double>(ceil_div(
        workgroups() * threads(), int64_t{4} * target_.subgroup_size * target_.compute_units));
    const double resident = std::min({subgroups, 512 / static_cast<double>(registers()), 16.0});
    const auto latency = static_cast<double>(500 * (steps() + 1));
    // Memory bounds a small depthwise filter, and narrow tiles keep more loads on their way.
    const double width = is_depthwise(conv_) && conv_.taps() <= 9 ? tile_.columns * channels_ : 0;
    return subgroups * (instructions() * (1 + 1 / resident) + latency / resident) *
           (1 + width / 64);
  }

  Launch launch(Binding binding) const {
    Launch launch = sliding_launch("convolution/sliding/channels.kernel", conv_, binding);
    step_.define(launch, conv_);
    tile_.define_geometry(launch);
    launch.grid(workgroups(), threads())
        .constant("IS_DEPTHWISE", is_depthwise(conv_))
        .constant("CHANNELS", channels_)
        .constant("LANES", lanes())
        .constant("AHEAD", rows_ahead())
        .extent("TILE_COUNT", count());
    const int64_t run =
        core::power_of_two_factor(channels_, conv_.epilogue.longest_run(kAlongChannels));
    define_epilogue(launch, conv_, run, kAlongChannels);
    allow_registers(launch, target_, registers() + 8, binding);
    return launch;
  }

 private:
  int64_t packs() const { return conv_.groups * conv_.output_channels / channels_; }
  int64_t count() const {
    return conv_.batch * conv_.axes[0].output * tile_.row_tiles() * tile_.column_tiles();
  }
  int64_t workgroups() const { return packs() / lanes() * ceil_div(count(), tiles()); }

  /// As many as have their weights in shared memory, up to a few lines of the cache; 0 for none.
  int64_t lanes() const {
    const int64_t weights = conv_.input_channels * conv_.taps();
    const int64_t fitting = (target_.shared_bytes / (4 * weights) - 4) / channels_;
    const int64_t wanted = std::min(std::max(weights <= 9 ? 160 / channels_ : 64 / channels_, 8),
                                    target_.max_workgroup_size);
    return fitting < 1 ? 0 : largest_divisor(packs(), std::min(fitting, wanted));
  }

  int threads() const {
    const int64_t most = workgroup_size_near(2 * kThreads, target_);
    const int64_t wanted = round_up(kThreads, lanes());
    return static_cast<int>(std::min(round_up(wanted, target_.subgroup_size), most));
  }

  int64_t layers() const { return step_.all_layers ? conv_.axes[0].filter : 1; }
  int64_t step_weights() const {
    return step_.channels * layers() * tile_.height.taps * tile_.width.taps;
  }
  int64_t steps() const { return conv_.input_channels * conv_.taps() / step_weights(); }
  int64_t products() const { return step_weights() * channels_ * tile_.rows * tile_.columns; }
  int64_t row_pixels() const {
    return std::min(tile_.width.reach(tile_.columns), tile_.columns * tile_.width.taps);
  }
  int64_t pixel_elements() const { return is_depthwise(conv_) ? channels_ : step_.channels; }
  int64_t row_words() const {
    return row_pixels() * ceil_div(pixel_elements() * size_of(conv_.dtype()), 4);
  }
  int64_t rows_ahead() const { return std::clamp<int64_t>(36 / row_words(), 1, 6); }

  /// Weights that several of a tile's rows use stay in registers.
  int64_t registers() const {
    const bool streams = steps() == 1 && layers() == 1;
    const int64_t open_rows =
        streams ? std::min<int64_t>(tile_.rows, ceil_div(tile_.height.taps, tile_.height.step))
                : tile_.rows;
    const int64_t weights = tile_.rows > 1 ? step_weights() / layers() * channels_ : 8;
    return 20 + (open_rows * tile_.columns + later_channel_operands(conv_)) * channels_ + weights +
           (rows_ahead() + 1) * row_words();
  }

  bool step_fits() const {
    const int64_t accesses =
        layers() * tile_.slots() * row_pixels() + 2 * tile_.rows * tile_.columns;
    return products() <= kMostProducts && registers() <= kMostRegisters &&
           compiles_quickly(target_, products(), accesses);
  }

  double instructions() const {
    constexpr int64_t kAccess = 6;
    const int64_t step = products() + step_weights() * channels_ * (channels_ > 4 ? 6 : 3) +
                         layers() * tile_.slots() * row_pixels() * (pixel_elements() + kAccess);
    const int64_t staging = 20 * ceil_div(conv_.input_channels * conv_.taps() * channels_, tiles());
    return static_cast<double>(80 + staging + steps() * step +
                               (kAccess + channels_) * tile_.rows * tile_.columns);
  }

  const Convolution& conv_;
  const Target& target_;
  int channels_;
  FilterStep step_;
  StripTile tile_;
};

/// How many output channels a thread can take.
std::vector<int> channel_counts(const Convolution& conv) {
  std::vector<int> counts;
  for (int count = 1; count <= 8; ++count) {
    const int64_t whole = is_depthwise(conv) ? widest_pack(conv.input, 1) : conv.output_channels;
    if (whole % count == 0) counts.push_back(count);
  }
  return counts;
}

class ChannelsLastWindow final : public ConvolutionVariant {
 public:
  std::string_view name() const override { return "channels_last_window"; }
  bool has_generic_form() const override { return true; }

  Fit fit(const Convolution& conv, const Target& target) const override {
    constexpr int64_t kMostChannels = 16;
    if (std::string obstacle = obstacle_to_sliding(conv); !obstacle.empty()) {
      return Fit::refused(std::move(obstacle));
    }
    if (conv.input.strides[1] != 1 && conv.output.strides[1] != 1) {
      return Fit::refused("it is not channels-last");
    }
    if (std::min(conv.input_channels, conv.output_channels) > kMostChannels) {
      return Fit::refused("a group has more than 16 input and output channels");
    }
    const Tiling smallest(conv, target, 1, 1, 1);
    if (std::string obstacle = smallest.tile().obstacle(); !obstacle.empty()) {
      return Fit::refused(std::move(obstacle));
    }
    if (!smallest.is_sound()) return Fit::refused("the filter is too large");
    return Fit::good_if(suits_scalar_units(conv, target));
  }

  std::vector<Config> configs(const Convolution& conv, const Target& target) const override {
    RankedConfigs ranked;
    for (const int channels : channel_counts(conv)) {
      for (const int rows : {1, 2, 4, 7, 14}) {
        for (const int columns : {1, 2, 4, 7}) {
          if (rows > conv.axes[1].output || columns > conv.axes[2].output) continue;
          const Tiling tiling(conv, target, channels, rows, columns);
          if (!tiling.is_sound()) continue;
          ranked.add(tiling.cycles(),
                     {{"channels", channels}, {"rows", rows}, {"columns", columns}});
        }
      }
    }
    return ranked.best(suits_scalar_units(conv, target) ? 6 : 1);
  }

  bool can_reuse(const Convolution& conv, const Target& target,
                 const Config& config) const override {
    const bool is_in_range = has_setting(config, "channels", 1, 8) &&
                             has_setting(config, "rows", 1, 14) &&
                             has_setting(config, "columns", 1, 7);
    if (!is_in_range) return false;
    return std::ranges::count(channel_counts(conv), config["channels"]) > 0 &&
           tiling_of(conv, target, config).is_sound();
  }

  Plan plan(const Convolution& conv, const Target& target, const Config& config,
            Binding binding) const override {
    return {.launches = {tiling_of(conv, target, config).launch(binding)}};
  }

  KernelTiling tiling(const Convolution& conv, const Target& target,
                      const Config& config) const override {
    const Tiling tiling = tiling_of(conv, target, config);
    const StripTile& tile = tiling.tile();
    return {.channel_step = tiling.step_channels(),
            .pixels = tiling.tiles() * tile.rows * tile.columns,
            .input_channels = conv.input_channels,
            .output_channels = tiling.block_channels(),
            .rows = std::min(ceil_div(tiling.tiles(), tile.column_tiles()) * tile.rows,
                             tile.height.output)};
  }

 private:
  static Tiling tiling_of(const Convolution& conv, const Target& target, const Config& config) {
    return {conv, target, config["channels"], config["rows"], config["columns"]};
  }
};

}  // namespace
}  // namespace tilewright::kernels::sliding

namespace tilewright::kernels {

const Variant* channels_last_window_convolution() { return new sliding::ChannelsLastWindow; }

}  // namespace tilewright::kernels
