#include <algorithm>

#include "kernel_sources/rows/line_variants.hpp"

namespace tilewright::kernels {
namespace {

class StreamedSlab : public LineVariant {
 public:
  StreamedSlab(std::string_view name, std::string_view file, int band_buffers)
      : LineVariant(name, file), band_buffers_(band_buffers) {}

  Fit fit(const LineProblem& problem, const Target& target) const final {
    if (!problem.has_columns()) return Fit::refused("the axis is innermost");
    return fit_columns(problem, target);
  }

  std::vector<Config> configs(const LineProblem& problem, const Target& target) const override {
    return whole_slab_configs(shape_of(problem), target);
  }

  bool can_reuse(const LineProblem& problem, const Target& target,
                 const Config& config) const override {
    return ColumnTiling::is_in(config, shape_of(problem), target);
  }

  Plan plan(const LineProblem& problem, const Target& /*target*/, const Config& config,
            Binding binding) const override {
    const ColumnTiling tiling = ColumnTiling::of(config);
    const Split split = Split::of(tiling.tiles(shape_of(problem)), 1);
    return {.launches = {launch(problem, tiling, split, binding)}};
  }

 protected:
  virtual Fit fit_columns(const LineProblem& problem, const Target& target) const {
    return whole_slab_fit(shape_of(problem), 32, target);
  }

  ColumnShape shape_of(const LineProblem& problem) const {
    const int full = full_pack(problem);
    const auto pack_in = [&](const Operand& operand, AxisField stride) {
      return aligned_column_pack(operand, problem.lines, {problem.along}, stride, full);
    };
    return {.columns = problem.line_count(),
            .rows = problem.along.extent,
            .run = problem.lines.back().extent,
            .pack = std::min(pack_in(problem.input, &Axis::input_stride),
                             pack_in(problem.output, &Axis::output_stride)),
            .element_bytes = kPackBytes / full,
            .state_words = problem.state_words(),
            .band_buffers = band_buffers_};
  }

  Launch launch(const LineProblem& problem, const ColumnTiling& tiling, const Split& split,
                Binding binding) const {
    Launch launch = stepping_launch(file(), problem, binding);
    tiling.apply(launch, shape_of(problem), split, binding);
    problem.define_epilogue(launch, tiling.pack, binding);
    return launch;
  }

 private:
  int band_buffers_;
};

class HeldSlab : public StreamedSlab {
 public:
  using StreamedSlab::StreamedSlab;

  Fit fit_columns(const LineProblem& problem, const Target& target) const override {
    if (configs(problem, target).empty())
      return Fit::refused("a slab outgrows a workgroup's registers");
    return Fit::good();
  }

  std::vector<Config> configs(const LineProblem& problem, const Target& target) const override {
    const ColumnShape widest = shape_of(problem);
    ColumnShape narrower = widest;
    if (widest.pack * widest.element_bytes == kPackBytes && widest.rows > 32) narrower.pack /= 2;
    constexpr std::pair<int, int> kSlabBytesAndThreads[] = {{256, 256}, {128, 128}, {128, 256},
                                                            {256, 512}, {128, 512}, {64, 256},
                                                            {64, 512},  {32, 512}};
    std::vector<Config> configs;
    for (const auto& [slab_bytes, threads] : kSlabBytesAndThreads) {
      for (const ColumnShape& shape : {narrower, widest}) {
        const int packs = shape.pack * shape.element_bytes == kPackBytes ? 10 : 20;
        const ColumnTiling tiling = ColumnTiling::near(shape, slab_bytes, threads, packs, target);
        if (tiling.tiles(shape) == 1 && configs.size() < 4) add_unique(configs, tiling.config());
      }
    }
    return configs;
  }
};

class SplitSlab : public StreamedSlab {
 public:
  using StreamedSlab::StreamedSlab;

  Fit fit_columns(const LineProblem& problem, const Target& target) const override {
    if (configs(problem, target).empty()) return Fit::refused("the columns are short or many");
    return Fit::good();
  }

  std::vector<Config> configs(const LineProblem& problem, const Target& target) const override {
    return split_slab_configs(shape_of(problem), target);
  }

  bool can_reuse(const LineProblem& problem, const Target& target,
                 const Config& config) const override {
    return can_split_slabs(config, shape_of(problem), target);
  }

  Plan plan(const LineProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const ColumnShape shape = shape_of(problem);
    const ColumnTiling tiling = ColumnTiling::of(config);
    const int state_bytes = 4 * problem.state_words();
    const Split split = tiling.split(shape, state_bytes, config["per_unit"], target);
    return two_pass_plan(launch(problem, tiling, split, binding),
                         tiling.partial_count(shape, split) * state_bytes);
  }
};

}  // namespace

const Variant* held_slab_variant(std::string_view name, std::string_view file, int band_buffers) {
  return new HeldSlab(name, file, band_buffers);
}

const Variant* streamed_slab_variant(std::string_view name, std::string_view file,
                                     int band_buffers) {
  return new StreamedSlab(name, file, band_buffers);
}

const Variant* split_slab_variant(std::string_view name, std::string_view file, int band_buffers) {
  return new SplitSlab(name, file, band_buffers);
}

}  // namespace tilewright::kernels
