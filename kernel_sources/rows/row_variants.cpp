#include <algorithm>
#include <optional>

#include "kernel_sources/rows/line_variants.hpp"
#include "kernel_sources/rows/staging.hpp"

namespace tilewright::kernels {
namespace {

/// Shorter rows are never worth more than one workgroup, or more than one step.
constexpr int kLongRowPacks = 1024;

bool is_contiguous(const LineProblem& problem) {
  return problem.along.input_stride == 1 && problem.along.output_stride == 1;
}

/// The widest pack that divides every row of both tensors evenly.
int even_pack(const LineProblem& problem) {
  const auto most =
      static_cast<int>(core::power_of_two_factor(problem.along.extent, full_pack(problem)));
  return std::min(aligned_pack(problem.input, problem.lines, &Axis::input_stride, most),
                  aligned_pack(problem.output, problem.lines, &Axis::output_stride, most));
}

/// Whether a row may lie otherwise among the input's packs than among the output's.
bool is_shifted(const LineProblem& problem, int pack) {
  const auto differs = [&](const Axis& axis) {
    return (axis.input_stride - axis.output_stride) % pack != 0;
  };
  return aligned_pack(problem.input, {}, &Axis::input_stride, pack) < pack ||
         aligned_pack(problem.output, {}, &Axis::output_stride, pack) < pack ||
         std::ranges::any_of(problem.lines, differs);
}

std::vector<RowTiling> holding_tilings(const RowShape& shape, int smallest_team,
                                       const Target& target) {
  const int largest = workgroup_size_up_to(1024, target);
  std::vector<RowTiling> tilings = row_tilings(shape, target, smallest_team, largest);
  tilings.push_back(RowTiling::covering(shape, shape.most_packs(), smallest_team, largest));
  std::erase_if(tilings, [&](const RowTiling& tiling) { return !tiling.holds(shape); });
  // A workgroup that has its compute unit to itself leaves the memory idle while it computes.
  std::ranges::stable_partition(tilings,
                                [](const RowTiling& tiling) { return tiling.team <= 512; });
  return tilings;
}

class StagedRow : public LineVariant {
 public:
  using LineVariant::LineVariant;

  Fit fit(const LineProblem& problem, const Target& target) const override {
    if (!is_floating(problem.input.dtype) || !is_floating(problem.output.dtype))
      return Fit::refused("the tensors are not floating");
    return rows_of(problem).fit(target);
  }

  std::vector<Config> configs(const LineProblem& problem, const Target& target) const override {
    return rows_of(problem).configs(target);
  }

  Plan plan(const LineProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    Launch launch = line_launch(file(), problem, binding);
    rows_of(problem).apply(launch, config, target);
    return {.launches = {launch}};
  }

 private:
  static StagedRows rows_of(const LineProblem& problem) {
    return {problem.line_count(), problem.along.extent, full_pack(problem),
            has_dense_rows(problem.input, problem.lines, problem.along, &Axis::input_stride) &&
                has_dense_rows(problem.output, problem.lines, problem.along, &Axis::output_stride)};
  }
};

class WholeRow : public RowVariant {
 public:
  using RowVariant::RowVariant;

  Fit fit_rows(const LineProblem& problem, const Target& target) const override {
    if (configs(problem, target).empty())
      return Fit::refused("a row outgrows a workgroup's registers");
    const RowShape shape = shape_of(problem);
    const bool can_share = target.has(TW_FEATURE_CLUSTERS) || runs_many_workgroups(target);
    const int longest = shape.rows < target.compute_units ? 16 << 10 : 32 << 10;
    return Fit::good_if(!can_share || shape.row_bytes() <= longest);
  }

  std::vector<Config> configs(const LineProblem& problem, const Target& target) const override {
    std::vector<int> packs = {shape_of(problem).pack};
    if (is_contiguous(problem) && problem.along.extent >= 4 * full_pack(problem)) {
      packs.push_back(packs[0] == full_pack(problem) ? even_pack(problem) : full_pack(problem));
    }
    std::vector<Config> configs;
    for (const int pack : packs) {
      for (const RowTiling& tiling : holding_tilings(shape_of(problem, pack), 1, target)) {
        add_unique(configs, tiling.config());
      }
    }
    return configs;
  }
};

class ClusterRow : public RowVariant {
 public:
  using RowVariant::RowVariant;

  Fit fit_rows(const LineProblem& problem, const Target& target) const override {
    if (!target.has(TW_FEATURE_CLUSTERS)) return Fit::refused("the device has no clusters");
    if (shape_of(problem).packs < kLongRowPacks) return Fit::refused("the rows are too short");
    if (configs(problem, target).empty())
      return Fit::refused("a row outgrows a cluster's registers");
    return Fit::good();
  }

  std::vector<Config> configs(const LineProblem& problem, const Target& target) const override {
    const RowShape shape = shape_of(problem);
    const int deepest = shape.most_packs();
    const int64_t to_fill = target.compute_units / (2 * shape.rows) + 1;
    const int64_t to_hold = ceil_div(shape.packs, 256 * deepest);
    const auto best = static_cast<int>(std::clamp<int64_t>(
        core::next_power_of_two(std::max(to_fill, to_hold)), 2, kLargestCluster));
    std::vector<Config> configs;
    const auto add = [&](int size, int packs) {
      const RowShape share = shape.share(size);
      const RowTiling tiling = RowTiling::covering(share, packs, 128, 1024);
      if (size >= 2 && tiling.holds(share)) add_unique(configs, tiling.config("cluster", size));
    };
    add(best, deepest);
    add(best, deepest / 2);
    add(best / 2, deepest);
    // Hopper can go past the size that all clusters may have, but not on every part.
    if (best < kLargestCluster || (target.is_hopper() && !configs.empty())) add(2 * best, deepest);
    return configs;
  }

  Plan plan(const LineProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const int size = config["cluster"];
    return {.launches = {launch(problem, target, RowTiling::of(config), {.splits = size}, binding)
                             .cluster(size)}};
  }
};

class PartyRow : public RowVariant {
 public:
  using RowVariant::RowVariant;

  Fit fit_rows(const LineProblem& problem, const Target& target) const override {
    if (shape_of(problem).packs < kLongRowPacks) return Fit::refused("the rows are too short");
    const std::vector<Config> all = configs(problem, target);
    if (all.empty()) return Fit::refused("a row outgrows a party's registers");
    // While one workgroup waits, others on its compute unit have to keep the memory busy.
    return Fit::good_if(runs_many_workgroups(target) && all.front()["team"] <= 256);
  }

  std::vector<Config> configs(const LineProblem& problem, const Target& target) const override {
    const RowShape shape = shape_of(problem);
    const int packs = shape.packs_per_thread(target);
    std::vector<Config> configs;
    const auto add = [&](int team, int batch) {
      const RowTiling wanted{shape.pack, workgroup_size_up_to(team, target),
                             std::clamp(batch, 1, shape.most_packs())};
      if (const auto tiling = grown(wanted, problem, target)) add_unique(configs, tiling->config());
    };
    add(128, 2 * packs);
    add(256, packs);
    add(256, 2 * packs);
    add(128, packs / 2);
    add(512, packs / 2);
    return configs;
  }

  Plan plan(const LineProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const RowTiling tiling = RowTiling::of(config);
    const RowShape shape = shape_of(problem, tiling.pack);
    const int64_t splits = tiling.tiles(shape.packs);
    Plan plan;
    const Place mailboxes = plan.add_counters(mailbox_words(problem, splits));
    plan.launches = {launch(problem, target, tiling, {.splits = splits}, binding)
                         .address("MAILBOXES", mailboxes)};
    return plan;
  }

 private:
  static int64_t mailbox_words(const LineProblem& problem, int64_t splits) {
    return problem.line_count() * splits * splits * problem.mailbox_words();
  }

  /// Until a party has no more workgroups than a subgroup has lanes, and its mailboxes are few.
  static std::optional<RowTiling> grown(RowTiling tiling, const LineProblem& problem,
                                        const Target& target) {
    const RowShape shape = shape_of(problem);
    while (tiling.team <= target.max_workgroup_size && !tiling.holds(shape)) {
      const int64_t splits = tiling.tiles(shape.packs);
      const bool has_few_mailboxes =
          4 * mailbox_words(problem, splits) <= shape.bytes() / 100 + (512 << 10);
      if (splits <= target.subgroup_size && has_few_mailboxes) return tiling;
      if (tiling.packs < shape.most_packs()) {
        tiling.packs *= 2;
      } else {
        tiling.team *= 2;
      }
    }
    return std::nullopt;
  }
};

class StreamedRow : public RowVariant {
 public:
  using RowVariant::RowVariant;

  Fit fit_rows(const LineProblem& problem, const Target& target) const override {
    const RowShape shape = shape_of(problem);
    if (shape.packs < kLongRowPacks) return Fit::refused("the rows are too short");
    if (shape.needs_splitting(target)) return Fit::refused("the rows are too few and too long");
    return Fit::good_if(4 * shape.rows >= 3 * target.compute_units);
  }

  std::vector<Config> configs(const LineProblem& problem, const Target& target) const override {
    const RowShape shape = shape_of(problem);
    const int packs = shape.most_packs() / 2;
    std::vector<Config> configs;
    for (const int threads : {std::max(streaming_team(shape.rows, target), 512), 256}) {
      add_unique(configs,
                 RowTiling{shape.pack, workgroup_size_up_to(threads, target), packs}.config());
    }
    return configs;
  }
};

class SplitRow : public RowVariant {
 public:
  using RowVariant::RowVariant;

  Fit fit_rows(const LineProblem& problem, const Target& target) const override {
    const RowShape shape = shape_of(problem);
    if (shape.packs < kLongRowPacks) return Fit::refused("the rows are too short");
    if (shape.rows > 4 * target.compute_units) return Fit::refused("the rows fill the device");
    return Fit::good();
  }

  std::vector<Config> configs(const LineProblem& problem, const Target& target) const override {
    const RowShape shape = shape_of(problem);
    const int packs = std::max(shape.packs_per_thread(target), 2);
    const int team = workgroup_size_up_to(256, target);
    return {RowTiling{shape.pack, team, packs}.config("per_unit", 8),
            RowTiling{shape.pack, team, 2 * std::min(packs, 8)}.config("per_unit", 4)};
  }

  Plan plan(const LineProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const RowTiling tiling = RowTiling::of(config);
    const RowShape shape = shape_of(problem, tiling.pack);
    const Split split =
        Split::filling(tiling.tiles(shape.packs), shape.rows, config["per_unit"], target);
    return two_pass_plan(launch(problem, target, tiling, split, binding),
                         shape.rows * split.splits * problem.state_words() * 4);
  }
};

class Strided : public RowVariant {
 public:
  using RowVariant::RowVariant;

  Fit fit(const LineProblem& problem, const Target& target) const override {
    return fit_rows(problem, target);
  }

  Fit fit_rows(const LineProblem& problem, const Target& target) const override {
    if (shape_of(problem).needs_splitting(target))
      return Fit::refused("the rows are too few and too long");
    return Fit::possible();
  }

  std::vector<Config> configs(const LineProblem& problem, const Target& target) const override {
    return strided_configs(problem.line_count(), problem.along.extent, target);
  }
};

}  // namespace

Fit RowVariant::fit(const LineProblem& problem, const Target& target) const {
  if (problem.has_columns()) return Fit::refused("the axis is not innermost");
  return fit_rows(problem, target);
}

Plan RowVariant::plan(const LineProblem& problem, const Target& target, const Config& config,
                      Binding binding) const {
  const RowTiling tiling = RowTiling::of(config);
  const Split split = Split::of(tiling.tiles(shape_of(problem, tiling.pack).packs), 1);
  return {.launches = {launch(problem, target, tiling, split, binding)}};
}

RowShape RowVariant::shape_of(const LineProblem& problem) {
  if (!is_contiguous(problem)) return shape_of(problem, 1);
  return shape_of(problem,
                  preferred_pack(problem.along.extent, even_pack(problem), full_pack(problem)));
}

RowShape RowVariant::shape_of(const LineProblem& problem, int pack) {
  const bool starts_aligned =
      aligned_pack(problem.output, problem.lines, &Axis::output_stride, pack) == pack;
  return {.rows = problem.line_count(),
          .packs = ceil_div(problem.along.extent + (starts_aligned ? 0 : pack - 1), pack),
          .pack = pack,
          .pack_bytes = pack * kPackBytes / full_pack(problem)};
}

Launch RowVariant::launch(const LineProblem& problem, const Target& target, const RowTiling& tiling,
                          const Split& split, Binding binding) const {
  const int pack = tiling.pack;
  // A generic binary has to serve the odd lengths too.
  const bool is_generic = binding == Binding::generic;
  const bool is_ragged = pack > 1 && (is_generic || pack > even_pack(problem));
  const int64_t covered = split.splits * split.steps * tiling.team * tiling.packs * pack;
  Launch launch = stepping_launch(file(), problem, binding);
  launch.constant("RAGGED_ROWS", is_ragged)
      .constant("SHIFTED_ROWS", is_shifted(problem, pack))
      .constant("WHOLE_TILES", !is_generic && !is_ragged && covered == problem.along.extent);
  tiling.apply(launch, problem.line_count(), split, target);
  return launch;
}

const Variant* staged_row_variant(std::string_view name, std::string_view file) {
  return new StagedRow(name, file);
}

const Variant* whole_row_variant(std::string_view name, std::string_view file) {
  return new WholeRow(name, file);
}

const Variant* cluster_row_variant(std::string_view name, std::string_view file) {
  return new ClusterRow(name, file);
}

const Variant* party_row_variant(std::string_view name, std::string_view file) {
  return new PartyRow(name, file);
}

const Variant* streamed_row_variant(std::string_view name, std::string_view file) {
  return new StreamedRow(name, file);
}

const Variant* split_row_variant(std::string_view name, std::string_view file) {
  return new SplitRow(name, file);
}

const Variant* strided_variant(std::string_view name, std::string_view file) {
  return new Strided(name, file);
}

}  // namespace tilewright::kernels
