// The variants share their tiles and the depthwise layer, and differ in how they compute a row of
// the pointwise one.
#include <algorithm>
#include <string>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/convolution/sliding/view.hpp"
#include "kernel_sources/expanded_conv/problem.hpp"

namespace tilewright::kernels {
namespace {

using sliding::equal_part;

constexpr AxisRange kAlongChannels = {1, 1};
constexpr int kPack = 8;  ///< 16-bit elements in 16 bytes
constexpr int kMostRows = 32;
constexpr int kMostColumns = 14;
constexpr int kMostSubgroups = 8;
constexpr int kMostRegisters = 168;
/// Of instructions. A longer kernel waits for its own code.
constexpr double kMostUnrolled = 5000;

/// A thread's tile, and the threads of a workgroup.
struct Tiling {
  Tiling(const ExpandedConv& problem, const Target& target, const Config& config, int tiles)
      : tile{.height = problem.height,
             .width = problem.width,
             .rows = config["rows"],
             .columns = config["columns"]},
        channels(config["channels"]),
        subgroups(config["subgroups"]),
        tiles(tiles),
        tile_count(problem.images() * tile.row_tiles() * tile.column_tiles()),
        block_channels(subgroups * target.subgroup_size / tiles * channels),
        workgroups(ceil_div(tile_count, tiles) * ceil_div(problem.hidden(), block_channels)) {}

  int64_t strip_length() const { return tile.width.reach(tile.columns); }
  int64_t open_rows() const { return ceil_div(tile.height.taps, tile.height.step); }
  /// Of a slot, in whole pairs for each tile.
  int64_t staged_pixels() const { return round_up(strip_length(), 2) * tiles; }

  StripTile tile;
  int64_t channels, subgroups, tiles;
  int64_t tile_count, block_channels, workgroups;
};

/// What the pointwise layer asks of a thread and of its workgroup.
struct Demand {
  int64_t registers = 0;
  int64_t shared_bytes = 0;
  double per_slot = 0, per_value = 0;  ///< instructions
};

class ExpandedConvVariant : public core::VariantOf<ExpandedConv> {
 public:
  bool has_generic_form() const final { return true; }

  Fit fit(const ExpandedConv& problem, const Target& target) const final {
    if (std::string reason = obstacle(problem, target); !reason.empty()) {
      return Fit::refused(std::move(reason));
    }
    if (configs(problem, target).empty()) return Fit::refused("the input has too many channels");
    return Fit::good();
  }

  std::vector<Config> configs(const ExpandedConv& problem, const Target& target) const final {
    // The estimate knows little about the number of subgroups, so each tile has two tries.
    std::vector<Config> all;
    for (const int channels : channel_choices(problem)) {
      const int64_t needed =
          ceil_div(problem.hidden(), target.subgroup_size / tiles(problem, target) * channels);
      for (const int columns : {7, 4, 2, 1}) {
        for (const int rows : {kMostRows, 14, 7, 4, 2, 1}) {
          for (const int most_subgroups : {5, 2}) {
            add_unless_present(all, {{"rows", equal_part(problem.height.output, rows)},
                                     {"columns", equal_part(problem.width.output, columns)},
                                     {"channels", channels},
                                     {"subgroups", equal_part(needed, most_subgroups)}});
          }
        }
      }
    }
    RankedConfigs ranked;
    for (const Config& config : all) {
      if (can_reuse(problem, target, config)) ranked.add(cycles(problem, target, config), config);
    }
    return ranked.best(8);
  }

  bool can_reuse(const ExpandedConv& problem, const Target& target,
                 const Config& config) const final {
    if (!has_setting(config, "rows", 1, kMostRows) ||
        !has_setting(config, "columns", 1, kMostColumns) ||
        !has_setting(config, "subgroups", 1, kMostSubgroups) ||
        !has_setting(config, "channels", 1, 4) ||
        std::ranges::count(channel_choices(problem), config["channels"]) == 0) {
      return false;
    }
    const Tiling tiling = tiling_of(problem, target, config);
    return tiling.subgroups * target.subgroup_size <= target.max_workgroup_size &&
           registers(problem, target, tiling) <= kMostRegisters &&
           demand(problem, target, tiling).shared_bytes <= target.shared_bytes;
  }

  Plan plan(const ExpandedConv& problem, const Target& target, const Config& config,
            Binding binding) const final {
    const Tiling tiling = tiling_of(problem, target, config);
    const auto within_thread = [&](int elements) {
      return std::min(elements, static_cast<int>(tiling.channels));
    };
    Launch launch(kernel_text(file()), binding, core::needs_wide_indices(problem));
    tiling.tile.define_geometry(launch);
    launch.grid(tiling.workgroups, static_cast<int>(tiling.subgroups) * target.subgroup_size)
        .constant("CHANNELS", tiling.channels)
        .constant("TILES", tiling.tiles)
        .extent("TILE_COUNT", tiling.tile_count)
        .constant("IS_UNROLLED", instructions(problem, target, tiling) <= kMostUnrolled)
        .constant("DTYPE", problem.input.dtype)
        .constant("INPUT_CHANNELS", problem.channels())
        .constant("HIDDEN", problem.hidden())
        .address("INPUT", problem.input)
        .extents("INPUT_STRIDE", problem.input.strides)
        .address("HIDDEN_WEIGHT", problem.hidden_weight)
        .constants("HIDDEN_WEIGHT_STRIDE", problem.hidden_weight.strides)
        .address("WEIGHT", problem.weight)
        .constants("WEIGHT_STRIDE", problem.weight.strides)
        .constant("WEIGHT_VECTOR", within_thread(widest_access(problem.weight, {0, 0})));
    problem.define_hidden_bias(launch);
    define_activation(launch, problem);
    problem.epilogue.define(launch,
                            {.run = within_thread(problem.epilogue.longest_run(kAlongChannels)),
                             .axes = kAlongChannels,
                             .bias_in_accumulator = true,
                             .also_calls = problem.hidden_activation});
    define_expansion(launch, problem, target, tiling);
    allow_registers(launch, target, registers(problem, target, tiling));
    return {.launches = {std::move(launch)}};
  }

 protected:
  virtual std::string_view file() const = 0;
  /// Why it cannot serve the problem; empty if it can.
  virtual std::string obstacle(const ExpandedConv& problem, const Target& target) const = 0;
  /// Of a workgroup.
  virtual int tiles(const ExpandedConv& /*problem*/, const Target& /*target*/) const { return 4; }
  /// How many hidden channels a thread may have.
  virtual std::vector<int> channel_choices(const ExpandedConv& problem) const = 0;
  virtual Demand demand(const ExpandedConv& problem, const Target& target,
                        const Tiling& tiling) const = 0;
  virtual void define_expansion(Launch& launch, const ExpandedConv& problem, const Target& target,
                                const Tiling& tiling) const = 0;
  virtual void define_activation(Launch& launch, const ExpandedConv& problem) const {
    define_function_body(launch, "HIDDEN_STATEMENTS", problem.hidden_activation, "value");
  }

 private:
  Tiling tiling_of(const ExpandedConv& problem, const Target& target, const Config& config) const {
    return {problem, target, config, tiles(problem, target)};
  }

  int64_t registers(const ExpandedConv& problem, const Target& target, const Tiling& tiling) const {
    constexpr int64_t kForAddresses = 32;
    const int64_t sums = tiling.open_rows() * tiling.tile.columns;
    return tiling.channels * (sums + tiling.strip_length() + problem.taps() + 2) + kForAddresses +
           demand(problem, target, tiling).registers;
  }

  /// Of one thread.
  double instructions(const ExpandedConv& problem, const Target& target,
                      const Tiling& tiling) const {
    constexpr double kToStart = 150, kPerSlot = 20, kPerActivation = 3, kPerOutput = 6;
    const auto values = static_cast<double>(tiling.strip_length() * tiling.channels);
    const auto outputs =
        static_cast<double>(tiling.channels * tiling.tile.rows * tiling.tile.columns);
    const Demand pointwise = demand(problem, target, tiling);
    const double per_slot =
        kPerSlot + pointwise.per_slot + values * (pointwise.per_value + kPerActivation);
    return kToStart +
           static_cast<double>(2 * (tiling.channels * problem.taps() + pointwise.registers)) +
           static_cast<double>(tiling.tile.slots()) * per_slot +
           outputs * (static_cast<double>(problem.taps()) + kPerOutput);
  }

  // Issuing instructions is the limit, unless there are too few subgroups to hide their latency.
  double cycles(const ExpandedConv& problem, const Target& target, const Config& config) const {
    constexpr double kSchedulers = 4, kFewestThatHide = 2, kStartLatency = 1000;
    const Tiling tiling = tiling_of(problem, target, config);
    const int64_t resident = sliding::fitting_workgroups(
        target, tiling.subgroups, round_up(registers(problem, target, tiling), 8), 0);
    const int64_t each = ceil_div(tiling.workgroups, target.compute_units);
    const auto waves = static_cast<double>(ceil_div(each, resident));
    return waves * kStartLatency +
           instructions(problem, target, tiling) *
               std::max(static_cast<double>(each * tiling.subgroups) / kSchedulers,
                        waves * kFewestThatHide);
  }
};

int input_vector(const ExpandedConv& problem) {
  return std::min(widest_access(problem.input, kAlongChannels),
                  widest_access(problem.hidden_weight, kAlongChannels));
}

std::string obstacle_to_staging(const ExpandedConv& problem) {
  if (size_of(problem.input.dtype) != 2) return "it needs f16 or bf16";
  if (input_vector(problem) != kPack) return "the input channels are not in packs of 16 bytes";
  return problem.hidden() % 2 == 0 ? "" : "the number of hidden channels is odd";
}

/// The host's side of staging.kernel.
struct Staging {
  int64_t stages, pixels, pixel_packs;

  int64_t pixel_bytes() const { return 16 * (pixel_packs | 1); }
  int64_t bytes() const { return stages * pixels * pixel_bytes(); }
  /// Of one thread, for each slot.
  int64_t copies(const Tiling& tiling) const {
    return ceil_div(tiling.strip_length() * pixel_packs * tiling.channels, tiling.block_channels);
  }
  void define(Launch& launch) const {
    launch.constant("STAGES", stages)
        .constant("STAGE_PIXELS", pixels)
        .constant("PIXEL_PACKS", pixel_packs);
  }
};

class MmaSync final : public ExpandedConvVariant {
  std::string_view name() const override { return "expand_mma_sync"; }
  std::string_view file() const override { return "expanded_conv/mma_sync.cu"; }

  std::string obstacle(const ExpandedConv& problem, const Target& target) const override {
    if (target.cuda_architecture() < 80) return "it needs CUDA on sm_80 or later";
    return obstacle_to_staging(problem);
  }

  std::vector<int> channel_choices(const ExpandedConv& problem) const override {
    return problem.hidden() % 4 == 0 ? std::vector{2, 4} : std::vector{2};
  }

  static Staging staging(const ExpandedConv& problem, const Tiling& tiling) {
    constexpr int64_t kBytesPerSubgroup = 12 << 10, kMostBytes = 48 << 10;
    Staging staging{1, tiling.staged_pixels(), problem.channels() / kPack};
    const int64_t room =
        std::min(kBytesPerSubgroup * tiling.subgroups, kMostBytes) / staging.bytes();
    const int64_t slots = tiling.tile.slots();
    staging.stages = std::max<int64_t>(slots <= room ? slots : std::min<int64_t>(room, 4), 2);
    return staging;
  }

  Demand demand(const ExpandedConv& problem, const Target& /*target*/,
                const Tiling& tiling) const override {
    const Staging staged = staging(problem, tiling);
    return {.registers = tiling.channels * staged.pixel_packs + 2 * staged.copies(tiling),
            .shared_bytes = staged.bytes(),
            .per_slot = 6 * static_cast<double>(staged.copies(tiling)),
            .per_value = static_cast<double>(staged.pixel_packs) / 2};
  }

  void define_expansion(Launch& launch, const ExpandedConv& problem, const Target& /*target*/,
                        const Tiling& tiling) const override {
    staging(problem, tiling).define(launch);
  }

  void define_activation(Launch& launch, const ExpandedConv& problem) const override {
    const std::string text = problem.hidden_activation.text();
    if (text == "silu(acc)" || text == "mul(acc,sigmoid(acc))") {
      launch.define("HIDDEN_STATEMENTS", "value = silu_by_tanh(value);");
    } else {
      ExpandedConvVariant::define_activation(launch, problem);
    }
  }
};

class Matrix final : public ExpandedConvVariant {
  std::string_view name() const override { return "expand_matrix"; }
  std::string_view file() const override { return "expanded_conv/matrix.kernel"; }

  static core::MatrixShape shape(const ExpandedConv& problem, const Target& target) {
    return target.matrix_shape(problem.input.dtype).value();
  }

  std::string obstacle(const ExpandedConv& problem, const Target& target) const override {
    if (target.cuda_architecture() >= 80) return "expand_mma_sync serves instead";
    const auto shape = target.matrix_shape(problem.input.dtype);
    if (!shape || shape->k % kPack != 0 || shape->m % 4 != 0 ||
        2 * target.subgroup_size % shape->m != 0) {
      return "the device has no matrix units for this dtype";
    }
    return obstacle_to_staging(problem);
  }

  int tiles(const ExpandedConv& problem, const Target& target) const override {
    return 2 * target.subgroup_size / shape(problem, target).m;
  }

  std::vector<int> channel_choices(const ExpandedConv& /*problem*/) const override { return {2}; }

  static Staging staging(const ExpandedConv& problem, const Target& target, const Tiling& tiling) {
    return {2, round_up(tiling.staged_pixels(), shape(problem, target).n),
            round_up(problem.channels(), shape(problem, target).k) / kPack};
  }

  Demand demand(const ExpandedConv& problem, const Target& target,
                const Tiling& tiling) const override {
    const Staging staged = staging(problem, target, tiling);
    const int64_t sums = tiling.subgroups * staged.pixels * (shape(problem, target).m + 4);
    return {
        .registers = 6 * staged.copies(tiling) + 8,
        .shared_bytes = staged.bytes() + tiling.block_channels * staged.pixel_bytes() + 4 * sums,
        .per_slot = 8 * static_cast<double>(staged.copies(tiling)),
        .per_value = 4 + static_cast<double>(staged.pixel_packs) / 2};
  }

  void define_expansion(Launch& launch, const ExpandedConv& problem, const Target& target,
                        const Tiling& tiling) const override {
    staging(problem, target, tiling).define(launch.matrix(shape(problem, target)));
  }
};

class Direct final : public ExpandedConvVariant {
  std::string_view name() const override { return "expand_direct"; }
  std::string_view file() const override { return "expanded_conv/direct.kernel"; }

  std::string obstacle(const ExpandedConv& /*problem*/, const Target& /*target*/) const override {
    return {};
  }

  std::vector<int> channel_choices(const ExpandedConv& problem) const override {
    std::vector<int> choices = {4, 2, 1};
    std::erase_if(choices, [&](int channels) { return problem.hidden() % channels != 0; });
    return choices;
  }

  Demand demand(const ExpandedConv& problem, const Target& /*target*/,
                const Tiling& tiling) const override {
    return {.registers = 4 * (tiling.channels + tiling.strip_length()),
            .per_value = static_cast<double>(problem.channels()) *
                         (1 + 1 / static_cast<double>(tiling.channels))};
  }

  void define_expansion(Launch& launch, const ExpandedConv& problem, const Target& /*target*/,
                        const Tiling& /*tiling*/) const override {
    launch.constant("INPUT_VECTOR", input_vector(problem));
  }
};

}  // namespace

const core::Kind& ExpandedConv::kind() const {
  static const auto& kind = *new core::Kind{.name = "expanded_conv",
                                            .fingerprint = folder_fingerprint("expanded_conv"),
                                            .variants = {new MmaSync, new Matrix, new Direct}};
  return kind;
}

}  // namespace tilewright::kernels
