// The variants that hold a line in registers, and so read the input once.
#include <optional>

#include "kernel_sources/epilogue/by_offset.hpp"
#include "kernel_sources/normalization/variants.hpp"
#include "kernel_sources/rows/held_rows.hpp"

namespace tilewright::kernels::normalization {
namespace {

int full_pack(const NormProblem& problem) {
  return kPackBytes / size_of(problem.tensors.input.dtype);
}

/// Whether to take flat_lines.kernel: for wider packs, or so that a generic kernel serves every
/// length.
bool has_flat_lines(const NormProblem& problem, Binding binding) {
  const NormTensors& tensors = problem.tensors;
  const Operand& output = tensors.epilogue.outputs.front();
  const int pack = full_pack(problem);
  if (!tensors.input.is_contiguous() || tensors.input.alignment < kFullAlignment ||
      !output.is_contiguous() || output.alignment < kFullAlignment || problem.length() < 2 * pack) {
    return false;
  }
  return tensors.pack() < pack ||
         (binding == Binding::generic && !has_row_vectors(coalesced(tensors.epilogue), pack));
}

RowShape shape_of(const NormProblem& problem) {
  const int pack =
      has_flat_lines(problem, Binding::specialized) ? full_pack(problem) : problem.tensors.pack();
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

void define_lines(Launch& launch, const NormProblem& problem, Binding binding) {
  const bool is_flat = has_flat_lines(problem, binding);
  launch.constant("HAS_FLAT_LINES", is_flat).extent("LINES", problem.line_count());
  NormTensors tensors = problem.tensors;
  if (is_flat) {
    launch.address("INPUT", tensors.input)
        .constant("INPUT_DTYPE", tensors.input.dtype)
        .extent("LENGTH", problem.length());
    return define_by_offset(launch, tensors.epilogue, full_pack(problem), binding);
  }
  // A generic kernel keeps an axis for a batch of one.
  const bool gains_an_axis =
      binding == Binding::generic && problem.kept_rank == 1 && tensors.rank() == 3;
  if (gains_an_axis) tensors.arrange({-1, 0, 1, 2});
  tensors.define(launch);
  launch.constant("KEPT_RANK", problem.kept_rank + (gains_an_axis ? 1 : 0))
      .extent("LINE_PACKS", shape_of(problem).packs);
}

class OnePass : public core::VariantOf<NormProblem> {
 public:
  bool has_generic_form() const override { return true; }

  Fit fit(const NormProblem& problem, const Target& target) const final {
    if (problem.statistics == Statistics::given) return Fit::refused("the statistics are given");
    Fit fit = fit_rows(problem, shape_of(problem), target);
    return fit.level == Fit::Level::good ? Fit::good_if(reads_lines_well(problem)) : fit;
  }

  /// A line that outgrows the tiles takes further steps.
  bool can_reuse(const NormProblem& problem, const Target& target,
                 const Config& config) const override {
    return RowTiling::is_in(config, full_pack(problem), target);
  }

 protected:
  virtual Fit fit_rows(const NormProblem& problem, const RowShape& shape,
                       const Target& target) const = 0;

  static Launch launch(std::string_view file, const NormProblem& problem, const Target& target,
                       const RowTiling& tiling, std::optional<int64_t> shares, Binding binding) {
    const int64_t splits = shares.value_or(1);
    const int threads = shares ? tiling.team : tiling.workgroup_size(target);
    Launch launch = statistics_launch(file, problem, binding);
    define_lines(launch, problem, binding);
    return launch.constant("PACKS", tiling.packs)
        .extent("STEPS", ceil_div(tiling.tiles(shape_of(problem).packs), splits))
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
    const RowShape shape = shape_of(problem);
    std::vector<Config> configs = whole_row_configs(shape, target);
    // A pack past the line's end costs as many instructions as any other, so half the team with
    // three packs each beats one that idles for a quarter of its two.
    const RowTiling first = RowTiling::of(configs.front());
    if (first.packs == 2 && 2 * shape.packs == 3 * first.team && first.team >= 8) {
      const Config exact = RowTiling{first.pack, first.team / 2, 3}.config();
      std::erase(configs, exact);
      configs.insert(configs.begin(), exact);
    }
    return configs;
  }

  Plan plan(const NormProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    return {.launches = {launch("normalization/rows_in_registers.kernel", problem, target,
                                RowTiling::of(config), std::nullopt, binding)}};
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

  bool can_reuse(const NormProblem& problem, const Target& target,
                 const Config& config) const override {
    return OnePass::can_reuse(problem, target, config) && has_cluster(config, target);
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

  bool can_reuse(const NormProblem& problem, const Target& target,
                 const Config& config) const override {
    return OnePass::can_reuse(problem, target, config) && config["team"] >= target.subgroup_size;
  }

  Plan plan(const NormProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const RowTiling tiling = RowTiling::of(config);
    const RowShape shape = shape_of(problem);
    const int64_t splits = Split::of(tiling.tiles(shape.packs), target.subgroup_size).splits;
    // A workgroup that gives up waiting reads a tile that its owner may be storing.
    Plan plan{.needs_inputs_intact = true};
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
