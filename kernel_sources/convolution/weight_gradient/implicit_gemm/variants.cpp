// The weight gradient on the portable GEMM, and on its sm80 form. output.kernel has the mapping.
#include "kernel_sources/convolution/weight_gradient/variants.hpp"

#include <algorithm>
#include <utility>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/convolution/weight_gradient/variant.hpp"
#include "kernel_sources/gemm/portable/cost.hpp"
#include "kernel_sources/gemm/portable/search.hpp"

namespace tilewright::kernels::weight_gradient {
namespace {

using core::power_of_two_factor;
using gemm::Engine;

constexpr int kMostSplits = 1024;

/// How the GEMM reads the two tensors.
struct Lowering {
  struct Access {
    bool is_k_major;
    int vector;
  };

  Lowering(const WeightGradient& problem, Engine engine)
      : problem(problem),
        engine(engine),
        channels_innermost(problem.input.strides[1] == 1 && problem.input_channels > 1),
        a(access(problem.input, problem.input_channels, input_run())),
        b(access(problem.gradient, problem.output_channels, gemm::pack_of(problem.dtype()))),
        row_terms(round_up(problem.axes.back().output,
                           a.is_k_major || b.is_k_major ? gemm::pack_of(problem.dtype()) : 1)),
        epilogue{.outputs = {problem.output}} {}

  /// How many neighbouring terms stay an aligned run of the input under every tap.
  int64_t input_run() const {
    const ConvolutionAxis& width = problem.axes.back();
    if (width.stride != 1) return 1;
    int64_t run = power_of_two_factor(width.pad_before, gemm::pack_of(problem.dtype()));
    run = power_of_two_factor(width.output, run);
    return width.filter > 1 ? power_of_two_factor(width.dilation, run) : run;
  }

  Access access(const TensorSpec& tensor, int64_t channels, int64_t run) const {
    const int64_t across = power_of_two_factor(channels, widest_access(tensor, {1, 1}));
    if (engine != Engine::registers && across > 1) return {false, static_cast<int>(across)};
    return {true, static_cast<int>(std::min<int64_t>(widest_access(tensor, {4, 4}), run))};
  }

  gemm::Gemm gemm_of(const Target& target, const gemm::Tile& tile, int splits) const {
    const int64_t steps = ceil_div(problem.rows() * row_terms, tile.k);
    gemm::OperandTile a_tile(problem.dtype(), tile.m, tile.k, a.is_k_major, a.vector);
    if (a.is_k_major && channels_innermost) {
      a_tile.lanes_down = std::min(tile.m, tile.threads(engine, target));
    }
    const AxisRange run_axes = {1, channels_innermost ? 1 : 4};
    return {.target = target,
            .dtype = problem.dtype(),
            .engine = engine,
            .tile = tile,
            .splits = splits,
            .batch = problem.groups,
            .m = problem.taps() * problem.input_channels,
            .n = problem.output_channels,
            .steps = steps,
            .mean_steps = static_cast<double>(steps),
            .a = a_tile,
            .b = {problem.dtype(), tile.n, tile.k, b.is_k_major, b.vector},
            .epilogue = epilogue,
            .output_is_n_major = false,
            .run = engine == Engine::registers ? 1 : epilogue.longest_run(run_axes),
            .run_axes = run_axes};
  }

  const WeightGradient& problem;
  Engine engine;
  bool channels_innermost;
  Access a, b;
  int64_t row_terms;
  Epilogue epilogue;
};

bool has_matrix_units(const WeightGradient& problem, const Target& target) {
  return problem.may_use_matrix_units() && target.matrix_shape(problem.dtype()).has_value();
}

class ImplicitGemm final : public WeightVariant {
 public:
  ImplicitGemm(std::string_view name, Engine engine) : name_(name), engine_(engine) {}

 private:
  std::string_view name() const override { return name_; }
  bool has_generic_form() const override { return true; }

  Fit fit(const WeightGradient& problem, const Target& target) const override {
    if (engine_ == Engine::pipelined && target.cuda_architecture() < 80) {
      return Fit::refused("it needs CUDA's cp.async");
    }
    if (!problem.may_use_matrix_units() && engine_ != Engine::registers) {
      return Fit::refused("allow_tf32 is false");
    }
    if (!has_matrix_units(problem, target) && engine_ != Engine::registers) {
      return Fit::refused("the device has no matrix units for this dtype");
    }
    if (problem.terms() == 0) return Fit::refused("the batch is empty");
    if (problem.is_depthwise() && problem.groups > 1) {
      return Fit::refused("a depthwise layer has no matrices to multiply");
    }
    return Fit::good();
  }

  std::vector<Config> configs(const WeightGradient& problem, const Target& target) const override {
    const Lowering lowering(problem, engine_);
    const auto best = [&](int most_splits, size_t count) {
      gemm::Ranking ranking;
      for (const gemm::Tile& tile : gemm::tiles_for(engine_, problem.dtype(), target)) {
        ranking.add(tile.config(), most_splits, [&](int splits) {
          const gemm::Gemm gemm = lowering.gemm_of(target, tile, splits);
          return gemm::fits(gemm) ? std::optional(gemm) : std::nullopt;
        });
      }
      return ranking.best(count);
    };
    const bool is_outclassed = engine_ == Engine::registers && has_matrix_units(problem, target);
    std::vector<Config> result = best(kMostSplits, is_outclassed ? 1 : 6);
    if (is_outclassed) return result;
    // For a scratch limit that leaves no room for partial sums.
    for (Config& unsplit : best(1, 1)) add_unless_present(result, std::move(unsplit));
    return result;
  }

  bool can_reuse(const WeightGradient& problem, const Target& target,
                 const Config& config) const override {
    const Lowering lowering(problem, engine_);
    return gemm::fits(lowering.gemm_of(target, gemm::Tile::from(config), config["splits"]));
  }

  Plan plan_weight(const WeightGradient& problem, const Target& target, const Config& config,
                   Binding binding) const override {
    const Lowering lowering(problem, engine_);
    const auto start = [&](std::string_view path) {
      return start_launch(path, problem, binding)
          .constant("CHANNELS_INNERMOST", lowering.channels_innermost);
    };
    const gemm::Tile tile = gemm::Tile::from(config);
    Launch main = start(engine_ == Engine::pipelined ? "implicit_gemm/pipelined.cu"
                        : engine_ == Engine::matrix  ? "implicit_gemm/matrix.kernel"
                                                     : "implicit_gemm/registers.kernel");
    main.constant("TILE_K", tile.k).extent("ROW_TERMS", lowering.row_terms);
    define_operands(main, problem);
    Plan plan;
    lowering.gemm_of(target, tile, config["splits"])
        .add_launches(plan, std::move(main), start("implicit_gemm/add_splits.kernel"));
    return plan;
  }

  std::string_view name_;
  Engine engine_;
};

}  // namespace

const Variant* gemm_variant(std::string_view name, Engine engine) {
  return new ImplicitGemm(name, engine);
}

}  // namespace tilewright::kernels::weight_gradient
