// The variants of rows.kernel: a sliding row window, its 1-D form, and pointwise channel reduction.
#include <algorithm>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/convolution/sliding/view.hpp"

namespace tilewright::kernels::sliding {
namespace {

/// Limits on one unrolled step, which keep the code small and the strips in registers.
constexpr int64_t kMostProducts = 1600;
constexpr int64_t kMostStripWords = 80;
constexpr int64_t kMostAccumulators = 64;
constexpr int kThreads = 128;

Convolution view_of(const Convolution& conv) {
  return with_batch_as_height(with_joined_pixels(conv));
}

/// One thread's share of a view, with the largest step that the limits allow.
class Tiling {
 public:
  Tiling(const Convolution& view, const Target& target, int channels, int rows, int columns,
         Binding binding = Binding::specialized)
      : conv_(view),
        target_(target),
        binding_(binding),
        channels_(channels),
        tile_(strip_tile(as_bound(view, binding), step_, rows, columns)) {
    const SlidingAxis& width = tile_.width;
    tile_.expects_aligned_rows = binding == Binding::generic && view.input.strides[4] == 1 &&
                                 width.dilation == 1 && width.step <= width.taps;
    if (!step_fits()) step_.all_layers = false;
    if (!step_fits()) {
      step_.all_rows = false;
      tile_.height.taps = 1;
    }
    if (step_.all_layers && step_.all_rows) {
      step_.channels = largest_divisor(view.input_channels, kMostStripWords / words());
      while (step_.channels > 1 && !step_fits()) {
        step_.channels = largest_divisor(view.input_channels, step_.channels - 1);
      }
    }
  }
  Tiling(const Convolution& view, const Target& target, const Config& config, Binding binding)
      : Tiling(view, target, config["channels"], config["rows"], config["columns"], binding) {}

  bool is_sound() const {
    return accumulators() <= kMostAccumulators && step_fits() &&
           compiles_quickly(target_, 0, 4 * channels_ * tile_.rows);  // the stores
  }
  /// Whether its kernel is right and of a sane size, though it may be slow.
  bool is_valid() const {
    return channels_ <= conv_.output_channels && tile_.columns <= tile_.max_columns() &&
           products() <= kMostProducts && compiles_quickly(target_, products(), 0);
  }
  const StripTile& tile() const { return tile_; }
  int64_t step_channels() const { return step_.channels; }

  Config config(int threads) const {
    return {{"threads", threads},
            {"channels", channels_},
            {"rows", tile_.rows},
            {"columns", tile_.columns}};
  }

  int64_t count() const {
    return conv_.batch * conv_.groups * ceil_div(conv_.output_channels, channels_) *
           conv_.axes[0].output * tile_.row_tiles() * tile_.column_tiles();
  }

  /// A rough time in cycles: the instructions that the busiest scheduler issues, slowed where it
  /// has too few subgroups to hide their latency.
  double cycles(const Target& target) const {
    const auto subgroups = static_cast<double>(
        ceil_div(count(), int64_t{4} * target.subgroup_size * target.compute_units));

    const double resident = std::min({subgroups, 512 / static_cast<double>(registers()), 16.0});
    const auto latency = static_cast<double>(500 * steps());
    return subgroups * (instructions() * (1 + 1 / resident) + latency / resident);
  }

  Launch launch(int threads) const {
    Launch launch = sliding_launch("convolution/sliding/rows.kernel", conv_, binding_);
    step_.define(launch, conv_);
    tile_.define(launch);
    define_epilogue(launch, as_bound(conv_, binding_), tile_.columns, kAlongRow);
    if (checks_rows()) launch.extent("IS_ALIGNED", widest_pack(conv_.input, 4) >= tile_.vector());
    if (checks_stores())
      launch.extent("STORES_ALIGN", widest_pack(conv_.output, 4) >= tile_.columns);
    launch.grid(ceil_div(count(), threads), threads)
        .constant("CHANNELS", channels_)
        .constant("CHECKS_ROWS", checks_rows())
        .constant("CHECKS_STORES", checks_stores())
        .extent("TILE_COUNT", count())
        .constant("WEIGHT_VECTOR", weight_vector())
        .constant("WEIGHT_PACKS", weight_packs());
    allow_registers(launch, target_, registers(), binding_);
    return launch;
  }

 private:
  bool checks_rows() const { return tile_.expects_aligned_rows && tile_.vector() > 1; }
  bool checks_stores() const {
    return binding_ == Binding::generic && conv_.output.strides[4] == 1 && tile_.columns > 1 &&
           compiles_quickly(target_, 0, 5 * channels_ * tile_.rows);
  }
  int64_t accumulators() const { return int64_t{channels_} * tile_.rows * tile_.columns; }
  int64_t planes() const { return step_.channels * (step_.all_layers ? conv_.axes[0].filter : 1); }
  int64_t step_taps() const { return planes() * tile_.height.taps * tile_.width.taps; }
  int64_t steps() const { return conv_.input_channels * conv_.taps() / step_taps(); }
  int64_t products() const { return step_taps() * accumulators(); }
  int64_t words() const { return planes() * tile_.slots() * tile_.strip_words(); }
  /// A plane's strips are widened to f32 for as long as its products take.
  int64_t registers() const {
    const int64_t weights = std::min<int64_t>(step_taps() * channels_, 48);
    return 20 + accumulators() + words() + words() / planes() + weights / 2 +
           channels_ * later_channel_operands(conv_);
  }
  int64_t strip_elements() const {
    return std::min(tile_.width.reach(tile_.columns), tile_.columns * tile_.width.taps);
  }
  int64_t strip_loads() const {
    return ceil_div(strip_elements(), tile_.vector()) + (tile_.width.padding > 0 ? 1 : 0) +
           (checks_rows() ? strip_elements() : 0);
  }
  bool step_fits() const {
    if (products() > kMostProducts || words() > kMostStripWords) return false;
    const int64_t accesses = planes() * tile_.slots() * strip_loads() +
                             std::max(step_taps() * channels_, weight_packs());
    return products() == tile_.width.taps || compiles_quickly(target_, products(), accesses);
  }

  /// Of one thread. A load or a store counts as the several issue slots that it keeps its unit
  /// busy.
  double instructions() const {
    constexpr int64_t kAccess = 5;
    const int64_t weights = step_taps() * channels_;
    const int64_t step = products() +
                         planes() * tile_.slots() * (strip_elements() + kAccess * strip_loads()) +
                         weights + 2 * weights / weight_vector();
    const int64_t stores = ceil_div(tile_.columns, widest_pack(conv_.output, 4));
    const int64_t store_row = tile_.columns + (stores > 2 ? 40 + kAccess * stores : 8 * stores);
    return static_cast<double>(60 + steps() * step + int64_t{channels_} * tile_.rows * store_row);
  }

  /// The widest packs in which every thread's weights of every step lie alike.
  int64_t weight_vector() const {
    const Operand& weight = conv_.weight;
    if (weight.span() != weight.elements()) return 1;
    const WeightStrides strides = conv_.weight_strides();
    int64_t vector = std::min(weight.alignment, kFullAlignment) / size_of(weight.dtype);
    const auto divide = [&](bool applies, int64_t stride) {
      if (applies) vector = core::power_of_two_factor(stride, vector);
    };
    divide(true, weight.elements());
    divide(conv_.groups > 1, strides.group);
    divide(channels_ < conv_.output_channels, channels_ * strides.output_channel);
    divide(true, (conv_.output_channels - channels_) * strides.output_channel);
    divide(step_.channels < conv_.input_channels, step_.channels * strides.input_channel);
    divide(!step_.all_layers, strides.taps[0]);
    divide(!step_.all_rows, strides.taps[1]);
    return vector;
  }

  /// The packs from a step's first weight to its last, if they are few. Unused ones cost nothing.
  int64_t weight_packs() const {
    constexpr int64_t kMostPacks = 128;
    const WeightStrides strides = conv_.weight_strides();
    const int64_t last =
        (channels_ - 1) * strides.output_channel + (step_.channels - 1) * strides.input_channel +
        (planes() / step_.channels - 1) * strides.taps[0] +
        (tile_.height.taps - 1) * strides.taps[1] + (tile_.width.taps - 1) * strides.taps[2];
    const int64_t packs = last / weight_vector() + 1;
    return packs <= kMostPacks ? packs : 1;
  }

  const Convolution& conv_;
  const Target& target_;
  Binding binding_;
  int channels_;
  FilterStep step_;
  StripTile tile_;
};

RankedConfigs ranked_configs(const Convolution& view, const Target& target, int threads) {
  RankedConfigs ranked;
  const int most_columns = kFullAlignment / size_of(view.dtype());
  for (int channels = 1; channels <= std::min<int64_t>(view.output_channels, 16); ++channels) {
    const bool is_even_share = view.output_channels % channels == 0 || channels % 4 == 0;
    for (const int rows : {1, 2, 4, 7}) {
      if (!is_even_share || rows > view.axes[1].output) continue;
      for (int columns = 1; columns <= most_columns; columns *= 2) {
        const Tiling tiling(view, target, channels, rows, columns);
        if (tiling.is_sound()) ranked.add(tiling.cycles(target), tiling.config(threads));
      }
    }
  }
  return ranked;
}

class RowWindow final : public ConvolutionVariant {
 public:
  /// Which problems a variant takes, so that no two try the same kernels.
  enum class Filters { pointwise, one_row, several_rows };

  RowWindow(std::string_view name, Filters filters) : name_(name), filters_(filters) {}

  std::string_view name() const override { return name_; }
  bool has_generic_form() const override { return true; }

  Fit fit(const Convolution& conv, const Target& target) const override {
    if (std::string obstacle = obstacle_to(conv, target); !obstacle.empty()) {
      return Fit::refused(std::move(obstacle));
    }
    constexpr int64_t kLargeFilter = 25;

    return Fit::good_if(
        has_contiguous_rows(conv) && suits_scalar_units(conv, target) &&
        (conv.taps() <= kLargeFilter || conv.groups > 1 || target.subgroup_size == 32));
  }

  std::vector<Config> configs(const Convolution& conv, const Target& target) const override {
    const bool is_promising = has_contiguous_rows(conv) && suits_scalar_units(conv, target);
    return ranked_configs(view_of(conv), target, workgroup_size_near(kThreads, target))
        .best(is_promising ? 5 : 1);
  }

  bool can_reuse(const Convolution& conv, const Target& target,
                 const Config& config) const override {
    const bool is_in_range =
        has_setting(config, "threads", target.subgroup_size, target.max_workgroup_size) &&
        has_power_of_two(config, "threads", 1024) && has_setting(config, "channels", 1, 16) &&
        has_setting(config, "rows", 1, 7) && has_power_of_two(config, "columns", 8);
    if (!is_in_range) return false;
    return Tiling(view_of(conv), target, config, Binding::generic).is_valid();
  }

  Plan plan(const Convolution& conv, const Target& target, const Config& config,
            Binding binding) const override {
    return {.launches = {Tiling(view_of(conv), target, config, binding).launch(config["threads"])}};
  }

  KernelTiling tiling(const Convolution& conv, const Target& target,
                      const Config& config) const override {
    const Convolution view = view_of(conv);
    const Tiling tiling(view, target, config, Binding::specialized);
    const StripTile& tile = tiling.tile();
    const int64_t rows =
        std::min(ceil_div(config["threads"], tile.column_tiles()) * tile.rows, tile.height.output);
    const bool rows_are_images = view.batch != conv.batch;
    return {.channel_step = tiling.step_channels(),
            .pixels = int64_t{config["threads"]} * tile.rows * tile.columns,
            .input_channels = conv.input_channels,
            .output_channels = config["channels"],
            .rows = rows_are_images ? 1 : rows,
            .batch = rows_are_images ? rows : 1};
  }

 private:
  static Filters filters_of(const Convolution& conv) {
    if (conv.is_pointwise()) return Filters::pointwise;
    return conv.taps() == conv.axes[2].filter ? Filters::one_row : Filters::several_rows;
  }

  std::string obstacle_to(const Convolution& conv, const Target& target) const {
    constexpr int64_t kMostChannels = 16;
    constexpr int64_t kMostProductsOfOutput = 1 << 16;
    if (std::string obstacle = obstacle_to_sliding(conv); !obstacle.empty()) return obstacle;
    if (filters_of(conv) != filters_) {
      return filters_ == Filters::pointwise ? "the filter is not pointwise"
             : filters_ == Filters::one_row ? "the filter is not one sliding row"
                                            : "the filter has only one row";
    }
    if (filters_ != Filters::one_row &&
        std::min(conv.input_channels, conv.output_channels) > kMostChannels) {
      return "a group has more than 16 input and output channels";
    }
    if (conv.reference_cost() > kMostProductsOfOutput) return "an output has too many products";
    const Convolution view = view_of(conv);
    const Tiling smallest(view, target, 1, 1, 1);
    if (!smallest.is_sound()) return "a row of the filter does not fit the registers";
    return smallest.tile().obstacle();
  }

  std::string_view name_;
  Filters filters_;
};

}  // namespace
}  // namespace tilewright::kernels::sliding

namespace tilewright::kernels {

using sliding::RowWindow;

const Variant* row_window_convolution() {
  return new RowWindow("row_window", RowWindow::Filters::several_rows);
}

const Variant* register_tiled_1d_convolution() {
  return new RowWindow("register_tiled_1d", RowWindow::Filters::one_row);
}

const Variant* channel_reduction_convolution() {
  return new RowWindow("channel_reduction", RowWindow::Filters::pointwise);
}

}  // namespace tilewright::kernels
