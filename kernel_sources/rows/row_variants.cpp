#include <algorithm>

#include "kernel_sources/rows/line_variants.hpp"
#include "kernel_sources/rows/staging.hpp"

namespace tilewright::kernels {
namespace {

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

/// Whether a row may have another alignment in the input than in the output.
bool is_shifted(const LineProblem& problem, int pack) {
  const auto differs = [&](const Axis& axis) {
    return (axis.input_stride - axis.output_stride) % pack != 0;
  };
  return aligned_pack(problem.input, {}, &Axis::input_stride, pack) < pack ||
         aligned_pack(problem.output, {}, &Axis::output_stride, pack) < pack ||
         std::ranges::any_of(problem.lines, differs);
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
    problem.define_epilogue(launch, full_pack(problem), binding);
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
    return whole_row_fit(shape_of(problem), target);
  }

  std::vector<Config> configs(const LineProblem& problem, const Target& target) const override {
    std::vector<int> packs = {shape_of(problem).pack};
    if (is_contiguous(problem) && problem.along.extent >= 4 * full_pack(problem)) {
      packs.push_back(packs[0] == full_pack(problem) ? even_pack(problem) : full_pack(problem));
    }
    std::vector<Config> configs;
    for (const int pack : packs) {
      for (const Config& config : whole_row_configs(shape_of(problem, pack), target))
        add_unique(configs, config);
    }
    return configs;
  }

  bool serves(const LineProblem& /*problem*/, const RowShape& shape, const Target& /*target*/,
              const Config& config) const override {
    return RowTiling::of(config).holds(shape);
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

bool RowVariant::can_reuse(const LineProblem& problem, const Target& target,
                           const Config& config) const {
  const int full = full_pack(problem);
  const int widest = !is_contiguous(problem)            ? 1
                     : problem.along.extent >= 4 * full ? full
                                                        : even_pack(problem);
  return RowTiling::is_in(config, widest, target) &&
         (config["pack"] == full || !is_shifted(problem, config["pack"])) &&
         serves(problem, shape_of(problem, config["pack"]), target, config);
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
  problem.define_epilogue(launch, pack, binding);
  return launch;
}

const Variant* staged_row_variant(std::string_view name, std::string_view file) {
  return new StagedRow(name, file);
}

const Variant* whole_row_variant(std::string_view name, std::string_view file) {
  return new WholeRow(name, file);
}

const Variant* streamed_row_variant(std::string_view name, std::string_view file) {
  return new StreamedRow(name, file);
}

const Variant* strided_variant(std::string_view name, std::string_view file) {
  return new Strided(name, file);
}

}  // namespace tilewright::kernels
