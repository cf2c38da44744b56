// Channels-last depthwise and narrowly grouped convolutions on NVIDIA's tensor cores.
#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/convolution/sliding/view.hpp"

namespace tilewright::kernels::sliding {
namespace {

constexpr int kOctet = 8;
/// Of the filter and the open accumulators, in one thread.
constexpr int64_t kMostResidentWords = 150;

/// How blocks of two outputs read along one axis. toeplitz_filter.cu has the formula.
struct BlockAxis {
  BlockAxis(const ConvolutionAxis& axis, bool backward)
      : input(axis.input), output(axis.output), dilation(axis.dilation) {
    const int64_t span = (axis.filter - 1) * axis.dilation;
    if (backward) {
      const int64_t before = span - axis.pad_before;
      first_input = before >= 0 ? -(before / axis.stride) : ceil_div(-before, axis.stride);
      window = (axis.pad_before + 1) / axis.stride - first_input + 1;
      step = 2 / axis.stride;
      tap_origin = axis.pad_before - first_input * axis.stride;
      tap_per_input = -axis.stride;
      tap_per_output = 1;
    } else {
      first_input = -axis.pad_before;
      window = axis.stride + span + 1;
      step = 2 * axis.stride;
      tap_per_output = -axis.stride;
    }
  }

  int64_t blocks() const { return ceil_div(output, 2); }

  int64_t input, output, dilation;
  int64_t first_input, window, step;
  int64_t tap_origin = 0, tap_per_input = 1, tap_per_output;
};

class Tiling {
 public:
  Tiling(const Convolution& conv, const Config& config)
      : conv_(conv),
        down_(conv.axes[1], conv.backward),
        across_(conv.axes[2], conv.backward),
        octets_(config["channels"] / kOctet),
        segment_panels_(config["columns"] / 8),
        band_blocks_(equal_part(down_.blocks(), config["rows"] / 2)) {}

  int64_t fragment_words() const {
    return conv_.axes[0].filter * down_.window * chunks() * 4 * ceil_div(conv_.input_channels, 2);
  }
  int64_t resident_words() const { return fragment_words() + 16 * open_blocks(); }
  bool fits(const Target& target) const {
    return resident_words() <= kMostResidentWords && registers() <= 250 &&
           storage_bytes() <= target.dynamic_shared_bytes;
  }

  /// A rough time in cycles. A compute unit is bound by its issue slots or by its share of memory,
  /// and each wave of workgroups also waits out its own chain of steps.
  double cycles(const Target& target) const {
    const int64_t each = ceil_div(workgroups(), target.compute_units);
    const int64_t resident = std::min(resident_workgroups(target), each);
    const int64_t steps = band_blocks_ + open_blocks() - 1;
    const int64_t step = 40 + 6 * copies() + fragment_words() + 20 * chunks() * step_rows() / 2;
    const int64_t warp =
        300 + 30 * copies() + 4 * fragment_words() + steps * step + 100 * band_blocks_;
    const double sectors = octets_ % 2 == 0 ? 1 : 1 + 1 / static_cast<double>(octets_);
    const double bytes =
        16 * sectors * static_cast<double>(steps * stage_pixels() + 64 * band_blocks_);
    // The last workgroups leave the device partly idle, for the longer the taller their bands are.
    constexpr int64_t kIdleWarps = 3;
    return static_cast<double>(each * octets_ + kIdleWarps) *
               std::max(static_cast<double>(warp) / 4, bytes / 24) +
           static_cast<double>(ceil_div(each, resident) * (1500 + warp));
  }

  Launch launch(const Target& target, Binding binding) const {
    const auto both = [&](int64_t BlockAxis::* field) {
      return std::array{down_.*field, across_.*field};
    };
    Launch launch = sliding_launch("convolution/sliding/toeplitz.cu", conv_, binding);
    launch.grid(workgroups(), static_cast<int>(kWarp * octets_))
        .dynamic_shared(static_cast<int>(storage_bytes()))
        .resident_workgroups(static_cast<int>(resident_workgroups(target)))
        .constant("STORAGE_BYTES", storage_bytes())
        .constant("SEGMENT_PANELS", segment_panels_)
        .constant("STAGES", stages())
        .extent("BAND_BLOCKS", band_blocks_)
        .extents("INPUT_SIZE", both(&BlockAxis::input))
        .extents("OUTPUT_SIZE", both(&BlockAxis::output))
        .extents("FIRST_INPUT", both(&BlockAxis::first_input))
        .constants("WINDOW", both(&BlockAxis::window))
        .constants("BLOCK_STEP", both(&BlockAxis::step))
        .constants("TAP_ORIGIN", both(&BlockAxis::tap_origin))
        .constants("TAP_PER_INPUT", both(&BlockAxis::tap_per_input))
        .constants("TAP_PER_OUTPUT", both(&BlockAxis::tap_per_output))
        .constants("DILATION", both(&BlockAxis::dilation));
    conv_.epilogue.define(launch, {.run = kOctet, .axes = kAlongChannels});
    return launch;
  }

 private:
  int64_t chunks() const { return ceil_div(across_.window, 4); }
  int64_t open_blocks() const { return ceil_div(down_.window, down_.step); }
  int64_t step_rows() const { return conv_.axes[0].filter * std::min(down_.step, down_.window); }
  int64_t stage_pixels() const {
    return 4 / segment_panels_ * step_rows() *
           ((4 * segment_panels_ - 1) * across_.step + 4 * chunks());
  }
  int64_t copies() const { return ceil_div(stage_pixels(), kWarp); }
  /// A warp keeps about 4 KiB on its way.
  int64_t stages() const { return std::clamp<int64_t>(1 + ceil_div(256, stage_pixels()), 2, 5); }
  /// The kernel asserts that it agrees.
  int64_t storage_bytes() const { return 16 * octets_ * (stages() * stage_pixels() + 8 * kWarp); }

  int64_t registers() const {
    const int64_t operands =
        std::ssize(conv_.epilogue.channel_operands) + 2 * std::ssize(conv_.epilogue.full_operands);
    return round_up(
        20 + resident_words() + 3 * copies() + (step_rows() > 2 ? 24 : 0) + 8 * operands, 8);
  }

  int64_t resident_workgroups(const Target& target) const {
    return fitting_workgroups(target, octets_, registers(), storage_bytes());
  }

  int64_t workgroups() const {
    const int64_t segments =
        conv_.batch * conv_.axes[0].output * ceil_div(across_.blocks(), 4 * segment_panels_);
    return ceil_div(conv_.groups * conv_.output_channels, kOctet * octets_) *
           ceil_div(down_.blocks(), band_blocks_) * ceil_div(segments, 4 / segment_panels_);
  }

  const Convolution& conv_;
  BlockAxis down_;
  BlockAxis across_;
  int64_t octets_;
  int64_t segment_panels_;
  int64_t band_blocks_;
};

Config config_of(int64_t channels, int64_t columns, int64_t rows) {
  return {{"channels", channels}, {"columns", columns}, {"rows", rows}};
}

class Toeplitz final : public ConvolutionVariant {
 public:
  std::string_view name() const override { return "channels_last_mma"; }
  bool has_generic_form() const override { return true; }

  Fit fit(const Convolution& conv, const Target& target) const override {
    if (std::string obstacle = obstacle_to(conv, target); !obstacle.empty()) {
      return Fit::refused(std::move(obstacle));
    }
    return Fit::good_if(is_promising(conv));
  }

  std::vector<Config> configs(const Convolution& conv, const Target& target) const override {
    const Convolution view = with_batch_as_height(conv);
    const int64_t channels = view.groups * view.output_channels;
    const int64_t height = view.axes[1].output;
    RankedConfigs ranked;
    for (const int block : {32, 64, 48, 24, 40, 16, 8}) {
      if (block > channels || (block < 24 && channels > block)) continue;
      for (const int columns : {32, 16, 8}) {
        for (int64_t blocks = ceil_div(height, 2);; blocks = ceil_div(blocks, 2)) {
          const Config config = config_of(block, columns, 2 * blocks);
          const Tiling tiling(view, config);
          if (tiling.fits(target)) ranked.add(tiling.cycles(target), config);
          if (blocks == 1) break;
        }
      }
    }
    return ranked.best(is_promising(conv) ? 6 : 2);
  }

  bool can_reuse(const Convolution& conv, const Target& target,
                 const Config& config) const override {
    const bool is_in_range = has_setting(config, "channels", kOctet, 64) &&
                             config["channels"] % kOctet == 0 &&
                             has_power_of_two(config, "columns", 32) && config["columns"] >= 8 &&
                             has_setting(config, "rows", 2, 1 << 30);
    if (!is_in_range) return false;
    return Tiling(conv, config).fits(target);
  }

  Plan plan(const Convolution& conv, const Target& target, const Config& config,
            Binding binding) const override {
    const Convolution view = with_batch_as_height(conv);
    return {.launches = {Tiling(view, config).launch(target, binding)}};
  }

  KernelTiling tiling(const Convolution& conv, const Target& /*target*/,
                      const Config& config) const override {
    return {.pixels = kWarp * config["rows"],
            .input_channels = conv.input_channels,
            .output_channels = config["channels"],
            .rows = config["rows"],
            .base_m = 16,
            .base_n = 8,
            .base_k = 16};
  }

 private:
  /// Scalar units keep up with memory under few products, and start sooner on a small problem.
  static bool is_promising(const Convolution& conv) {
    if (!conv.has_one_phase()) return true;
    const int64_t products =
        conv.input_channels * conv.taps() / (conv.axes[1].stride * conv.axes[2].stride);
    return products >= (conv.axes[2].output > 8 ? 25 : 36) &&
           products * conv.output.elements() >= 6'000'000;
  }

  static std::string obstacle_to(const Convolution& conv, const Target& target) {
    constexpr int64_t kFarthest = 1 << 16;
    if (std::string obstacle = obstacle_to_warp_products(conv, target); !obstacle.empty()) {
      return obstacle;
    }
    if (conv.input_channels != conv.output_channels || kOctet % conv.input_channels != 0) {
      return "a group does not have 1, 2, 4 or 8 channels on both sides";
    }
    if (widest_pack(conv.input, 1) < kOctet || conv.output.strides[1] != 1) {
      return "it is not channels-last in aligned runs of 8 channels";
    }
    if (conv.backward && conv.axes[0].stride > 1)
      return "it is backward-input with a stride in depth";
    for (const ConvolutionAxis& axis : conv.axes) {
      if (axis.stride > 2) return "it has a stride of more than 2";
      if (std::max(axis.pad_before, axis.dilation) > kFarthest) return "the filter reaches too far";
    }
    if (!Tiling(conv, config_of(kOctet, 32, 2)).fits(target)) {
      return "the filter does not fit the registers";
    }
    return {};
  }
};

}  // namespace
}  // namespace tilewright::kernels::sliding

namespace tilewright::kernels {

const Variant* channels_last_mma_convolution() { return new sliding::Toeplitz; }

}  // namespace tilewright::kernels
