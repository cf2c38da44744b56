// Matmul on the portable GEMM, and on its sm80 form.
#include <algorithm>
#include <utility>

#include "kernel_sources/gemm/portable/cost.hpp"
#include "kernel_sources/gemm/portable/search.hpp"
#include "kernel_sources/matmul/variants.hpp"

namespace tilewright::kernels::matmul {
namespace {

using gemm::Engine;

constexpr int kMostSplits = 256;

/// The elements along `axis` that every load may take at once.
int vector_along(const TensorSpec& tensor, int axis) {
  if (tensor.strides[axis] != 1) return 1;
  int64_t vector = core::power_of_two_factor(
      tensor.shape[axis], std::min(tensor.alignment, kFullAlignment) / size_of(tensor.dtype));
  for (int other = 0; other < tensor.rank(); ++other) {
    if (other != axis) vector = core::power_of_two_factor(tensor.strides[other], vector);
  }
  return static_cast<int>(vector);
}

bool has_rows_innermost(const TensorSpec& operand) {
  return operand.strides[operand.rank() - 2] == 1 && operand.strides.back() != 1;
}

gemm::OperandTile tile_of(const TensorSpec& operand, int rows, int terms, Engine engine) {
  const bool is_k_major = engine == Engine::registers || !has_rows_innermost(operand);
  return {operand.dtype, rows, terms, is_k_major,
          vector_along(operand, operand.rank() - (is_k_major ? 1 : 2))};
}

gemm::Gemm gemm_of(const Matmul& problem, const Target& target, Engine engine,
                   const gemm::Tile& tile, int splits) {
  const int64_t steps = std::max<int64_t>(ceil_div(problem.k, tile.k), 1);
  const int inner = problem.has_n_innermost() ? problem.n_axis() : problem.m_axis();
  gemm::OperandTile a = tile_of(problem.a, tile.m, tile.k, engine);
  if (a.is_k_major && has_rows_innermost(problem.a)) {
    a.lanes_down = std::min(tile.m, tile.threads(engine, target));
  }
  return {.target = target,
          .dtype = problem.dtype(),
          .engine = engine,
          .tile = tile,
          .splits = splits,
          .batch = problem.batch.product(),
          .m = problem.m,
          .n = problem.n,
          .steps = steps,
          .mean_steps = static_cast<double>(steps),
          .a = a,
          .b = tile_of(problem.b, tile.n, tile.k, engine),
          .epilogue = problem.epilogue,
          .output_is_n_major = problem.has_n_innermost(),
          .run = engine == Engine::registers ? 1 : problem.epilogue.longest_run({inner, inner}),
          .run_axes = {inner, inner}};
}

Launch start(std::string_view path, const Matmul& problem, Binding binding) {
  Launch launch = start_batch(path, problem, binding);
  launch.extent("OUTER_GEMMS", problem.batch.product()).extent("GEMM_N", problem.n);
  return launch;
}

class PortableMatmul final : public core::VariantOf<Matmul> {
 public:
  PortableMatmul(std::string_view name, Engine engine) : name_(name), engine_(engine) {}

 private:
  std::string_view name() const override { return name_; }
  bool has_generic_form() const override { return true; }

  static bool has_matrix_units(const Matmul& problem, const Target& target) {
    return problem.may_use_matrix_units() && target.matrix_shape(problem.dtype()).has_value();
  }

  Fit fit(const Matmul& problem, const Target& target) const override {
    if (engine_ == Engine::pipelined && target.cuda_architecture() < 80) {
      return Fit::refused("it needs CUDA's cp.async");
    }
    if (engine_ != Engine::registers && !has_matrix_units(problem, target)) {
      return Fit::refused(problem.may_use_matrix_units()
                              ? "the device has no matrix units for this dtype"
                              : "allow_tf32 is false");
    }
    const auto fits = [&](const gemm::Tile& tile) {
      return gemm::fits(gemm_of(problem, target, engine_, tile, 1));
    };
    if (std::ranges::any_of(gemm::tiles_for(engine_, problem.dtype(), target), fits)) {
      return Fit::good();
    }
    return Fit::refused(engine_ == Engine::pipelined
                            ? "an operand has no aligned runs to copy, or no tile fits"
                            : "no tile fits the device");
  }

  std::vector<Config> configs(const Matmul& problem, const Target& target) const override {
    gemm::Ranking ranking;
    for (const gemm::Tile& tile : gemm::tiles_for(engine_, problem.dtype(), target)) {
      ranking.add(tile.config(), kMostSplits, [&](int splits) {
        const gemm::Gemm gemm = gemm_of(problem, target, engine_, tile, splits);
        return gemm::fits(gemm) ? std::optional(gemm) : std::nullopt;
      });
    }
    const bool is_outclassed = engine_ == Engine::registers && has_matrix_units(problem, target);
    return ranking.best(is_outclassed ? 1 : 8);
  }

  bool can_reuse(const Matmul& problem, const Target& target, const Config& config) const override {
    const gemm::Tile tile = gemm::Tile::from(config);
    const auto is_same = [&](const gemm::Tile& own) { return own.config() == tile.config(); };
    return std::ranges::any_of(gemm::tiles_for(engine_, problem.dtype(), target), is_same) &&
           gemm::fits(gemm_of(problem, target, engine_, tile, config["splits"]));
  }

  Plan plan(const Matmul& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const gemm::Tile tile = gemm::Tile::from(config);
    const char* path = engine_ == Engine::pipelined ? "matmul/pipelined.cu"
                       : engine_ == Engine::matrix  ? "matmul/matrix.kernel"
                                                    : "matmul/registers.kernel";
    Launch main = start(path, problem, binding);
    main.constant("TILE_K", tile.k)
        .extent("GEMM_K", problem.k)
        .address("A_MATRIX", problem.a)
        .address("B_MATRIX", problem.b)
        .extents("A_STRIDE", problem.a.strides)
        .extents("B_STRIDE", problem.b.strides);
    Plan plan;
    gemm_of(problem, target, engine_, tile, config["splits"])
        .add_launches(plan, std::move(main), start("matmul/add_splits.kernel", problem, binding));
    return plan;
  }

  std::string_view name_;
  Engine engine_;
};

}  // namespace

const Variant* portable_variant(std::string_view name, Engine engine) {
  return new PortableMatmul(name, engine);
}

}  // namespace tilewright::kernels::matmul
