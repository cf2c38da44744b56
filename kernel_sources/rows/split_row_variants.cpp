// The variants of softmax and scans in which several workgroups share a row.
#include <algorithm>
#include <optional>

#include "kernel_sources/rows/line_variants.hpp"

namespace tilewright::kernels {
namespace {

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
    // Clusters of 16 are not portable: only some Hopper GPUs can launch them.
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

  /// Grows the tile until a party has no more workgroups than a subgroup has lanes, and its
  /// mailboxes are few.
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

}  // namespace

const Variant* cluster_row_variant(std::string_view name, std::string_view file) {
  return new ClusterRow(name, file);
}

const Variant* party_row_variant(std::string_view name, std::string_view file) {
  return new PartyRow(name, file);
}

const Variant* split_row_variant(std::string_view name, std::string_view file) {
  return new SplitRow(name, file);
}

}  // namespace tilewright::kernels
