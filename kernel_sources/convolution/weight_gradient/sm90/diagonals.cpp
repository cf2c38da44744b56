// The variant for planar depthwise layers on Hopper. diagonals.cu explains the words.
#include <algorithm>
#include <array>
#include <utility>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/convolution/weight_gradient/sm90/stages.hpp"
#include "kernel_sources/convolution/weight_gradient/variant.hpp"
#include "kernel_sources/convolution/weight_gradient/variants.hpp"
#include "kernel_sources/gemm/sm90/tma.hpp"

namespace tilewright::kernels::weight_gradient {
namespace hopper {
namespace {

namespace sm90 = gemm::sm90;

constexpr int kColumns = 64;
constexpr int kLineBytes = 2 * kColumns;
constexpr int kProductBytes = kColumns * 72 * 4;  ///< of one row of taps
constexpr int64_t kMostBoxRows = 64;

/// An image that fits one line needs no columns of padding.
struct Strips {
  explicit Strips(const ConvolutionAxis& axis) {
    if (axis.input <= kColumns && axis.output <= kColumns) return;
    first_column = -round_up(axis.pad_before, 8);
    const int64_t last_tap = (axis.filter - 1) * axis.dilation - axis.pad_before - first_column;
    width = (kColumns - last_tap) / 8 * 8;
  }

  int64_t width = kColumns, first_column = 0;
};

struct Tiling {
  Tiling(const WeightGradient& problem, const Target& target, const Config& config)
      : warpgroups(config["warpgroups"]),
        panels(config["panels"]),
        rows(config["rows"]),
        input_rows(rows + (tap_rows() - 1) * problem.axes[1].dilation),
        stage_bytes(round_up(2 * (rows + input_rows) * kLineBytes, kSwizzlePeriod)),
        stages(stages_that_fit(stage_bytes, target)),
        tiles(problem.output.shape[0] * ceil_div(problem.axes[1].filter, tap_rows())),
        boxes{ceil_div(problem.axes[2].output, Strips(problem.axes[2]).width),
              ceil_div(problem.axes[1].output, rows), ceil_div(problem.batch, 2)} {}

  int64_t tap_rows() const { return int64_t{warpgroups} * panels; }
  int64_t all_boxes() const { return boxes[0] * boxes[1] * boxes[2]; }
  bool fits() const { return input_rows <= sm90::kMostBoxExtent && stages >= 3; }

  /// Of one multiprocessor, with a workgroup's start and its sums at the end.
  double cycles(int64_t splits, const Target& target) const {
    const int64_t multiplying = rows / 8 * warpgroups * std::max(32 * panels, 36);
    const int64_t box = std::max(multiplying, stage_bytes / 24);
    const int64_t wave = 2500 + 200 * tap_rows() + ceil_div(all_boxes(), splits) * box;
    return static_cast<double>(ceil_div(tiles * splits, target.compute_units) * wave +
                               (splits > 1 ? 3000 : 0));
  }

  int warpgroups, panels;
  int64_t rows, input_rows, stage_bytes, stages;
  int64_t tiles;  ///< of one split
  std::array<int64_t, 3> boxes;
};

int64_t best_splits(const WeightGradient& problem, const Tiling& tiling, const Target& target) {
  const int64_t most =
      std::min({tiling.all_boxes(), most_splits(problem), 4 * target.compute_units / tiling.tiles});
  int64_t best = 1;
  for (int64_t splits = 2; splits <= most; ++splits) {
    if (tiling.cycles(splits, target) < tiling.cycles(best, target)) best = splits;
  }
  return best;
}

class Diagonals final : public WeightVariant {
  std::string_view name() const override { return "hopper_diagonals"; }
  bool has_generic_form() const override { return true; }

  Fit fit(const WeightGradient& problem, const Target& target) const override {
    const auto& [depth, height, width] = problem.axes;
    if (!target.is_hopper()) return Fit::refused("it needs Hopper's wgmma");
    if (problem.dtype() == DType::f32) return Fit::refused("it takes f16 and bf16");
    if (problem.terms() == 0) return Fit::refused("the batch is empty");
    if (problem.input_channels != 1 || !depth.is_pointwise() || depth.input != 1 ||
        height.stride != 1 || width.stride != 1 || height.filter == 1) {
      return Fit::refused("it takes 2-D depthwise layers without a stride");
    }
    if (!sm90::is_tma_readable(problem.input, 4) || !sm90::is_tma_readable(problem.gradient, 4)) {
      return Fit::refused("a row is not contiguous, or does not start on 16 bytes");
    }
    if (is_beyond_tma(problem)) return Fit::refused("a position is beyond TMA's coordinates");
    if (Strips(width).width < 8) return Fit::refused("the filter is too wide");
    return Fit::good_if(problem.output_channels <= 2 && width.filter >= 5 && width.output >= 24);
  }

  std::vector<Config> configs(const WeightGradient& problem, const Target& target) const override {
    const ConvolutionAxis& height = problem.axes[1];
    const int64_t rows =
        round_up(ceil_div(height.output, ceil_div(height.output, kMostBoxRows)), 8);
    RankedConfigs ranked;
    for (int warpgroups = 1; warpgroups <= std::min<int64_t>(3, height.filter); ++warpgroups) {
      for (int panels = 1; panels * kColumns <= widest_wgmma(warpgroups); ++panels) {
        Config config = {{"warpgroups", warpgroups}, {"panels", panels}, {"rows", rows}};
        const Tiling tiling(problem, target, config);
        if (!tiling.fits() || tiling.tap_rows() >= height.filter + warpgroups) continue;
        const int64_t splits = best_splits(problem, tiling, target);
        config.set("splits", splits);
        ranked.add(tiling.cycles(splits, target), std::move(config));
      }
    }
    return ranked.best(4);
  }

  bool can_reuse(const WeightGradient& problem, const Target& target,
                 const Config& config) const override {
    return Tiling(problem, target, config).fits() && config["splits"] <= most_splits(problem);
  }

  Plan plan_weight(const WeightGradient& problem, const Target& target, const Config& config,
                   Binding binding) const override {
    const auto& [depth, height, width] = problem.axes;
    const Tiling tiling(problem, target, config);
    const Strips strips(width);
    const auto map_of = [&](const Operand& tensor, int64_t rows) {
      return sm90::TmaTensor::of(tensor, {4, 3, 2, 1, 0})
          .map(tensor.dtype, {kColumns, rows, 1, 1, 2}, {1, 1, 1, 1, 1});
    };
    Launch launch = start_launch("sm90/diagonals.cu", problem, binding);
    launch.tensor_map("GRADIENT_MAP", problem.gradient, map_of(problem.gradient, tiling.rows))
        .tensor_map("INPUT_MAP", problem.input, map_of(problem.input, tiling.input_rows))
        .constant("BOX_ROWS", tiling.rows)
        .constant("STRIP", strips.width)
        .constant("FIRST_COLUMN", strips.first_column)
        .extents("BOXES", tiling.boxes)
        .constant("ROW_STEP", height.dilation)
        .extent("COLUMN_STEP", width.dilation)
        .extents("PAD", std::array{height.pad_before, width.pad_before})
        .constant("STAGE_COUNT", tiling.stages);
    define_stages(launch, tiling.tiles * config["splits"], tiling.warpgroups,
                  std::max(tiling.stages * tiling.stage_bytes, tiling.tap_rows() * kProductBytes),
                  problem.dtype(), /*a_is_k_major=*/false, tiling.panels * kColumns);
    Plan plan;
    add_split_launches(plan, std::move(launch), problem, target, config["splits"], binding);
    return plan;
  }
};

}  // namespace
}  // namespace hopper

const Variant* diagonals_variant() { return new hopper::Diagonals; }

}  // namespace tilewright::kernels::weight_gradient
