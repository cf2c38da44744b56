// The variants of softmax and scans in which several workgroups share a row.
#include <algorithm>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/rows/line_variants.hpp"

namespace tilewright::kernels {
namespace {

class ClusterRow : public RowVariant {
 public:
  using RowVariant::RowVariant;

  Fit fit_rows(const LineProblem& problem, const Target& target) const override {
    return cluster_fit(shape_of(problem), target);
  }

  std::vector<Config> configs(const LineProblem& problem, const Target& target) const override {
    return cluster_configs(shape_of(problem), target);
  }

  bool serves(const LineProblem& /*problem*/, const RowShape& shape, const Target& target,
              const Config& config) const override {
    return has_cluster(config, target) &&
           RowTiling::of(config).holds(shape.share(config["cluster"]));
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
    return party_fit(shape_of(problem), problem.mailbox_words(), target);
  }

  std::vector<Config> configs(const LineProblem& problem, const Target& target) const override {
    return party_configs(shape_of(problem), problem.mailbox_words(), target);
  }

  bool serves(const LineProblem& problem, const RowShape& shape, const Target& target,
              const Config& config) const override {
    return is_party(RowTiling::of(config), shape, problem.mailbox_words(), target);
  }

  Plan plan(const LineProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const RowTiling tiling = RowTiling::of(config);
    const RowShape shape = shape_of(problem, tiling.pack);
    const int64_t splits = tiling.tiles(shape.packs);
    Plan plan;
    const Place mailboxes = plan.add_counters(party_words(shape, splits, problem.mailbox_words()));
    plan.launches = {launch(problem, target, tiling, {.splits = splits}, binding)
                         .address("MAILBOXES", mailboxes)};
    return plan;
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

  bool serves(const LineProblem& /*problem*/, const RowShape& shape, const Target& target,
              const Config& config) const override {
    return has_setting(config, "per_unit", 1, kMostPerUnit) &&
           config["team"] >= target.subgroup_size && !RowTiling::of(config).holds(shape);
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
