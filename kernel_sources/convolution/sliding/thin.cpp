// Dense convolutions with few channels and channels-last outputs, on NVIDIA's tensor cores.
#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/convolution/sliding/view.hpp"

namespace tilewright::kernels::sliding {
namespace {

constexpr int kPackElements = 8;
constexpr int64_t kMostSteps = 80;  // they are unrolled
constexpr int64_t kMostFilterBytes = 80 << 10;

/// Of two times that mostly hide one another.
int64_t overlapping(int64_t first, int64_t second) {
  return std::max(first, second) + std::min(first, second) / 4;
}

/// How the rows of the input lie in shared memory, and what a row of the filter reads of them.
struct Lines {
  explicit Lines(const Convolution& conv)
      : width(sliding_axes(conv)[2]), has_units(conv.input_channels % kPackElements == 0) {
    if (has_units) {
      // An odd number of packs puts the pixels of an ldmatrix into different banks.
      pixel_pitch = conv.input_channels | kPackElements;
      row_terms = width.taps * conv.input_channels;
    } else {
      // Every window has to start at the same half of a word.
      pixel_pitch = conv.input_channels + conv.input_channels * width.step % 2;
      skipped = round_up(width.padding * pixel_pitch, kPackElements) - width.padding * pixel_pitch;
      row_terms = round_up(skipped % 2 + width.reach() * pixel_pitch, 2);
    }
    steps = ceil_div(conv.axes[0].filter * conv.axes[1].filter * row_terms, 16);
  }

  int64_t packs(int64_t columns) const {
    return ceil_div(skipped + width.reach(columns) * pixel_pitch, kPackElements);
  }
  /// A quad's read that runs on into the filter's next row should go on through the banks too.
  int64_t pitch(int64_t columns) const {
    return packs(columns) + (has_units ? 0 : (ceil_div(row_terms, 8) - packs(columns)) & 7);
  }

  SlidingAxis width;
  bool has_units;
  int64_t pixel_pitch = 0;
  int64_t skipped = 0;
  int64_t row_terms = 0;
  int64_t steps = 0;
};

class Tiling {
 public:
  Tiling(const Convolution& view, const Target& target, const Config& config)
      : conv_(view),
        target_(target),
        lines_(view),
        tile_(strip_tile(view, {}, config["rows"], config["columns"])),
        m_tiles_(config["pixels"] / 16),
        n_tiles_(config["channels"] / 8),
        warps_(config["warps"]),
        stages_(config["stages"]) {}

  bool fits() const { return storage_bytes() <= target_.dynamic_shared_bytes; }
  /// Whether every warp has a few items, and a second stage a tile to hold.
  bool is_balanced() const {
    return items() >= warps_ && items() <= 3 * warps_ && (stages_ == 1 || tiles() > slots());
  }

  /// A rough time in cycles. A compute unit is bound by its warps' instructions or by its share of
  /// memory, and each wave of workgroups also waits for its first copy and for one warp's items.
  double cycles() const {
    const int64_t each = ceil_div(workgroups(), target_.compute_units);
    const int64_t resident = std::min(resident_workgroups(), each);
    const int64_t products = m_tiles_ * n_tiles_;
    const int64_t item =
        lines_.steps * std::max(4 * m_tiles_ + 2 * n_tiles_, 3 * products / 2) + 4 * products + 20;
    const int64_t patch_packs = patch_lines() * lines_.packs(tile_.columns);
    const int64_t work = items() * item + patch_packs / (copies_packs() ? 6 : 1);
    const int64_t pixel_bytes = 2 * (conv_.output_channels + conv_.input_channels);
    const int64_t memory = int64_t{tile_.rows} * tile_.columns * pixel_bytes / 14 + patch_packs / 4;
    const int64_t alone = ceil_div(items(), warps_) * (4 * item + 100) + 200;
    const int64_t rounds = ceil_div(tiles(), workgroups());
    const int64_t overlapped = overlapping(work, memory);
    const int64_t busy = each * (rounds * overlapped + filter_bytes() / 64);
    const int64_t waiting = ceil_div(each, resident) * (1200 + rounds * alone / 2);
    // Tiles that are dealt out in advance end less evenly than those that the hardware deals, and
    // more warps wait longer for one another.
    return static_cast<double>(overlapping(busy, waiting) + alone) * (stages_ > 1 ? 1.1 : 1) *
           (warps_ > 4 && resident_workgroups() > 1 ? 1.2 : 1);
  }

  Plan plan(Binding binding) const {
    constexpr int kPackingThreads = 128;
    Plan plan;
    const Place packed = plan.add_packed(filter_bytes());
    Launch packing = weights_launch("convolution/sliding/pack_thin_weights.cu", conv_, binding);
    define_filter(packing, packed);
    packing.grid(ceil_div(filter_bytes() / 4, kPackingThreads), kPackingThreads);

    Launch launch = sliding_launch("convolution/sliding/thin.cu", conv_, binding);
    define_filter(launch, packed);
    tile_.define_geometry(launch);
    launch.grid(workgroups(), static_cast<int>(kWarp * warps_))
        .dynamic_shared(static_cast<int>(storage_bytes()))
        .resident_workgroups(static_cast<int>(resident_workgroups()))
        .constant("STORAGE_BYTES", storage_bytes())
        .constant("M_TILES", m_tiles_)
        .constant("LINE_PACKS", lines_.packs(tile_.columns))
        .constant("LINE_PITCH", lines_.pitch(tile_.columns))
        .constant("STAGES", stages_)
        .extent("TILE_COUNT", tiles())
        .extent("WORKGROUPS", workgroups())
        .extent("COPIES_PACKS", copies_packs());
    const auto run = static_cast<int>(
        core::power_of_two_factor(2 * n_tiles_, conv_.epilogue.longest_run(kAlongChannels)));
    conv_.epilogue.define(launch, {.run = run, .axes = kAlongChannels});
    plan.packing = {std::move(packing)};
    plan.launches = {std::move(launch)};
    return plan;
  }

 private:
  void define_filter(Launch& launch, const Place& packed) const {
    launch.address("PACKED", packed)
        .constant("N_TILES", n_tiles_)
        .constant("PIXEL_PITCH", lines_.pixel_pitch)
        .constant("SKIPPED", lines_.skipped)
        .constant("ROW_TERMS", lines_.row_terms)
        .constant("TAP_DISTANCE", lines_.width.dilation);
  }

  bool copies_packs() const {
    if (lines_.has_units) return widest_pack(conv_.input, 1) == kPackElements;
    // Seen with its channels and columns as one axis.
    TensorSpec rows = conv_.input;
    const bool is_dense = (rows.shape[1] == 1 || rows.strides[1] == 1) &&
                          rows.strides[4] == lines_.pixel_pitch &&
                          rows.shape[1] == lines_.pixel_pitch;
    rows.shape[4] *= std::exchange(rows.shape[1], 1);
    rows.strides[4] = 1;
    return is_dense && widest_pack(rows, 4) == kPackElements;
  }

  int64_t passes() const { return ceil_div(conv_.output_channels, 8 * n_tiles_); }
  int64_t items() const { return int64_t{tile_.rows} * tile_.columns / (16 * m_tiles_) * passes(); }
  int64_t patch_lines() const { return conv_.axes[0].filter * tile_.height.reach(tile_.rows); }
  int64_t filter_bytes() const { return passes() * lines_.steps * n_tiles_ * 256; }

  /// The kernel asserts that it agrees.
  int64_t storage_bytes() const {
    const int64_t operands = std::max<int64_t>(std::ssize(conv_.epilogue.channel_operands), 1);
    return filter_bytes() + 16 * stages_ * patch_lines() * lines_.pitch(tile_.columns) +
           32 * passes() * n_tiles_ * operands;
  }

  int64_t resident_workgroups() const {
    const int64_t words = m_tiles_ * n_tiles_ * (4 + 2 * std::ssize(conv_.epilogue.full_operands));
    const int64_t registers = round_up(48 + words + 4 * m_tiles_, 8);
    return fitting_workgroups(target_, warps_, registers, storage_bytes());
  }

  int64_t tiles() const {
    return conv_.batch * conv_.axes[0].output * tile_.row_tiles() * tile_.column_tiles();
  }
  int64_t slots() const { return resident_workgroups() * target_.compute_units; }
  int64_t workgroups() const { return stages_ == 1 ? tiles() : std::min(tiles(), slots()); }

  const Convolution& conv_;
  const Target& target_;
  Lines lines_;
  StripTile tile_;
  int64_t m_tiles_;
  int64_t n_tiles_;
  int64_t warps_;
  int64_t stages_;
};

/// The rows and columns of tiles that are made of items of so many `pixels`.
std::vector<std::pair<int64_t, int64_t>> tile_shapes(const Convolution& view, int64_t pixels) {
  const int64_t height = view.axes[1].output;
  const int64_t width = view.axes[2].output;
  std::vector<std::pair<int64_t, int64_t>> shapes;
  const auto add = [&](int64_t rows, int64_t columns) {
    if (std::ranges::count(shapes, std::pair(rows, columns)) == 0)
      shapes.emplace_back(rows, columns);
  };
  for (const int64_t items : {1, 2, 4, 8, 16}) {
    if (height == 1) {
      add(1, std::min(items * pixels, round_up(width, pixels)));
      continue;
    }
    const int64_t columns = round_up(equal_part(width, 8 * items), 8);
    for (int64_t rows = pixels / 8; rows <= 16; rows *= 2) add(rows, columns);
  }
  return shapes;
}

class Thin final : public ConvolutionVariant {
 public:
  std::string_view name() const override { return "thin_layer_mma"; }
  bool has_generic_form() const override { return true; }

  Fit fit(const Convolution& conv, const Target& target) const override {
    if (std::string obstacle = obstacle_to(conv, target); !obstacle.empty()) {
      return Fit::refused(std::move(obstacle));
    }
    return Fit::good_if(is_promising(conv, target));
  }

  std::vector<Config> configs(const Convolution& conv, const Target& target) const override {
    const Convolution view = with_joined_pixels(conv);
    const int64_t outputs = conv.output_channels;
    RankedConfigs ranked;
    for (const int64_t channels : {8, 16, 32, 64}) {
      if (channels < std::min<int64_t>(outputs, 32) ||
          channels >= std::max<int64_t>(2 * outputs, 16))
        continue;
      for (const int64_t pixels : {16, 32, 64}) {
        // Tall items pay only where many steps share their weights.
        if (pixels == 64 && (channels > 16 || Lines(conv).steps < 16)) continue;
        for (const auto& [rows, columns] : tile_shapes(view, pixels)) {
          for (const auto& [warps, stages] : {std::pair(4, 1), {4, 2}, {8, 1}, {8, 2}}) {
            const Config config = config_of(channels, pixels, rows, columns, warps, stages);
            const Tiling tiling(view, target, config);
            if (tiling.fits() && tiling.is_balanced()) ranked.add(tiling.cycles(), config);
          }
        }
      }
    }
    std::vector<Config> configs = ranked.best(is_promising(conv, target) ? 5 : 2);
    if (configs.empty()) configs = {smallest_config()};
    return configs;
  }

  bool can_reuse(const Convolution& conv, const Target& target,
                 const Config& config) const override {
    const bool is_in_range =
        has_power_of_two(config, "channels", 64) && config["channels"] >= 8 &&
        has_power_of_two(config, "pixels", 64) && config["pixels"] >= 16 &&
        has_power_of_two(config, "rows", 16) && has_setting(config, "columns", 8, 1024) &&
        has_power_of_two(config, "warps", 8) && has_setting(config, "stages", 1, 2);
    if (!is_in_range) return false;
    const bool has_whole_items =
        config["rows"] == 1 ? config["columns"] % config["pixels"] == 0
                            : config["columns"] % 8 == 0 && 8 * config["rows"] >= config["pixels"];
    return has_whole_items && Tiling(with_joined_pixels(conv), target, config).fits();
  }

  Plan plan(const Convolution& conv, const Target& target, const Config& config,
            Binding binding) const override {
    return Tiling(with_joined_pixels(conv), target, config).plan(binding);
  }

  KernelTiling tiling(const Convolution& conv, const Target& /*target*/,
                      const Config& config) const override {
    const int64_t pixels = int64_t{config["rows"]} * config["columns"];
    return {.channel_step = conv.input_channels,
            .pixels = pixels,
            .input_channels = conv.input_channels,
            .output_channels = conv.output_channels,
            .rows = config["rows"],
            .base_m = 16,
            .base_n = 8,
            .base_k = 16,
            .steps_m = pixels / 16,
            .steps_n = ceil_div(conv.output_channels, 8),
            .input_steps_k = Lines(conv).steps,
            .weight_steps_k = Lines(conv).steps,
            .input_shared_buffers = config["stages"]};
  }

 private:
  static Config config_of(int64_t channels, int64_t pixels, int64_t rows, int64_t columns,
                          int64_t warps, int64_t stages) {
    return {{"channels", channels}, {"pixels", pixels}, {"rows", rows},
            {"columns", columns},   {"warps", warps},   {"stages", stages}};
  }
  static Config smallest_config() { return config_of(8, 16, 1, 16, 4, 1); }

  /// With more channels a GEMM's tiles are full, and Hopper's fills them even for few outputs. A
  /// small problem does not repay a launch that packs its weights every time.
  static bool is_promising(const Convolution& conv, const Target& target) {
    if (!conv.constant_weight && conv.output.elements() + conv.input.elements() < 1 << 21)
      return false;
    if (conv.is_pointwise()) return std::min(conv.input_channels, conv.output_channels) <= 48;
    return conv.input_channels < 32 || (conv.output_channels <= 16 && !target.is_hopper());
  }

  static std::string obstacle_to(const Convolution& conv, const Target& target) {
    if (std::string obstacle = obstacle_to_warp_products(conv, target); !obstacle.empty()) {
      return obstacle;
    }
    if (std::string obstacle = obstacle_to_sliding(conv); !obstacle.empty()) return obstacle;
    if (conv.groups > 1) return "it has groups";
    // The other layout would make many small accesses, which only a few channels can afford.
    if ((conv.input.strides[1] != 1 && conv.input_channels > 4) ||
        (conv.output.strides[1] != 1 && conv.output_channels > 4) ||
        (conv.input.strides[1] != 1 && conv.output.strides[1] != 1)) {
      return "it is not channels-last";
    }
    const int64_t steps = Lines(conv).steps;
    if (steps > kMostSteps || 32 * steps * conv.output_channels > kMostFilterBytes ||
        !Tiling(with_joined_pixels(conv), target, smallest_config()).fits()) {
      return "the filter is too large for shared memory";
    }
    return {};
  }
};

}  // namespace
}  // namespace tilewright::kernels::sliding

namespace tilewright::kernels {

const Variant* thin_layer_mma_convolution() { return new sliding::Thin; }

}  // namespace tilewright::kernels
