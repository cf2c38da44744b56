// The variants that hold a line in registers, and so read the input once.
#include "kernel_sources/normalization/variants.hpp"
#include "kernel_sources/rows/held_rows.hpp"

namespace tilewright::kernels::normalization {
namespace {

RowShape shape_of(const NormProblem& problem) {
  const int pack = problem.tensors.pack();
  return {.rows = problem.line_count(),
          .packs = problem.length() / pack,
          .pack = pack,
          .pack_bytes = pack * size_of(problem.tensors.input.dtype)};
}

/// Whether a line's accesses use whole sectors, or the problem is so small that launches count
/// more.
bool reads_lines_well(const NormProblem& problem) {
  constexpr int kSectorBytes = 32;
  const TensorSpec& input = problem.tensors.input;
  const int64_t run = input.strides.back() == 1 ? input.shape.back() : 1;
  return run * size_of(input.dtype) >= kSectorBytes || run == problem.length() ||
         shape_of(problem).bytes() <= 256 << 10;
}

class OnePass : public core::VariantOf<NormProblem> {
 public:
  bool has_generic_form() const override { return true; }

  Fit fit(const NormProblem& problem, const Target& target) const final {
    if (problem.statistics == Statistics::given) return Fit::refused("the statistics are given");
    Fit fit = fit_rows(problem, shape_of(problem), target);
    return fit.level == Fit::Level::good ? Fit::good_if(reads_lines_well(problem)) : fit;
  }

 protected:
  virtual Fit fit_rows(const NormProblem& problem, const RowShape& shape,
                       const Target& target) const = 0;

  static Launch launch(std::string_view file, const NormProblem& problem, const Target& target,
                       const RowTiling& tiling, int64_t splits, Binding binding) {
    const int threads = splits > 1 ? tiling.team : tiling.workgroup_size(target);
    Launch launch = statistics_launch(file, problem, binding);
    problem.tensors.define(launch);
    return launch.constant("KEPT_RANK", problem.kept_rank)
        .extent("LINE_PACKS", shape_of(problem).packs)
        .constant("PACKS", tiling.packs)
        .constant("TEAM", tiling.team)
        .extent("SPLITS", splits)
        .grid(ceil_div(problem.line_count(), threads / tiling.team) * splits, threads);
  }
};

class RowInRegisters : public OnePass {
 public:
  std::string_view name() const override { return "row_in_registers"; }

  Fit fit_rows(const NormProblem& /*problem*/, const RowShape& shape,
               const Target& target) const override {
    return whole_row_fit(shape, target);
  }

  std::vector<Config> configs(const NormProblem& problem, const Target& target) const override {
    return whole_row_configs(shape_of(problem), target);
  }

  Plan plan(const NormProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    return {.launches = {launch("normalization/rows_in_registers.kernel", problem, target,
                                RowTiling::of(config), 1, binding)}};
  }
};

class RowAcrossCluster : public OnePass {
 public:
  std::string_view name() const override { return "row_across_cluster"; }

  Fit fit_rows(const NormProblem& /*problem*/, const RowShape& shape,
               const Target& target) const override {
    return cluster_fit(shape, target);
  }

  std::vector<Config> configs(const NormProblem& problem, const Target& target) const override {
    return cluster_configs(shape_of(problem), target);
  }

  Plan plan(const NormProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const int size = config["cluster"];
    return {.launches = {launch("normalization/rows_in_cluster.cu", problem, target,
                                RowTiling::of(config), size, binding)
                             .cluster(size)}};
  }
};

class RowAcrossParty : public OnePass {
 public:
  std::string_view name() const override { return "row_across_party"; }

  Fit fit_rows(const NormProblem& problem, const RowShape& shape,
               const Target& target) const override {
    return party_fit(shape, state_words(problem), target);
  }

  std::vector<Config> configs(const NormProblem& problem, const Target& target) const override {
    return party_configs(shape_of(problem), state_words(problem), target);
  }

  Plan plan(const NormProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const RowTiling tiling = RowTiling::of(config);
    const RowShape shape = shape_of(problem);
    const int64_t splits = tiling.tiles(shape.packs);
    Plan plan;
    const Place mailboxes = plan.add_counters(party_words(shape, splits, state_words(problem)));
    plan.launches = {
        launch("normalization/rows_in_party.kernel", problem, target, tiling, splits, binding)
            .address("MAILBOXES", mailboxes)};
    return plan;
  }
};

}  // namespace

const Variant* row_in_registers() { return new RowInRegisters; }
const Variant* row_across_cluster() { return new RowAcrossCluster; }
const Variant* row_across_party() { return new RowAcrossParty; }

}  // namespace tilewright::kernels::normalization
