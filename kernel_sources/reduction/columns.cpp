// The variants in which neighbouring threads fold neighbouring results.
#include "kernel_sources/reduction/variants.hpp"
#include "kernel_sources/rows/column_tiling.hpp"

namespace tilewright::kernels::reduction {
namespace {

bool has_light_fold(const ReductionProblem& problem) {
  const bool is_sum = problem.fold == Fold::sum || problem.fold == Fold::mean;
  return state_bytes(problem) == 4 || (is_sum && is_floating(problem.cast));
}

ColumnShape shape_of(const ReductionProblem& problem) {
  const int element_bytes = size_of(problem.input.dtype);
  return {.columns = problem.result_count(),
          .rows = problem.length(),
          .run = problem.kept.back().extent,
          .pack = aligned_column_pack(problem.input, problem.kept, problem.reduced,
                                      &Axis::input_stride, kPackBytes / element_bytes),
          .element_bytes = element_bytes,
          .state_words = state_bytes(problem) / 4,
          .has_light_fold = has_light_fold(problem)};
}

Launch column_launch(const ReductionProblem& problem, const ColumnTiling& tiling,
                     const Split& split, Binding binding) {
  Launch launch = fold_launch("reduction/columns.kernel", problem, binding);
  tiling.apply(launch, shape_of(problem), split, binding);
  const bool has_large_states = !has_light_fold(problem) && tiling.pack * state_bytes(problem) > 32;
  if (tiling.packs > 4) allow_registers(launch, has_large_states ? 128 : 64);
  return launch;
}

class Columns : public core::VariantOf<ReductionProblem> {
 public:
  std::string_view name() const override { return "columns"; }
  bool has_generic_form() const override { return true; }

  Fit fit(const ReductionProblem& problem, const Target& target) const override {
    if (!has_columns(problem)) return Fit::refused("the innermost axis is reduced");
    if (problem.length() == 0) return Fit::refused("there is nothing to fold");
    const ColumnShape shape = shape_of(problem);
    // Narrow slabs fill the device without a join of splits, but cost a large problem bandwidth.
    return whole_slab_fit(shape, shape.bytes() < 64 << 20 ? 32 : 128, target);
  }

  std::vector<Config> configs(const ReductionProblem& problem,
                              const Target& target) const override {
    return whole_slab_configs(shape_of(problem), target);
  }

  bool can_reuse(const ReductionProblem& problem, const Target& target,
                 const Config& config) const override {
    return ColumnTiling::is_in(config, shape_of(problem), target);
  }

  Plan plan(const ReductionProblem& problem, const Target& /*target*/, const Config& config,
            Binding binding) const override {
    const ColumnTiling tiling = ColumnTiling::of(config);
    const Split split = Split::of(tiling.tiles(shape_of(problem)), 1);
    return {.launches = {column_launch(problem, tiling, split, binding)}};
  }
};

class ColumnsAcrossWorkgroups : public core::VariantOf<ReductionProblem> {
 public:
  std::string_view name() const override { return "columns_across_workgroups"; }
  bool has_generic_form() const override { return true; }

  Fit fit(const ReductionProblem& problem, const Target& target) const override {
    if (!has_columns(problem)) return Fit::refused("the innermost axis is reduced");
    if (configs(problem, target).empty()) return Fit::refused("the columns are short or many");
    return Fit::good();
  }

  std::vector<Config> configs(const ReductionProblem& problem,
                              const Target& target) const override {
    return split_slab_configs(shape_of(problem), target);
  }

  bool can_reuse(const ReductionProblem& problem, const Target& target,
                 const Config& config) const override {
    return can_split_slabs(config, shape_of(problem), target);
  }

  Plan plan(const ReductionProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const ColumnShape shape = shape_of(problem);
    const ColumnTiling tiling = ColumnTiling::of(config);
    const Split split = tiling.split(shape, state_bytes(problem), config["per_unit"], target);
    Plan plan;
    const Place partials =
        plan.add_scratch(tiling.partial_count(shape, split) * state_bytes(problem));
    plan.launches = {column_launch(problem, tiling, split, binding)
                         .address("PARTIALS", partials)
                         .address("TICKETS", plan.add_counters(tiling.slabs(shape)))};
    return plan;
  }
};

}  // namespace

const Variant* columns() { return new Columns; }
const Variant* columns_across_workgroups() { return new ColumnsAcrossWorkgroups; }

}  // namespace tilewright::kernels::reduction
