// The variants in which a team of threads folds each row.
#include <algorithm>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/reduction/variants.hpp"
#include "kernel_sources/rows/row_tiling.hpp"

namespace tilewright::kernels::reduction {
namespace {

int full_pack(const ReductionProblem& problem) { return kPackBytes / size_of(problem.input.dtype); }

/// The widest pack that divides every segment evenly.
int even_pack(const ReductionProblem& problem) {
  const Axis& inner = problem.reduced.back();
  if (inner.input_stride != 1) return 1;
  Axes others = problem.kept;
  others.insert(others.end(), problem.reduced.begin(), problem.reduced.end() - 1);
  const auto dividing =
      static_cast<int>(core::power_of_two_factor(inner.extent, full_pack(problem)));
  return aligned_pack(problem.input, others, &Axis::input_stride, dividing);
}

RowShape shape_of(const ReductionProblem& problem, int pack) {
  return {.rows = problem.result_count(),
          .packs = problem.length() / pack,
          .pack = pack,
          .pack_bytes = pack * size_of(problem.input.dtype)};
}

RowShape shape_of(const ReductionProblem& problem) {
  const Axis& inner = problem.reduced.back();
  if (inner.input_stride != 1) return shape_of(problem, 1);
  // Peeling costs a reduction less than it does a kernel that also has to write the edges.
  return shape_of(problem,
                  preferred_pack(4 * inner.extent, even_pack(problem), full_pack(problem)));
}

/// How rows.kernel cuts a row.
struct Segments {
  int64_t count;
  int64_t body_packs;
  int64_t edges;
  int edge_loads;

  Segments(const ReductionProblem& problem, const RowTiling& tiling, Binding binding) {
    const int pack = tiling.pack;
    const int64_t length = problem.reduced.back().extent;
    // A generic binary has to serve the odd lengths too.
    const bool is_peeled = pack > 1 && (binding == Binding::generic || pack > even_pack(problem));
    count = length == 0 ? 0 : problem.length() / length;
    body_packs = std::max<int64_t>(length - (is_peeled ? pack - 1 : 0), 0) / pack;
    edges = length - body_packs * pack;
    edge_loads =
        is_peeled ? std::min(static_cast<int>(ceil_div(2 * (pack - 1), tiling.team)), 8) : 0;
    if (is_peeled && problem.reduced.size() > 1) edge_loads = std::max(edge_loads, 2);
  }

  int64_t tiles(const RowTiling& tiling) const {
    const int64_t edge_tiles = edges == 0 ? 0 : ceil_div(count * edges, edge_loads * tiling.team);
    return std::max(tiling.tiles(count * body_packs), edge_tiles);
  }
};

class RowVariant : public core::VariantOf<ReductionProblem> {
 public:
  bool has_generic_form() const override { return true; }

  bool can_reuse(const ReductionProblem& problem, const Target& target,
                 const Config& config) const override {
    const Axis& inner = problem.reduced.back();
    const bool can_peel = inner.input_stride == 1 && inner.extent >= 2 * full_pack(problem);
    return RowTiling::is_in(config, can_peel ? full_pack(problem) : even_pack(problem), target);
  }

  Plan plan(const ReductionProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const RowTiling tiling = RowTiling::of(config);
    const Split split = Split::of(Segments(problem, tiling, binding).tiles(tiling), 1);
    return {.launches = {launch("reduction/rows.kernel", problem, target, tiling, split, binding)}};
  }

 protected:
  static Fit refused_for_columns() { return Fit::refused("the reduced axes are not innermost"); }

  static Launch launch(std::string_view file, const ReductionProblem& problem, const Target& target,
                       const RowTiling& tiling, const Split& split, Binding binding) {
    const Segments segments(problem, tiling, binding);
    const int64_t covered = split.splits * split.steps * tiling.team * tiling.packs;
    const bool is_whole = covered == segments.count * segments.body_packs;
    Launch launch = fold_launch(file, problem, binding);
    launch.extent("SEGMENTS", segments.count)
        .extent("BODY_PACKS", segments.body_packs)
        .extent("EDGES", segments.edges)
        .constant("EDGE_LOADS", segments.edge_loads)
        .constant("WHOLE_TILES", is_whole && binding == Binding::specialized);
    tiling.apply(launch, problem.result_count(), split, target);
    if (tiling.packs > 4) allow_registers(launch, 64);
    return launch;
  }
};

class RowInSubgroup : public RowVariant {
 public:
  std::string_view name() const override { return "row_in_subgroup"; }

  Fit fit(const ReductionProblem& problem, const Target& target) const override {
    if (has_columns(problem)) return refused_for_columns();
    const RowShape shape = shape_of(problem);
    if (shape.packs > shape.most_packs() * target.subgroup_size)
      return Fit::refused("the rows are too long");
    return Fit::good_if(shape.packs <= shape.packs_per_thread(target) * target.subgroup_size);
  }

  std::vector<Config> configs(const ReductionProblem& problem,
                              const Target& target) const override {
    std::vector<RowShape> shapes = {shape_of(problem)};
    if (problem.reduced.back().input_stride == 1 && problem.length() >= 2 * full_pack(problem)) {
      const bool is_full = shapes[0].pack == full_pack(problem);
      shapes.push_back(shape_of(problem, is_full ? even_pack(problem) : full_pack(problem)));
    }
    std::vector<Config> configs;
    for (const RowShape& shape : shapes) {
      for (const RowTiling& tiling : row_tilings(shape, target, 1, target.subgroup_size)) {
        add_unique(configs, tiling.config());
      }
    }
    return configs;
  }
};

class RowInWorkgroup : public RowVariant {
 public:
  std::string_view name() const override { return "row_in_workgroup"; }

  Fit fit(const ReductionProblem& problem, const Target& target) const override {
    if (has_columns(problem)) return refused_for_columns();
    const RowShape shape = shape_of(problem);
    if (shape.packs <= target.subgroup_size) return Fit::refused("a subgroup takes a row at once");
    if (shape.row_bytes() <= 64 << 10) return Fit::good();
    if (shape.needs_splitting(target)) return Fit::refused("the rows are too few and too long");
    // Long rows need several waves of workgroups, or the last wave leaves many compute units idle.
    const int waves = shape.row_bytes() > 512 << 10 ? 8 : 1;
    return Fit::good_if(10 * shape.rows >= 9 * waves * target.compute_units);
  }

  std::vector<Config> configs(const ReductionProblem& problem,
                              const Target& target) const override {
    const RowShape shape = shape_of(problem);
    const int smallest = workgroup_size_up_to(2 * target.subgroup_size, target);
    const int team =
        workgroup_size_up_to(shape.rows < 4 * target.compute_units ? 512 : 256, target);
    std::vector<Config> configs;
    const auto add = [&](int packs, int largest) {
      add_unique(configs, RowTiling::covering(shape, packs, smallest, largest).config());
    };
    // Deep batches mean few steps along a long row, and few merges, which are costly for large
    // states.
    const int deepest = shape.most_packs();
    const int packs = shape.packs_per_thread(target);
    const bool is_costly = state_bytes(problem) > 12 && shape.packs >= 256 * deepest;
    add(shape.packs > packs * team || is_costly ? deepest : packs, team);
    for (const int other : {packs, deepest, std::max(packs / 2, 1)}) add(other, team);
    add(packs, streaming_team(shape.rows, target));
    return configs;
  }
};

class RowAcrossWorkgroups : public RowVariant {
 public:
  std::string_view name() const override { return "row_across_workgroups"; }

  Fit fit(const ReductionProblem& problem, const Target& target) const override {
    if (has_columns(problem)) return refused_for_columns();
    const RowShape shape = shape_of(problem);
    if (shape.packs < 1024) return Fit::refused("the rows are too short");
    if (shape.rows > 8 * target.compute_units) return Fit::refused("the rows fill the device");
    return Fit::good();
  }

  std::vector<Config> configs(const ReductionProblem& problem,
                              const Target& target) const override {
    const RowShape shape = shape_of(problem);
    const int packs = std::min(2 * shape.packs_per_thread(target), shape.most_packs());
    const int waves = shape.bytes() >= 128 << 20 ? 32 : 4;
    std::vector<Config> configs;
    const auto add = [&](int team, int batch, int per_unit) {
      const RowTiling tiling{shape.pack, workgroup_size_up_to(team, target), batch};
      add_unique(configs, tiling.config("per_unit", per_unit));
    };
    add(256, packs, waves);
    add(256, packs / 2, 2 * waves);
    add(512, packs, waves / 4);
    add(512, packs / 2, waves);
    return configs;
  }

  bool can_reuse(const ReductionProblem& problem, const Target& target,
                 const Config& config) const override {
    return RowVariant::can_reuse(problem, target, config) &&
           config["team"] >= target.subgroup_size &&
           has_setting(config, "per_unit", 1, kMostPerUnit) &&
           Segments(problem, RowTiling::of(config), Binding::generic)
                   .tiles(RowTiling::of(config)) >= 2;
  }

  Plan plan(const ReductionProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const RowTiling tiling = RowTiling::of(config);
    const int64_t rows = problem.result_count();
    const int64_t tiles = Segments(problem, tiling, binding).tiles(tiling);
    const Split split = Split::filling(tiles, rows, config["per_unit"], target);
    const int64_t workgroups = rows * split.splits;
    Plan plan;
    Launch rows_launch = launch("reduction/rows.kernel", problem, target, tiling, split, binding);
    rows_launch.address("TICKETS", plan.add_counters(rows));
    if (target.has(TW_FEATURE_FORWARD_PROGRESS)) {
      const int mailbox_words = state_bytes(problem) / 4 + 1;
      rows_launch.address("MAILBOXES", plan.add_counters(workgroups * mailbox_words));
    } else {
      rows_launch.address("PARTIALS", plan.add_scratch(workgroups * state_bytes(problem)));
    }
    plan.launches = {rows_launch};
    return plan;
  }
};

class Strided : public RowVariant {
 public:
  std::string_view name() const override { return "strided"; }

  Fit fit(const ReductionProblem& problem, const Target& target) const override {
    if (shape_of(problem).needs_splitting(target))
      return Fit::refused("the rows are too few and too long");
    return Fit::possible();
  }

  std::vector<Config> configs(const ReductionProblem& problem,
                              const Target& target) const override {
    return strided_configs(problem.result_count(), problem.length(), target);
  }
};

}  // namespace

const Variant* row_in_subgroup() { return new RowInSubgroup; }
const Variant* row_in_workgroup() { return new RowInWorkgroup; }
const Variant* row_across_workgroups() { return new RowAcrossWorkgroups; }
const Variant* strided() { return new Strided; }

}  // namespace tilewright::kernels::reduction
