// The variant that holds lines which lie side by side, as those of a channels-last tensor do.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "core/plan/cost_model.hpp"
#include "kernel_sources/configs.hpp"
#include "kernel_sources/normalization/variants.hpp"
#include "kernel_sources/rows/row_tiling.hpp"

namespace tilewright::kernels::normalization {
namespace {

constexpr int kRegisterFile = 1 << 16;
constexpr int kReservedSharedBytes = 1024;  ///< that CUDA's driver adds to each workgroup
constexpr int kMostStashes = 2;             ///< in one compute unit

/// A problem's tensors with the axes of slab.kernel: images, rows and columns.
struct Columns {
  static std::optional<Columns> of(const NormProblem& problem) {
    const int64_t width = group_width(problem);
    const int kept = problem.kept_rank;
    const int row_axes = problem.tensors.rank() - kept - (width > 1 ? 1 : 0);
    if (kept < 1 || kept > 2 || row_axes != 1) return std::nullopt;
    NormTensors tensors = problem.tensors;
    if (width > 1 && !tensors.join_groups(kept - 1)) return std::nullopt;
    tensors.arrange({kept - 2, kept, kept - 1});
    if (tensors.input.strides.back() != 1) return std::nullopt;
    const int pack = tensors.pack();
    return Columns{std::move(tensors), width, pack, 4 * state_words(problem)};
  }

  int64_t images() const { return tensors.input.shape[0]; }
  int64_t rows() const { return tensors.input.shape[1]; }
  int64_t row_packs() const { return tensors.input.shape[2] / pack; }
  int pack_bytes() const { return pack * size_of(tensors.input.dtype); }
  int64_t bytes() const { return images() * rows() * row_packs() * pack_bytes(); }
  int run() const { return static_cast<int>(std::gcd<int64_t>(pack, width)); }
  int64_t mailbox_bytes() const { return round_up(state_bytes, kPackBytes); }
  int runs() const { return pack / run(); }
  /// The fewest packs that are whole lines.
  int64_t period() const { return width / run(); }

  NormTensors tensors;
  int64_t width;
  int pack;
  int state_bytes;
};

/// A configuration but for its slab's width.
struct Shape {
  Config config(int64_t lanes, const Target& target) const {
    return {{"lanes", lanes},
            {"threads", workgroup_size_up_to(threads, target)},
            {"packs", packs},
            {"stash", stash},
            {"ahead", ahead}};
  }

  int threads, packs, stash = 0, ahead = 0;
};

/// What follows from a configuration.
struct Tiling {
  Tiling(const Columns& columns, const Config& config, const Target& target)
      : lanes(config["lanes"]),
        threads(config["threads"]),
        packs(config["packs"]),
        held(config["ahead"] != 0 ? 2 * packs : packs),
        stashes(config["stash"]),
        depth(std::max(threads / lanes, 1)),
        lines(lanes * columns.pack / columns.width),
        slabs(ceil_div(columns.row_packs(), lanes)),
        parties(columns.images() * slabs) {
    const auto shared_with = [&](int joined) {
      return int64_t{columns.state_bytes} * lanes * columns.runs() * (depth / joined + 1) +
             kPackBytes * (lines + 4);
    };
    while (shared_with(joined_layers) > target.shared_bytes &&
           std::has_single_bit<unsigned>(lanes) && lanes * joined_layers < target.subgroup_size) {
      joined_layers *= 2;
    }
    shared_bytes = shared_with(joined_layers);
    if (stashes > 0) {
      const int64_t room =
          (target.dynamic_shared_bytes + kReservedSharedBytes) / stashes - kReservedSharedBytes;
      stashed = std::max<int64_t>(room - shared_bytes, 0) / (int64_t{threads} * kPackBytes);
    }
    splits = choose_splits(ceil_div(columns.rows(), depth), target);
    rows_per_thread = ceil_div(columns.rows(), splits * depth);
    const int operand_words = 4 * static_cast<int>(columns.tensors.epilogue.full_operands.size());
    registers = 24 + held * std::max(columns.pack_bytes() / 4, 1) + operand_words +
                columns.runs() * columns.state_bytes / 4;
  }

  /// A party has at most one workgroup for each compute unit, so that it is resident at once.
  int64_t choose_splits(int64_t turns, const Target& target) const {
    constexpr int kFewestUnits = 4;
    const int64_t units = std::max(target.compute_units, kFewestUnits);
    const int64_t holding = std::min(ceil_div(turns, held + stashed), units);
    if (stashed == 0) return holding;
    // Few such workgroups fit a unit, so whole parties should fill every wave.
    const int64_t waves = ceil_div(parties, units / holding);
    return std::min(units / ceil_div(parties, waves), ceil_div(turns, packs));
  }

  int64_t steps() const { return ceil_div(rows_per_thread, packs); }
  int64_t workgroups() const { return parties * splits; }
  int64_t mailboxes() const { return lines * splits; }
  int resident() const {
    const auto fitting = static_cast<int>(kRegisterFile / (threads * round_up(registers, 8)));
    return stashed > 0 ? stashes : std::max(fitting, 1);
  }

  int lanes, threads, packs;
  int held;     ///< the packs in a thread's registers
  int stashes;  ///< the workgroups that share a unit's shared memory, if they fill it
  int depth;
  int64_t lines, slabs, parties;
  int joined_layers = 1;
  int64_t shared_bytes = 0, stashed = 0, splits = 1, rows_per_thread = 1;
  int registers = 0;
};

bool can_stash(const Columns& columns, const Target& target) {
  return target.backend == "cuda" && columns.pack_bytes() == kPackBytes;
}

bool is_valid(const Columns& columns, const Config& config, const Target& target) {
  constexpr int64_t kMostSteps = 1 << 14;  // an f32 sum of more would lose digits
  if (config["lanes"] % columns.period() != 0 || config["lanes"] > config["threads"]) return false;
  const Tiling tiling(columns, config, target);
  const int64_t board_bytes = tiling.parties * tiling.mailboxes() * columns.mailbox_bytes();
  return tiling.lines <= tiling.threads && tiling.shared_bytes <= target.shared_bytes &&
         tiling.steps() <= kMostSteps &&
         (tiling.splits == 1 || board_bytes <= columns.bytes() / 24 + (512 << 10));
}

/// In microseconds, on a GPU whose compute units are like Hopper's.
double estimate(const Columns& columns, const Tiling& tiling, const Target& target) {
  constexpr double kUnitBytes = 60e3, kShareOfMemoryBytes = 23e3, kInstructions = 170e3;
  constexpr double kMergeInstructions = 40, kElementInstructions = 12;
  constexpr double kLoadLatency = 1, kExchangeLatency = 1.3, kBoardLatency = 0.08;
  const auto real = [](int64_t value) { return static_cast<double>(value); };
  const int64_t slab_bytes = int64_t{tiling.lanes} * columns.pack_bytes();
  // Narrow slabs use part of each cache line, or even of a sector.
  const double scattering =
      tiling.slabs == 1
          ? 1
          : 1 + (slab_bytes % 32 == 0 ? 640 / real(slab_bytes) : 48) / real(slab_bytes);
  const double rows = real(tiling.rows_per_thread);
  const double passes = 2 + std::max(1 - real(tiling.held + tiling.stashed) / rows, 0.0);
  const double memory =
      real(columns.bytes()) * passes * scattering / (kShareOfMemoryBytes * target.compute_units);

  const double per_unit = real(ceil_div(tiling.workgroups(), target.compute_units));
  const double board = tiling.splits > 1 ? real(tiling.mailboxes()) : 0;
  const double moving =
      per_unit * (rows * tiling.depth * real(slab_bytes) * passes + board * columns.state_bytes) /
      kUnitBytes;
  const double merges = real(tiling.steps() * columns.runs() + 3) + board / tiling.threads;
  const double issuing =
      per_unit * tiling.threads *
      (rows * columns.pack * kElementInstructions + merges * kMergeInstructions) / kInstructions;
  const double waves = std::ceil(per_unit / tiling.resident());
  const double waiting = waves * (real(2 * tiling.steps()) * kLoadLatency +
                                  (tiling.splits > 1 ? kExchangeLatency : 0));
  // Only other workgroups on the unit can hide a wait.
  const double exposed = waiting / std::min<double>(tiling.resident(), per_unit);
  return std::max({memory, moving, issuing}) + (exposed + issuing) / 3 +
         waves * std::sqrt(board) * kBoardLatency;
}

/// Slabs of about 32 to 1024 bytes, if possible such that they divide a row.
std::vector<int64_t> lane_counts(const Columns& columns) {
  std::vector<int64_t> counts;
  for (int bytes = 32; bytes <= 1024; bytes *= 2) {
    const int64_t least =
        std::min(round_up(bytes / columns.pack_bytes(), columns.period()), columns.row_packs());
    int64_t lanes = least;
    while (lanes < 2 * least && columns.row_packs() % lanes != 0) lanes += columns.period();
    if (lanes == 2 * least) lanes = least;
    if (std::ranges::count(counts, lanes) == 0) counts.push_back(lanes);
  }
  return counts;
}

class ColumnsAcrossParty final : public core::VariantOf<NormProblem>, public core::HasCostModel {
 public:
  std::string_view name() const override { return "columns_across_party"; }
  bool has_generic_form() const override { return true; }

  Fit fit(const NormProblem& problem, const Target& target) const override {
    if (problem.statistics == Statistics::given) return Fit::refused("the statistics are given");
    const std::optional<Columns> columns = Columns::of(problem);
    if (!columns) return Fit::refused("the lines do not lie side by side");
    return Fit::good_if(runs_many_workgroups(target) &&
                        columns->row_packs() * columns->pack_bytes() >= 32);
  }

  std::vector<Config> configs(const NormProblem& problem, const Target& target) const override {
    constexpr Shape kShapes[] = {{256, 8},    {256, 4},  {256, 2},  {128, 8}, {512, 8},
                                 {512, 8, 1}, {512, 16}, {256, 16}, {512, 4}};
    // Other ways to fill a unit, which the estimate cannot tell apart.
    constexpr Shape kStashingShapes[] = {{512, 4, 1, 1}, {256, 8, 2}, {512, 4, 2}};
    const Columns columns = *Columns::of(problem);
    RankedConfigs ranked;
    for (const int64_t lanes : lane_counts(columns)) {
      for (const Shape& shape : kShapes) {
        const Config config = shape.config(lanes, target);
        if (shape.stash != 0 && !can_stash(columns, target)) continue;
        if (!is_valid(columns, config, target)) continue;
        const Tiling tiling(columns, config, target);
        const bool has_idle_packs = shape.packs > 2 && 2 * tiling.rows_per_thread <= shape.packs;
        if (has_idle_packs || (shape.stash != 0 && tiling.steps() == 1)) continue;
        ranked.add(estimate(columns, tiling, target), config);
      }
    }
    std::vector<Config> configs;
    for (const Config& config : ranked.best(8)) {
      configs.push_back(config);
      if (config["stash"] == 0) continue;
      for (const Shape& shape : kStashingShapes) {
        Config other = shape.config(config["lanes"], target);
        if (is_valid(columns, other, target)) configs.push_back(std::move(other));
      }
    }
    return configs;
  }

  bool can_reuse(const NormProblem& problem, const Target& target,
                 const Config& config) const override {
    const Columns columns = *Columns::of(problem);
    return has_power_of_two(config, "threads", target.max_workgroup_size) &&
           config["threads"] >= target.subgroup_size &&
           has_setting(config, "lanes", 1, columns.row_packs()) &&
           has_setting(config, "packs", 1, kMostPacks) &&
           has_setting(config, "stash", 0, can_stash(columns, target) ? kMostStashes : 0) &&
           has_setting(config, "ahead", 0, 1) && is_valid(columns, config, target);
  }

  std::optional<double> generic_cost(const core::Problem& problem, const Target& target,
                                     const Config& config) const override {
    const auto& norm = static_cast<const NormProblem&>(problem);
    if (!can_reuse(norm, target, config)) return std::nullopt;
    const Columns columns = *Columns::of(norm);
    return estimate(columns, Tiling(columns, config, target), target);
  }

  Plan plan(const NormProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const Columns columns = *Columns::of(problem);
    const Tiling tiling(columns, config, target);
    const int64_t team = std::min<int64_t>(std::bit_floor<uint64_t>(tiling.threads / tiling.lines),
                                           target.subgroup_size);
    const bool has_row_operands =
        std::ranges::any_of(columns.tensors.epilogue.full_operands,
                            [](const Operand& operand) { return operand.strides[1] != 0; });
    const int64_t exchanging = tiling.splits > 1 ? tiling.parties : 0;
    Plan plan;
    Launch launch = statistics_launch(
        tiling.stashed > 0 ? "normalization/columns_stashed.cu" : "normalization/columns.kernel",
        problem, binding);
    columns.tensors.define(launch);
    launch.grid(tiling.workgroups(), tiling.threads)
        .resident_workgroups(tiling.resident())
        .dynamic_shared(static_cast<int>(tiling.stashed) * tiling.threads * kPackBytes)
        .constant("GROUP_WIDTH", columns.width)
        .constant("LANES", tiling.lanes)
        .constant("PACKS", tiling.packs)
        .constant("RUN", columns.run())
        .constant("JOINED_LAYERS", tiling.joined_layers)
        .constant("TEAM", team)
        .constant("POLLS_IN_FLIGHT", tiling.packs > 8 ? 3 : 5)
        .constant("HAS_ATOMIC_PACKS", target.backend == "cuda")
        .constant("STASHED", tiling.stashed)
        .constant("LOADS_AHEAD", config["ahead"])
        .constant("HAS_ROW_OPERANDS", has_row_operands)
        .extent("SLABS", tiling.slabs)
        .extent("SPLITS", tiling.splits)
        .extent("STEPS", tiling.steps())
        .extent("FIRST_STASHED",
                std::max<int64_t>(tiling.rows_per_thread - tiling.stashed, tiling.held))
        .address("BOARDS",
                 plan.add_counters(exchanging * tiling.mailboxes() * columns.mailbox_bytes() / 4))
        .address("TICKETS", plan.add_counters(exchanging));
    plan.launches = {std::move(launch)};
    return plan;
  }
};

}  // namespace

const Variant* columns_across_party() { return new ColumnsAcrossParty; }

}  // namespace tilewright::kernels::normalization
