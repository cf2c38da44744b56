// The variants that know a line's statistics before they read it to normalise it.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <optional>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/elementwise/runs.hpp"
#include "kernel_sources/normalization/variants.hpp"
#include "kernel_sources/reduction/problem.hpp"
#include "kernel_sources/rows/line_plans.hpp"

namespace tilewright::kernels::normalization {
namespace {

constexpr int kNormaliserBytes = 16;

/// Keeps a group's channels apart, so that it reads whole pixels as columns.
ReductionProblem reduction_of(const NormProblem& problem) {
  const int64_t width = group_width(problem);
  const int last = problem.tensors.rank() - 1;
  ReductionParameters parameters;
  parameters.fold = problem.statistics == Statistics::mean_square ? Fold::norm_2 : Fold::var;
  TensorSpec states = problem.tensors.lines;
  for (int axis = 0; axis <= last; ++axis) {
    states.strides[axis] *= width;
    if (axis == last && width > 1) {
      states.strides[axis] = 1;
    } else if (axis >= problem.kept_rank) {
      states.shape[axis] = 1;
      parameters.axes.push_back(axis);
    }
  }
  return {problem.tensors.input, std::span(&states, 1), parameters};
}

/// The tensors with their axes in the order of the output's memory.
struct Sweep {
  explicit Sweep(const NormProblem& problem) : tensors(problem.tensors) {
    std::vector<int> axes(tensors.rank());
    std::iota(axes.begin(), axes.end(), 0);
    const TensorSpec output = tensors.epilogue.outputs.front();
    std::erase_if(axes, [&](int axis) { return output.shape[axis] == 1; });
    std::ranges::stable_sort(axes, std::greater(), [&](int axis) { return output.strides[axis]; });
    if (problem.statistics == Statistics::given)
      tensors.lines.strides = Dims::filled(output.rank(), 0);
    tensors.arrange(axes);
    if (group_width(problem) > 1) join_groups();
    tensors.collapse();
    axes.assign(std::max(2 - tensors.rank(), 0), -1);
    for (int axis = 0; axis < tensors.rank(); ++axis) axes.push_back(axis);
    tensors.arrange(axes);
  }

  /// Makes groups and their channels one axis, if the tensors allow it.
  void join_groups() {
    const int last = tensors.rank() - 1;
    const int64_t width = tensors.input.shape[last];
    if (tensors.lines.strides[last - 1] != 1 || tensors.lines.strides[last] != 0 ||
        !tensors.join_groups(last - 1)) {
      return;
    }
    std::vector<int> axes(last);
    std::iota(axes.begin(), axes.end(), 0);
    tensors.arrange(axes);
    // Lines are numbered as if each channel had its own, and the kernel divides.
    for (int64_t& stride : tensors.lines.strides) stride *= width;
    tensors.lines.strides.back() = 1;
    channels_per_line = width;
  }

  int64_t rows() const { return tensors.input.shape[tensors.rank() - 2]; }
  int64_t row_packs() const { return tensors.input.shape.back() / tensors.pack(); }

  NormTensors tensors;
  int64_t channels_per_line = 1;
};

/// Many, if that leaves threads enough to fill the device.
int guess_rows(const NormProblem& problem, const Target& target) {
  const Sweep sweep(problem);
  const int64_t packs = sweep.tensors.input.elements() / sweep.tensors.pack();
  const int64_t wanted = packs / (int64_t{target.compute_units} * 1024);
  return static_cast<int>(std::clamp<int64_t>(std::min(wanted, sweep.rows()), 1, 4));
}

Launch apply_launch(const NormProblem& problem, const Target& target, int rows,
                    const std::optional<Place>& normalisers, Binding binding) {
  const Sweep sweep(problem);
  const int threads = workgroup_size_up_to(256, target);
  const int64_t depth =
      std::clamp<int64_t>(threads / sweep.row_packs(), 1, ceil_div(sweep.rows(), rows));
  const int64_t row_tiles = ceil_div(sweep.rows(), rows * depth);
  const int64_t planes =
      sweep.tensors.input.elements() / (sweep.rows() * sweep.tensors.input.shape.back());
  const int64_t count = planes * row_tiles * depth * sweep.row_packs();
  Launch launch(kernel_text("normalization/apply.kernel"), binding,
                core::needs_wide_indices(problem));
  sweep.tensors.define(launch);
  if (normalisers) {
    Dims line_strides = sweep.tensors.lines.strides;
    for (int axis = 0; axis + 1 < line_strides.size(); ++axis)
      line_strides[axis] /= sweep.channels_per_line;
    launch.address("NORMALISERS", *normalisers)
        .extents("LINE_STRIDE", line_strides)
        .constant("GROUP_WIDTH", sweep.channels_per_line);
  }
  return launch.constant("WIDE_RANGE", has_wide_range(problem))
      .constant("PACKS", rows)
      .extent("DEPTH", depth)
      .extent("ROW_TILES", row_tiles)
      .extent("THREADS", count)
      .extent("WORKGROUPS", ceil_div(count, threads))
      .grid(ceil_div(count, threads), threads);
}

Launch merge_launch(const NormProblem& problem, const Target& target, const Place& states,
                    const Place& normalisers, Binding binding) {
  const int threads = workgroup_size_up_to(128, target);
  const int64_t team =
      std::min<int64_t>(core::next_power_of_two(group_width(problem)), target.subgroup_size);
  return statistics_launch("normalization/merge.kernel", problem, binding)
      .extent("LINES", problem.line_count())
      .address("STATES", states)
      .extent("STATES_PER_LINE", group_width(problem))
      .address("NORMALISERS", normalisers)
      .constant("TEAM", team)
      .grid(ceil_div(problem.line_count(), threads / team), threads);
}

class AfterReduction final : public core::VariantOf<NormProblem> {
 public:
  explicit AfterReduction(const Variant& reduction)
      : reduction_(reduction), name_(fmt::format("reduce_{}", reduction.name())) {}

  std::string_view name() const override { return name_; }
  bool has_generic_form() const override { return true; }

  Fit fit(const NormProblem& problem, const Target& target) const override {
    if (problem.statistics == Statistics::given) return Fit::refused("the statistics are given");
    return reduction_.fit(reduction_of(problem), target);
  }

  std::vector<Config> configs(const NormProblem& problem, const Target& target) const override {
    std::vector<Config> configs = first_of(reduction_.configs(reduction_of(problem), target), 4);
    const int rows = guess_rows(problem, target);
    for (Config& config : configs) config.set("rows", rows);
    if (!configs.empty() && rows > 1) configs.emplace_back(configs.front()).set("rows", rows / 2);
    return configs;
  }

  bool can_reuse(const NormProblem& problem, const Target& target,
                 const Config& config) const override {
    return has_setting(config, "rows", 1, elementwise::kMostRuns) &&
           reduction_.can_reuse(reduction_of(problem), target, config);
  }

  Plan plan(const NormProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const ReductionProblem reduction = reduction_of(problem);
    Plan plan = reduction_.plan(reduction, target, config, binding);
    const Place states = plan.add_scratch(reduction.result_count() * state_words(problem) * 4);
    const Place normalisers = plan.add_scratch(problem.line_count() * kNormaliserBytes);
    plan.launches.back().address("STATES", states);
    plan.launches.push_back(merge_launch(problem, target, states, normalisers, binding));
    plan.launches.push_back(apply_launch(problem, target, config["rows"], normalisers, binding));
    return plan;
  }

 private:
  const Variant& reduction_;
  std::string name_;
};

class Pointwise final : public core::VariantOf<NormProblem> {
 public:
  std::string_view name() const override { return "pointwise"; }
  bool has_generic_form() const override { return true; }

  Fit fit(const NormProblem& problem, const Target& /*target*/) const override {
    if (problem.statistics == Statistics::given) return Fit::good();
    return Fit::refused("the statistics have to be gathered");
  }

  std::vector<Config> configs(const NormProblem& problem, const Target& target) const override {
    const int rows = guess_rows(problem, target);
    std::vector<Config> configs;
    for (const int count : {rows, 2 * rows, std::max(rows / 2, 1)})
      add_unique(configs, {{"rows", count}});
    return configs;
  }

  bool can_reuse(const NormProblem&, const Target&, const Config& config) const override {
    return has_setting(config, "rows", 1, elementwise::kMostRuns);
  }

  /// Elementwise's flat runs take planes of any size in whole packs.
  Plan plan(const NormProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    Epilogue body = problem.tensors.epilogue;
    body.full_operands.push_back(problem.tensors.input);
    body.full_operands.back().name = Epilogue::kAccumulator;
    if (elementwise::prefers_flat_runs(body, binding)) {
      return {
          .launches = {elementwise::runs_launch(problem, body, target, config["rows"], binding)}};
    }
    return {.launches = {apply_launch(problem, target, config["rows"], std::nullopt, binding)}};
  }
};

}  // namespace

const Variant* after_reduction(const Variant* reduction) { return new AfterReduction(*reduction); }
const Variant* pointwise() { return new Pointwise; }

}  // namespace tilewright::kernels::normalization
