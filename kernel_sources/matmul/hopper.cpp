// Matmul on Hopper's GEMM, which computes its transpose: see hopper_tiles.cu.
#include <algorithm>
#include <set>
#include <utility>

#include "core/plan/cost_model.hpp"
#include "kernel_sources/configs.hpp"
#include "kernel_sources/gemm/constant_weights.hpp"
#include "kernel_sources/gemm/sm90/cost.hpp"
#include "kernel_sources/gemm/sm90/tma.hpp"
#include "kernel_sources/matmul/variants.hpp"

namespace tilewright::kernels::matmul {
namespace {

namespace sm90 = gemm::sm90;

constexpr int kBatchAxes = 3;
constexpr int64_t kMostExtent = 1 << 30;
constexpr size_t kMostConfigs = 12;
constexpr int kRepackThreads = 256;

/// An operand as TMA reads it: as it lies, or from a K-major copy.
struct TmaOperand {
  explicit TmaOperand(const Operand& operand)
      : source(operand), is_k_major(operand.strides.back() == 1), tensor{operand, {}, {}} {
    const int rows = operand.rank() - 2;
    for (int axis = 0; axis < rows; ++axis) {
      varies[axis] = operand.strides[axis] != 0;
      if (varies[axis] == 0) source.shape[axis] = 1;
    }
    describe(source);
    // wgmma transposes only 16-bit elements.
    is_copied =
        (!is_k_major && operand.dtype == DType::f32) ||
        !sm90::is_tma_readable({operand.dtype, tensor.shape, tensor.strides, operand.alignment}, 0);
    if (!is_copied) return;
    is_k_major = true;
    describe(copy());
    tensor.shape[0] = operand.shape.back();
  }

  /// Its rows are padded to whole sectors.
  TensorSpec copy() const {
    Dims shape = source.shape;
    shape.back() = round_up(shape.back(), 32 / size_of(source.dtype));
    return TensorSpec::contiguous(source.dtype, shape);
  }

  void add_copy(Plan& plan, bool is_constant, Binding binding) {
    const TensorSpec packed = copy();
    const int64_t bytes = packed.span_bytes();
    tensor.place = is_constant ? plan.add_packed(bytes) : plan.add_scratch(bytes);
    Launch launch(kernel_text("matmul/repack.kernel"), is_constant ? Binding::specialized : binding,
                  std::max(packed.elements(), source.span()) > kMostExtent);
    launch.grid(ceil_div(bytes / kFullAlignment, kRepackThreads), kRepackThreads)
        .constant("DTYPE", source.dtype)
        .constant("RANK", source.rank())
        .constant("IS_K_MAJOR", source.strides.back() == 1)
        .address("SOURCE", source)
        .address("PACKED", tensor.place)
        .extents("SHAPE", source.shape)
        .extents("STRIDE", source.strides)
        .extent("ROW_PACKS", packed.shape.back() / gemm::pack_of(source.dtype));
    (is_constant ? plan.packing : plan.launches).push_back(std::move(launch));
  }

  TwTensorMap map(int64_t rows, int64_t terms) const {
    const Dims box =
        is_k_major ? Dims{terms, rows, 1, 1, 1} : Dims{sm90::kPanelRows, terms, 1, 1, 1};
    return tensor.map(source.dtype, box, Dims::filled(box.size(), 1));
  }

  Operand source;  ///< with extent 1 along the axes of the batch that it is broadcast on
  bool is_k_major, is_copied;
  sm90::TmaTensor tensor;
  Dims varies = Dims::filled(kBatchAxes, 0);

 private:
  void describe(const TensorSpec& spec) {
    const int rows = spec.rank() - 2;
    tensor.shape = tensor.strides = {};
    for (const int axis : {is_k_major ? rows + 1 : rows, is_k_major ? rows : rows + 1}) {
      tensor.shape.push_back(spec.shape[axis]);
      tensor.strides.push_back(spec.strides[axis]);
    }
    for (int axis = kBatchAxes - 1; axis >= 0; --axis) {
      tensor.shape.push_back(axis < rows ? spec.shape[axis] : 1);
      tensor.strides.push_back(axis < rows ? spec.strides[axis] : 0);
    }
  }
};

/// The transposed product.
struct Lowering {
  explicit Lowering(const Matmul& problem)
      : problem(problem),
        a(problem.b),
        b(problem.a),
        may_store_by_tma(sm90::can_store_by_tma(problem.epilogue, problem.n_axis())) {}

  int line_bytes() const {
    const int64_t bytes = core::next_power_of_two(problem.k * size_of(problem.dtype()));
    return a.is_k_major && b.is_k_major ? static_cast<int>(std::clamp<int64_t>(bytes, 32, 128))
                                        : 128;
  }

  sm90::Tiling tiling(const Config& config) const {
    return sm90::Tiling::from(config, config["n"], line_bytes());
  }

  /// Tiles go through bands of this many along the rows, if all of A would not stay in the cache.
  int band_tiles(const Target& target, const sm90::Tiling& tiling) const {
    const bool is_large = problem.n * problem.k * size_of(problem.dtype()) > target.cache_bytes / 4;
    return is_large && !tiling.a_is_resident() ? 2048 / tiling.tile_m() / tiling.pair_along_m() : 0;
  }

  sm90::Work work(const sm90::Tiling& tiling, int64_t tile_n,
                  Binding binding = Binding::specialized) const {
    const Epilogue& epilogue = problem.epilogue;
    const bool is_n_major = !problem.has_n_innermost();
    const int inner = is_n_major ? problem.m_axis() : problem.n_axis();
    const bool is_ragged = is_n_major && binding == Binding::generic;
    const int64_t row_tiles = ceil_div(problem.n, tiling.tile_m());
    return {.dtype = problem.dtype(),
            .m_tiles = row_tiles,
            .n_tiles = ceil_div(problem.m, tile_n),
            .batch = problem.batch.product(),
            .is_generic = binding == Binding::generic,
            .a_period = a.varies == Dims::filled(kBatchAxes, 0) ? row_tiles : 0,
            .a_is_constant = problem.constant_weight,
            .k_blocks = ceil_div(problem.k * size_of(problem.dtype()), tiling.line_bytes),
            .a_is_k_major = a.is_k_major,
            .b_is_k_major = b.is_k_major,
            .b_rows = tile_n,
            .multiplied_n = tile_n,
            .tile_n = tile_n,
            .epilogue = epilogue,
            .output_is_n_major = is_n_major,
            .longest_run = is_ragged ? gemm::pack_of(epilogue.outputs.front().dtype)
                                     : epilogue.longest_run({inner, inner}),
            .run_axes = {inner, inner},
            .has_ragged_runs = is_ragged,
            .box_channels = may_store_by_tma ? sm90::kWgmmaM : 0,
            .rows = problem.n,
            .moved_bytes = problem.bytes_moved()};
  }

  const Matmul& problem;
  TmaOperand a, b;
  bool may_store_by_tma;
};

/// Multiples of `unit`, each the least that covers `total` in as many tiles.
std::set<int64_t> tile_lengths(int64_t total, int64_t unit) {
  std::set<int64_t> lengths;
  for (const int64_t most : {16, 32, 48, 64, 96, 128, 160, 192, 224, 256}) {
    const int64_t length = round_up(ceil_div(total, ceil_div(total, most)), unit);
    if (length <= sm90::kMostBoxExtent) lengths.insert(length);
  }
  return lengths;
}

class HopperMatmul final : public core::VariantOf<Matmul>, public core::HasCostModel {
  std::string_view name() const override { return "hopper_gemm"; }
  bool has_generic_form() const override { return true; }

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
    return Fit::good_if(problem.n >= 16 && problem.k >= 16);
  }

  std::vector<Config> configs(const Matmul& problem, const Target& target) const override {
    const Lowering lowering(problem);
    const int64_t unit = lowering.b.is_k_major ? 8 : sm90::kPanelRows;
    RankedConfigs ranked;
    for (const sm90::Tiling& arrangement :
         sm90::arrangements(problem.n, lowering.line_bytes(), lowering.may_store_by_tma)) {
      for (const int64_t tile_n : tile_lengths(problem.m, unit * arrangement.n_warpgroups)) {
        for (const auto& [cycles, tiling] :
             sm90::estimate_splits(target, arrangement, lowering.work(arrangement, tile_n))) {
          Config config{{"m", tile_n}, {"n", tiling.tile_m()}};
          tiling.add_to(config);
          ranked.add(cycles, std::move(config));
        }
      }
    }
    return ranked.best(kMostConfigs);
  }

  bool can_reuse(const Matmul& problem, const Target& target, const Config& config) const override {
    return generic_cost(problem, target, config).has_value();
  }

  std::optional<double> generic_cost(const core::Problem& problem, const Target& target,
                                     const Config& config) const override {
    if (!sm90::Tiling::is_in(config)) return std::nullopt;
    const Lowering lowering(static_cast<const Matmul&>(problem));
    const sm90::Tiling tiling = lowering.tiling(config);
    const sm90::Gemm gemm(target, tiling, lowering.work(tiling, config["m"], Binding::generic));
    return gemm.fits ? std::optional(sm90::estimate_cycles(gemm)) : std::nullopt;
  }

  Plan plan(const Matmul& problem, const Target& target, const Config& config,
            Binding binding) const override {
    Lowering lowering(problem);
    TmaOperand &a = lowering.a, &b = lowering.b;
    const sm90::Tiling tiling = lowering.tiling(config);
    sm90::Work work = lowering.work(tiling, config["m"], binding);
    work.reverses = work.a_is_constant &&
                    sm90::reads_last_first(target, problem.a, problem.epilogue.outputs.front());
    const sm90::Gemm gemm(target, tiling, work);
    const int64_t tile_k = tiling.line_bytes / size_of(problem.dtype());
    Plan plan;
    if (work.reverses) plan.prefetch_bytes = problem.b.span_bytes();
    if (a.is_copied) a.add_copy(plan, problem.constant_weight, binding);
    if (gemm.work.a_is_constant) gemm::settle_constant_weights(plan);
    if (b.is_copied) b.add_copy(plan, false, binding);

    Launch launch = start_launch(gemm.kernel_path("matmul/hopper"), problem, binding);
    launch.tensor_map("A_MAP", a.tensor.place, a.map(tiling.tile_m(), tile_k))
        .tensor_map("B_MAP", b.tensor.place, b.map(config["m"], tile_k));
    if (tiling.stores_by_tma()) {
      Dims axes = {problem.n_axis(), problem.m_axis()};
      for (int axis = 0; axis < problem.batch.size(); ++axis) axes.push_back(axis);
      gemm.define_epilogue_maps(launch, axes, {config["m"], 1, 1, 1}, {1, 1, 1, 1});
    }
    launch.extent("ROWS", problem.n)
        .extent("COLUMNS", problem.m)
        .extent("TERMS", problem.k)
        .constant("BAND_TILES", lowering.band_tiles(target, tiling))
        .constant("BATCH_RANK", problem.batch.size())
        .extents("BATCH", problem.batch)
        .extents("A_VARIES", a.varies)
        .extents("B_VARIES", b.varies);
    gemm.define(launch);
    plan.launches.push_back(std::move(launch));
    return plan;
  }
};

}  // namespace

const Variant* hopper_variant() { return new HopperMatmul; }

}  // namespace tilewright::kernels::matmul
