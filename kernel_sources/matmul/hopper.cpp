// Matmul on Hopper's GEMM, which computes its transpose: see hopper.cu.
#include <algorithm>
#include <set>
#include <utility>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/gemm/sm90/cost.hpp"
#include "kernel_sources/gemm/sm90/tma.hpp"
#include "kernel_sources/matmul/variants.hpp"

namespace tilewright::kernels::matmul {
namespace {

namespace sm90 = gemm::sm90;

constexpr int kBatchAxes = 3;
constexpr int64_t kMostExtent = 1 << 30;
constexpr size_t kMostConfigs = 10;

/// An operand as TMA reads it.
struct TmaOperand {
  explicit TmaOperand(const Operand& operand)
      : is_k_major(operand.strides.back() == 1), tensor{operand, {}, {}} {
    const int rows = operand.rank() - 2;
    for (const int axis : {is_k_major ? rows + 1 : rows, is_k_major ? rows : rows + 1}) {
      tensor.shape.push_back(operand.shape[axis]);
      tensor.strides.push_back(operand.strides[axis]);
    }
    for (int axis = kBatchAxes - 1; axis >= 0; --axis) {
      varies[axis] = axis < rows && operand.strides[axis] != 0;
      tensor.shape.push_back(varies[axis] != 0 ? operand.shape[axis] : 1);
      tensor.strides.push_back(varies[axis] != 0 ? operand.strides[axis] : 0);
    }
    // wgmma transposes only 16-bit elements.
    is_readable =
        (is_k_major || operand.dtype != DType::f32) &&
        sm90::is_tma_readable({operand.dtype, tensor.shape, tensor.strides, operand.alignment}, 0);
  }

  TwTensorMap map(DType dtype, int64_t rows, int64_t terms) const {
    const Dims box =
        is_k_major ? Dims{terms, rows, 1, 1, 1} : Dims{sm90::kPanelRows, terms, 1, 1, 1};
    return tensor.map(dtype, box, Dims::filled(box.size(), 1));
  }

  bool is_k_major;
  sm90::TmaTensor tensor;
  Dims varies = Dims::filled(kBatchAxes, 0);
  bool is_readable = false;
};

sm90::Work work_of(const Matmul& problem, const sm90::Tiling& tiling, int64_t tile_n) {
  const int inner = problem.has_n_innermost() ? problem.n_axis() : problem.m_axis();
  return {.dtype = problem.dtype(),
          .tiles = problem.batch.product() * ceil_div(problem.n, tiling.tile_m()) *
                   ceil_div(problem.m, tile_n),
          .k_blocks = ceil_div(problem.k * size_of(problem.dtype()), tiling.line_bytes),
          .a_is_k_major = TmaOperand(problem.b).is_k_major,
          .b_is_k_major = TmaOperand(problem.a).is_k_major,
          .b_rows = tile_n,
          .multiplied_n = tile_n,
          .tile_n = tile_n,
          .epilogue = problem.epilogue,
          .output_is_n_major = !problem.has_n_innermost(),
          .longest_run = problem.epilogue.longest_run({inner, inner}),
          .run_axes = {inner, inner}};
}

/// Multiples of `unit`, each the least that covers `total` in as many tiles.
std::set<int64_t> tile_lengths(int64_t total, int64_t unit) {
  std::set<int64_t> lengths;
  for (const int64_t most : {16, 32, 64, 96, 128, 160, 192, 224, 256}) {
    const int64_t length = round_up(ceil_div(total, ceil_div(total, most)), unit);
    if (length <= sm90::kMostBoxExtent) lengths.insert(length);
  }
  return lengths;
}

int line_bytes_of(const Matmul& problem) {
  const bool has_panels = !TmaOperand(problem.a).is_k_major || !TmaOperand(problem.b).is_k_major;
  const int64_t bytes = core::next_power_of_two(problem.k * size_of(problem.dtype()));
  return has_panels ? 128 : static_cast<int>(std::clamp<int64_t>(bytes, 32, 128));
}

class HopperMatmul final : public core::VariantOf<Matmul> {
  std::string_view name() const override { return "hopper_gemm"; }

  Fit fit(const Matmul& problem, const Target& target) const override {
    if (!target.is_hopper()) return Fit::refused("it needs Hopper's wgmma");
    if (!problem.may_use_matrix_units()) return Fit::refused("allow_tf32 is false");
    if (problem.k == 0) return Fit::refused("the operands are empty");
    if (problem.batch.size() > kBatchAxes) {
      return Fit::refused("it takes at most three batch axes that cannot be merged");
    }
    if (std::max({problem.m, problem.n, problem.k, problem.batch.product()}) > kMostExtent) {
      return Fit::refused("an extent is beyond TMA's coordinates");
    }
    if (!TmaOperand(problem.a).is_readable || !TmaOperand(problem.b).is_readable) {
      return Fit::refused("TMA needs contiguous lines that start on 16 bytes, along K for f32");
    }
    return configs(problem, target).empty() ? Fit::refused("it has too many tiles") : Fit::good();
  }

  std::vector<Config> configs(const Matmul& problem, const Target& target) const override {
    const int unit = TmaOperand(problem.a).is_k_major ? 8 : sm90::kPanelRows;
    RankedConfigs ranked;
    for (const auto& [along_m, along_n] : {std::pair{1, 1}, {2, 1}, {1, 2}}) {
      const sm90::Tiling tiling{along_m, along_n, line_bytes_of(problem)};
      if (along_m > 1 && problem.n <= sm90::kWgmmaM) continue;
      for (const int64_t tile_n : tile_lengths(problem.m, int64_t{unit} * along_n)) {
        for (const auto& [cycles, split] :
             sm90::estimate_splits(target, tiling, work_of(problem, tiling, tile_n))) {
          ranked.add(cycles, {{"m", tile_n},
                              {"n", tiling.tile_m()},
                              {"warpgroups", tiling.warpgroups()},
                              {"split", split.split}});
        }
      }
    }
    return ranked.best(kMostConfigs);
  }

  Plan plan(const Matmul& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const int along_m = config["n"] / sm90::kWgmmaM;
    const sm90::Tiling tiling{along_m, config["warpgroups"] / along_m, line_bytes_of(problem),
                              config["split"]};
    const DType dtype = problem.dtype();
    const int64_t tile_k = tiling.line_bytes / size_of(dtype);
    const TmaOperand a(problem.b), b(problem.a);
    Dims batch = problem.batch;
    while (batch.size() < kBatchAxes) batch.push_back(1);

    Launch launch = start_launch("matmul/hopper.cu", problem, binding);
    launch.constant("ROWS", problem.n)
        .constant("COLUMNS", problem.m)
        .constant("TERMS", problem.k)
        .constant("BATCH_RANK", problem.batch.size())
        .constants("BATCH", batch)
        .constants("A_VARIES", a.varies)
        .constants("B_VARIES", b.varies)
        .tensor_map("A_MAP", a.tensor.place, a.map(dtype, tiling.tile_m(), tile_k))
        .tensor_map("B_MAP", b.tensor.place, b.map(dtype, config["m"], tile_k));
    sm90::Gemm(target, tiling, work_of(problem, tiling, config["m"])).define(launch);
    return {.launches = {std::move(launch)}};
  }
};

}  // namespace

const Variant* hopper_variant() { return new HopperMatmul; }

}  // namespace tilewright::kernels::matmul
