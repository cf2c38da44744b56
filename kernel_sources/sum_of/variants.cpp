#include <algorithm>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/rows/line_plans.hpp"
#include "kernel_sources/sum_of/problem.hpp"

namespace tilewright::kernels {
namespace {

/// The columns that a thread takes: as many as the widest load of an operand brings.
int run_of(const SumOf& problem) {
  constexpr int kLongestRun = 8;
  int run = 1;
  for (const Operand& operand : problem.terms.full_operands)
    run = std::max(run, widest_access(operand, {problem.column_axis(), problem.column_axis()}));
  return std::min(run, kLongestRun);
}

/// The operands that change from row to row.
int streams_of(const SumOf& problem) {
  const auto changes = [&](const Operand& operand) {
    return operand.strides[problem.column_axis() - 1] != 0;
  };
  return static_cast<int>(std::ranges::count_if(problem.terms.full_operands, changes));
}

/// At least `wanted`, and if possible such that slabs divide a row into whole sectors.
int64_t lanes_near(int64_t wanted, int64_t runs) {
  for (int64_t lanes = wanted; lanes < std::min(3 * wanted, runs); lanes += 2) {
    if (runs % lanes == 0) return lanes;
  }
  return runs < 3 * wanted ? runs : wanted;
}

/// What follows from a configuration.
struct Tiling {
  Tiling(const SumOf& problem, const Config& config, const Target& target)
      : run(run_of(problem)),
        threads(config["threads"]),
        lanes(config["lanes"]),
        packs(config["packs"]),
        slabs(problem.planes() * ceil_div(problem.columns() / run, lanes)),
        lane_bytes(round_up(4 * run * std::ssize(problem.terms.outputs), kPackBytes)) {
    // A join of splits takes as long as this many steps.
    constexpr int kJoinSteps = 3;
    const int64_t turns = ceil_div(problem.rows(), threads / lanes);
    const int64_t filling = int64_t{config["per_unit"]} * target.compute_units / slabs;
    if (turns > kJoinSteps * packs) splits = std::clamp<int64_t>(filling, 1, turns / packs);
    steps = ceil_div(turns, splits * packs);
  }

  int64_t shared_bytes() const { return std::max(threads / 2, lanes) * lane_bytes + kPackBytes; }

  int run, threads, lanes, packs;
  int64_t slabs, lane_bytes;
  int64_t splits = 1, steps = 0;
};

class Slabs final : public core::VariantOf<SumOf> {
 public:
  std::string_view name() const override { return "slabs"; }
  bool has_generic_form() const override { return true; }
  Fit fit(const SumOf& /*problem*/, const Target& /*target*/) const override { return Fit::good(); }

  std::vector<Config> configs(const SumOf& problem, const Target& target) const override {
    const int64_t runs = problem.columns() / run_of(problem);
    const int packs = streams_of(problem) > 2 ? 2 : streams_of(problem) > 1 ? 4 : 8;
    std::vector<Config> configs;
    const auto add = [&](int wanted_lanes, int threads, int rows, int per_unit) {
      // Short sums go side by side, so that they leave few threads idle.
      const int64_t depth = ceil_div(std::max<int64_t>(problem.rows(), 1), rows);
      const int64_t widest = round_up(std::max<int64_t>(wanted_lanes, threads / depth), 2);
      const int64_t lanes = lanes_near(std::min<int64_t>(widest, 32), runs);
      threads = workgroup_size_up_to(
          std::min<int64_t>(threads, core::next_power_of_two(lanes * depth)), target);
      Config config{{"threads", threads},
                    {"lanes", std::min<int64_t>(lanes, threads)},
                    {"packs", rows},
                    {"per_unit", per_unit}};
      if (can_reuse(problem, target, config)) add_unique(configs, std::move(config));
    };
    add(8, 512, packs, 1);
    add(8, 256, packs, 2);
    add(8, 512, packs / 2, 2);
    add(16, 512, packs, 1);
    add(4, 512, packs, 1);
    add(8, 128, packs, 4);
    return configs;
  }

  bool can_reuse(const SumOf& problem, const Target& target, const Config& config) const override {
    return has_power_of_two(config, "threads", target.max_workgroup_size) &&
           config["threads"] >= target.subgroup_size &&
           has_setting(config, "lanes", 1, config["threads"]) &&
           has_setting(config, "packs", 1, kMostPacks) &&
           has_setting(config, "per_unit", 1, kMostPerUnit) &&
           Tiling(problem, config, target).shared_bytes() <= target.shared_bytes;
  }

  Plan plan(const SumOf& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const Tiling tiling(problem, config, target);
    const int64_t joined = tiling.splits > 1 ? tiling.slabs : 0;
    const int columns = problem.column_axis();
    Plan plan;
    Launch launch(kernel_text("sum_of/slabs.kernel"), binding, core::needs_wide_indices(problem));
    problem.terms.define(launch,
                         {.run = tiling.run, .axes = {columns, columns}, .broadcast_axes = 2});
    launch.grid(tiling.slabs * tiling.splits, tiling.threads)
        .resident_workgroups(config["per_unit"])
        .extents("EXTENT", problem.shape())
        .constant("PLANE_RANK", problem.plane_rank)
        .extent("ROWS", problem.rows())
        .constant("LANES", tiling.lanes)
        .constant("PACKS", tiling.packs)
        .extent("SPLITS", tiling.splits)
        .extent("STEPS", tiling.steps)
        .address("PARTIALS",
                 plan.add_scratch(joined * tiling.splits * tiling.lanes * tiling.lane_bytes))
        .address("TICKETS", plan.add_counters(joined));
    plan.launches = {std::move(launch)};
    return plan;
  }
};

}  // namespace

const core::Kind& SumOf::kind() const {
  static const auto& kind = *new core::Kind{"sum_of", folder_fingerprint("sum_of"), {new Slabs}};
  return kind;
}

}  // namespace tilewright::kernels
