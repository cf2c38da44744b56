#include <algorithm>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/prefetch_choice.hpp"
#include "kernel_sources/rows/line_variants.hpp"
#include "kernel_sources/scan/problem.hpp"

namespace tilewright::kernels {
namespace {

class RowChained : public RowVariant {
 public:
  RowChained() : RowVariant("row_chained", "scan/rows_chained.kernel") {}

  Fit fit_rows(const LineProblem& problem, const Target& target) const override {
    if (shape_of(problem).packs < 2048) return Fit::refused("the rows are too short");
    // Where workgroups may start in any order, waiting pays only if many run at once.
    return Fit::good_if(target.has(TW_FEATURE_FORWARD_PROGRESS) || runs_many_workgroups(target));
  }

  std::vector<Config> configs(const LineProblem& problem, const Target& target) const override {
    const RowShape shape = shape_of(problem);
    const int packs = std::min(2 * shape.packs_per_thread(target), shape.most_packs());
    std::vector<Config> configs;
    const auto add = [&](int team, int batch, int ahead_kib) {
      const RowTiling tiling{shape.pack, workgroup_size_up_to(team, target), batch};
      const bool can_prefetch = target.is_hopper() && shape.pack > 1;
      add_unique(configs, tiling.config("ahead_kib", can_prefetch ? ahead_kib : 0));
    };
    const auto cache_kib = static_cast<int>(target.cache_bytes >> 10);
    add(256, packs, cache_kib / 8);
    add(256, packs, cache_kib / 16);
    add(256, packs, cache_kib / 4);
    add(512, packs, cache_kib / 8);
    add(256, packs / 2, cache_kib / 8);
    add(128, packs, cache_kib / 8);
    add(512, packs, 0);
    return configs;
  }

  bool serves(const LineProblem& /*problem*/, const RowShape& shape, const Target& target,
              const Config& config) const override {
    const int64_t most_ahead = target.is_hopper() && shape.pack > 1 ? target.cache_bytes >> 10 : 0;
    return has_setting(config, "ahead_kib", 0, most_ahead) &&
           config["team"] >= target.subgroup_size;
  }

  Plan plan(const LineProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const RowTiling tiling = RowTiling::of(config);
    const int64_t tiles = std::max<int64_t>(tiling.tiles(shape_of(problem, tiling.pack).packs), 2);
    // The tree's levels, from the tiles up to the children of the root.
    std::vector<int64_t> first_nodes;
    int64_t nodes = 0;
    for (int64_t count = tiles; count > 1; count = ceil_div(count, target.subgroup_size)) {
      first_nodes.push_back(nodes);
      nodes += count;
    }
    const int64_t count = problem.line_count() * nodes * problem.mailbox_words();

    Plan plan;
    const Place totals = plan.add_scratch(count * 4);
    plan.launches = {clearing(totals, count, target),
                     launch(problem, target, tiling, {.splits = tiles}, binding)
                         .address("TOTALS", totals)
                         .constant("LEVELS", std::ssize(first_nodes))
                         .extents("FIRST_NODE", first_nodes)
                         .extent("NODES", nodes)};
    const int tile_bytes = tiling.team * tiling.packs * tiling.pack * size_of(problem.input.dtype);
    plan.launches[1].constant("TILES_AHEAD",
                              ceil_div(int64_t{config["ahead_kib"]} << 10, tile_bytes));
    // Other workgroups keep the memory busy while one polls.
    if (tiling.packs > 4 && problem.state_words() <= 2) allow_registers(plan.launches[1], 64);
    return plan;
  }

 private:
  static Launch clearing(const Place& totals, int64_t count, const Target& target) {
    const int threads = workgroup_size_up_to(256, target);
    return Launch(kernel_text("scan/clear_totals.kernel"), Binding::generic, false)
        .address("TOTALS", totals)
        .extent("COUNT", count)
        .grid(ceil_div(count, threads), threads);
  }
};

}  // namespace

const core::Kind& ScanProblem::kind() const {
  constexpr int kBandBuffers = 2;
  static const auto& kind = *new core::Kind{
      .name = "scan",
      .fingerprint = folder_fingerprint("scan"),
      .variants = {
          staged_row_variant("rows_in_shared", "scan/rows_in_shared.kernel"),
          with_prefetch_choice(whole_row_variant("row_in_workgroup", "scan/rows.kernel")),
          cluster_row_variant("row_across_cluster", "scan/rows_in_cluster.cu"),
          party_row_variant("row_across_party", "scan/rows_in_party.kernel"),
          new RowChained,
          streamed_row_variant("row_tiled", "scan/rows.kernel"),
          split_row_variant("row_across_workgroups", "scan/rows.kernel"),
          streamed_slab_variant("columns", "scan/columns.kernel", kBandBuffers),
          split_slab_variant("columns_across_workgroups", "scan/columns.kernel", kBandBuffers),
          strided_variant("strided", "scan/rows.kernel"),
      }};
  return kind;
}

}  // namespace tilewright::kernels
