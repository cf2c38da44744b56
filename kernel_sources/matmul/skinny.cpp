// The skinny GEMM of skinny.cu.
#include <algorithm>
#include <utility>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/gemm/constant_weights.hpp"
#include "kernel_sources/matmul/variants.hpp"

namespace tilewright::kernels::matmul {
namespace {

constexpr int kChunkTerms = 32;
constexpr int kMostWarps = 16;
constexpr int64_t kMostExtent = 1 << 24;
constexpr int kRegisterFile = 1 << 16;
/// Up to here, latency is all.
constexpr double kMostBriefFlops = 1.2e8;
constexpr size_t kMostConfigs = 6;

/// The names are those of skinny.cu.
struct Shape {
  static Shape from(const Config& config) {
    return {config["m"] / 16,  config["n"] / 8,   config["parts_m"],
            config["parts_n"], config["parts_k"], config["steps"]};
  }
  Config config() const {
    return {{"m", 16 * row_tiles}, {"n", 8 * column_tiles}, {"parts_m", m_warps},
            {"parts_n", n_warps},  {"parts_k", k_warps},    {"steps", steps}};
  }

  int warps() const { return m_warps * n_warps * k_warps; }
  int64_t rows() const { return int64_t{16} * row_tiles * m_warps * steps; }
  int64_t columns() const { return int64_t{8} * column_tiles * n_warps; }

  int row_tiles, column_tiles;
  int m_warps, n_warps, k_warps;
  int steps;
};

/// What follows from a shape for one problem.
struct Layout {
  Layout(const Matmul& problem, const Shape& shape)
      : workgroups(problem.batch.product() * ceil_div(problem.m, shape.rows()) *
                   ceil_div(problem.n, shape.columns())) {
    const Epilogue& epilogue = problem.epilogue;
    const int64_t for_chunk = 8 * shape.row_tiles + 4 * shape.column_tiles;
    const int64_t for_run = 2 * shape.row_tiles + std::ssize(epilogue.channel_operands) +
                            shape.row_tiles * std::ssize(epilogue.full_operands);
    const int64_t fixed = 24 + 4 * shape.row_tiles + 2 * shape.column_tiles * for_run;
    const int64_t most_registers = std::min(kRegisterFile / (32 * shape.warps()), 224);
    const int64_t all_chunks = ceil_div(problem.k, kChunkTerms * shape.k_warps);
    rounds = ceil_div(all_chunks, std::clamp<int64_t>((most_registers - fixed) / for_chunk, 1, 8));
    chunks = ceil_div(all_chunks, rounds);
    const int64_t registers = round_up(fixed + chunks * for_chunk, 8);
    resident = std::clamp<int64_t>(kRegisterFile / (32 * shape.warps() * registers), 1,
                                   48 / shape.warps());
  }

  int64_t workgroups;
  int64_t rounds, chunks;
  int64_t resident;  ///< workgroups on one multiprocessor
};

// In clock cycles of the busiest multiprocessor.
double cycles_of(const Matmul& problem, const Target& target, const Shape& shape) {
  constexpr double kLatency = 600, kJoin = 150, kL2BytesPerCycle = 32, kL1BytesPerCycle = 48;
  const auto real = [](int64_t value) { return static_cast<double>(value); };
  const Layout layout(problem, shape);
  const double workgroups = real(ceil_div(layout.workgroups, target.compute_units));
  const double rows = real(std::min(shape.rows(), problem.m));
  const double columns = real(std::min(shape.columns(), problem.n));
  const double line = 2 * real(problem.k);
  const double from_l2 = (rows + columns) * line + 2 * rows * std::max(columns, 16.0);
  const double b_loads = shape.m_warps * (layout.rounds > 1 ? shape.steps : 1);
  const double from_l1 = (rows * shape.n_warps + columns * b_loads) * line;
  // A warp's access takes a turn for each row, however short its run there.
  const double runs = rows * shape.n_warps * real(1 + std::ssize(problem.epilogue.full_operands));
  const double moving = std::max(from_l2 / kL2BytesPerCycle, from_l1 / kL1BytesPerCycle) + 2 * runs;

  const double tiles = shape.row_tiles * shape.column_tiles;
  const double issuing = tiles * (16 * real(layout.rounds * layout.chunks) + 24.0 / shape.k_warps);
  const double waiting = real(layout.rounds) * kLatency + (shape.k_warps > 1 ? kJoin : 0);
  const double waves = std::max(workgroups / real(layout.resident), 1.0);
  const double busy = workgroups * std::max(moving, shape.steps * issuing * shape.warps() / 4);
  const double idle = waves * shape.steps * (waiting + issuing);
  return std::max(busy, idle) + 0.5 * std::min(busy, idle);
}

std::vector<Shape> all_shapes(const Matmul& problem) {
  std::vector<Shape> shapes;
  for (const int row_tiles : {1, 2, 4}) {
    for (const int column_tiles : {1, 2, 4}) {
      if (row_tiles > 1 && 8 * row_tiles >= problem.m) continue;
      if (column_tiles > 1 && 4 * column_tiles >= problem.n) continue;
      // Streaming: the warps that share rows are neighbours, and fill a workgroup evenly.
      const int64_t across = ceil_div(problem.n, 8 * column_tiles);
      const auto n_warps = static_cast<int>(ceil_div(across, ceil_div(across, 8)));
      for (const int steps : {1, 4, 8}) {
        shapes.push_back({row_tiles, column_tiles, std::max(4 / n_warps, 1), n_warps, 1, steps});
      }
      // Latency: small workgroups, whose warps take a chunk of K or a few.
      for (int k_warps = 1; k_warps <= kMostWarps / (row_tiles > 2 ? 2 : 1); k_warps *= 2) {
        if (k_warps / 2 * kChunkTerms >= problem.k) break;
        shapes.push_back({row_tiles, column_tiles, 1, k_warps == 1 ? 2 : 1, k_warps, 1});
      }
    }
  }
  return shapes;
}

class SkinnyMatmul final : public core::VariantOf<Matmul> {
  std::string_view name() const override { return "gemm_skinny"; }
  bool has_generic_form() const override { return true; }

  Fit fit(const Matmul& problem, const Target& target) const override {
    if (target.cuda_architecture() < 80) return Fit::refused("it needs CUDA's mma.sync");
    if (problem.dtype() == DType::f32) return Fit::refused("it takes f16 and bf16");
    if (problem.k == 0) return Fit::refused("the operands are empty");
    if (std::max(problem.n, problem.k) > kMostExtent) return Fit::refused("a row is too long");
    if (problem.m > 1 && problem.k > 1 && problem.a.strides.back() != 1) {
      return Fit::refused("the terms of the first operand are not neighbours");
    }
    if (problem.m > 1024 && problem.n * problem.k > (1 << 17)) {
      return Fit::refused("it is for few rows, or a small second operand");
    }
    // Elsewhere a staged kernel wins: it loads each operand fewer times.
    const bool is_thin =
        problem.k <= kChunkTerms || (problem.n <= 16 && problem.k <= 4 * kChunkTerms);
    const bool is_brief = problem.flops() <= kMostBriefFlops;
    const AxisRange terms{problem.n_axis(), problem.n_axis()};
    const bool loads_packs =
        std::min(widest_access(problem.a, terms), widest_access(problem.b, terms)) == 8;
    return Fit::good_if(loads_packs && (is_thin || is_brief));
  }

  std::vector<Config> configs(const Matmul& problem, const Target& target) const override {
    RankedConfigs ranked;
    for (const Shape& shape : all_shapes(problem)) {
      ranked.add(cycles_of(problem, target, shape), shape.config());
    }
    return ranked.best(kMostConfigs);
  }

  bool can_reuse(const Matmul&, const Target&, const Config&) const override { return true; }

  Plan plan(const Matmul& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const Shape shape = Shape::from(config);
    const Layout layout(problem, shape);
    const int terms = problem.n_axis();
    const bool loads_early = problem.constant_weight && binding == Binding::specialized &&
                             target.has(TW_FEATURE_EARLY_START);
    Launch launch = start_batch("matmul/skinny.cu", problem, binding);
    launch.grid(layout.workgroups, 32 * shape.warps())
        .resident_workgroups(static_cast<int>(layout.resident))
        .address("A_MATRIX", problem.a)
        .address("B_MATRIX", problem.b)
        .extents("A_STRIDE", problem.a.strides)
        .extents("B_STRIDE", problem.b.strides)
        .constant("A_TERM_STRIDE", problem.a.strides[terms])
        .constant("B_TERM_STRIDE", problem.b.strides[terms])
        .constant("A_VECTOR", widest_access(problem.a, {terms, terms}))
        .constant("B_VECTOR", widest_access(problem.b, {terms, terms}))
        .constant("B_IS_CONSTANT", loads_early)
        .constant("GEMM_N", problem.n)
        .constant("GEMM_K", problem.k)
        .constant("ROW_TILES", shape.row_tiles)
        .constant("COLUMN_TILES", shape.column_tiles)
        .constant("M_WARPS", shape.m_warps)
        .constant("N_WARPS", shape.n_warps)
        .constant("K_WARPS", shape.k_warps)
        .constant("CHUNKS", layout.chunks)
        .constant("STEPS", shape.steps);
    problem.epilogue.define(launch, {.run = 2 * shape.column_tiles,
                                     .axes = {problem.n_axis(), problem.n_axis()},
                                     .bias_in_accumulator = shape.k_warps == 1});
    Plan plan{.launches = {std::move(launch)}};
    if (loads_early) gemm::settle_constant_weights(plan);
    return plan;
  }
};

}  // namespace

const Variant* skinny_variant() {
  static const auto* variant = new SkinnyMatmul;
  return variant;
}

}  // namespace tilewright::kernels::matmul
