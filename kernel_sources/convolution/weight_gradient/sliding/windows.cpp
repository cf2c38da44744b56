// The variant for depthwise and narrowly grouped layers. windows.kernel explains the words.
#include <algorithm>
#include <bit>
#include <set>
#include <tuple>
#include <utility>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/convolution/weight_gradient/variant.hpp"
#include "kernel_sources/convolution/weight_gradient/variants.hpp"

namespace tilewright::kernels::weight_gradient {
namespace {

using core::power_of_two_factor;

constexpr int64_t kMostThreads = 256;
constexpr int64_t kMostChannelPairs = 256;  ///< in a group
constexpr int64_t kMostColumns = 32;
constexpr int64_t kRegisterFile = 1 << 16;
constexpr int64_t kMostRegisters = 200;
constexpr int64_t kInstructionsPerPartial = 100;  ///< in the time to store one and load it again
constexpr int64_t kMostWindow = 128;
constexpr int64_t kMostProducts = 800;    ///< unrolled in one run
constexpr int64_t kProductsPerLoad = 12;  ///< in a Vulkan driver's time to compile them

double real(int64_t value) { return static_cast<double>(value); }

struct Tiling {
  Tiling(const WeightGradient& problem, int64_t channels, int64_t rows, int64_t columns,
         int64_t run)
      : problem(problem),
        width(problem.axes.back()),
        is_planar(problem.input.strides[1] != 1),
        channels(channels),
        rows(rows),
        columns(columns),
        run(run) {
    if (!is_planar) return;
    gradient_vector = power_of_two_factor(run, widest_access(problem.gradient, {4, 4}));
    input_vector = power_of_two_factor(run * width.stride, widest_access(problem.input, {4, 4}));
    if (columns < width.filter) {
      input_vector = power_of_two_factor(columns * width.dilation, input_vector);
    }
  }

  static Tiling from(const WeightGradient& problem, const Config& config) {
    Tiling tiling(problem, config["channels"], config["rows"], config["columns"], config["run"]);
    tiling.run_rows = config["run_rows"];
    tiling.pack_lanes = config["packs"];
    tiling.box_lanes = config["boxes"];
    tiling.walkers = config["walkers"];
    return tiling;
  }

  int64_t lead() const { return round_up(width.pad_before, input_vector) - width.pad_before; }
  int64_t window() const { return (run - 1) * width.stride + (columns - 1) * width.dilation + 1; }
  int64_t sums() const { return rows * columns * channels; }
  int64_t packs() const { return problem.output.shape[0] * problem.input_channels / channels; }
  int64_t boxes() const {
    return ceil_div(problem.taps() / width.filter, rows) * ceil_div(width.filter, columns);
  }
  int64_t runs() const {
    const int64_t height = problem.axes[1].output;
    return problem.rows() / height * ceil_div(height, run_rows) * ceil_div(width.output, run);
  }
  int64_t row_step() const { return run_rows > 1 ? problem.axes[1].stride : 0; }
  int64_t input_rows() const { return (run_rows - 1) * row_step() + rows; }
  int64_t products() const { return run_rows * run * sums(); }
  int64_t tiles() const { return ceil_div(packs(), pack_lanes) * ceil_div(boxes(), box_lanes); }
  int threads(const Target& target) const {
    return static_cast<int>(round_up(pack_lanes * box_lanes * walkers, target.subgroup_size));
  }
  /// Of the window, those that a tap meets.
  int64_t pixels_read() const { return std::min(window(), run * columns); }
  int64_t registers() const { return 32 + sums() + (run_rows * run + pixels_read()) * channels; }
  int64_t resident_workgroups(const Target& target) const {
    return std::max<int64_t>(kRegisterFile / (threads(target) * round_up(registers(), 8)), 1);
  }

  int64_t loads() const {
    return run_rows * run / gradient_vector +
           input_rows() * ceil_div(lead() + pixels_read(), input_vector);
  }

  /// A thread's instructions for one run. A load has its test and its zeros beside it.
  double instructions() const {
    const int64_t conversions = problem.dtype() == DType::f32
                                    ? 0
                                    : (run_rows * run + input_rows() * pixels_read()) * channels;
    return real(products() + conversions + (4 + channels / 2) * loads() + 10 * input_rows() + 30);
  }

  const WeightGradient& problem;
  const ConvolutionAxis& width;
  bool is_planar;
  int64_t channels, rows, columns, run;
  int64_t run_rows = 1;
  int64_t gradient_vector = 1, input_vector = 1;
  int64_t pack_lanes = 1, box_lanes = 1, walkers = 1;
};

/// Sets the lanes and the walkers that leave the fewest threads idle. Returns the share that works.
double choose_threads(Tiling& tiling, const Target& target) {
  const int64_t most = std::min<int64_t>(kMostThreads, target.max_workgroup_size);
  if (tiling.is_planar) {
    const int64_t lanes = std::min(most / target.subgroup_size, tiling.boxes());
    tiling.box_lanes = ceil_div(tiling.boxes(), ceil_div(tiling.boxes(), lanes));
    const int64_t room = static_cast<int64_t>(std::bit_floor<uint64_t>(most / tiling.box_lanes));
    tiling.walkers = std::min(room, core::next_power_of_two(ceil_div(tiling.runs(), 4)));
    tiling.pack_lanes = std::min(room / tiling.walkers, tiling.packs());
  } else {
    tiling.box_lanes = ceil_div(tiling.boxes(), ceil_div(tiling.boxes(), most / 16));
  }
  const auto busy_share = [&] {
    return real(tiling.packs() * tiling.boxes() * tiling.walkers) /
           real(tiling.tiles() * tiling.threads(target));
  };
  if (tiling.is_planar) return busy_share();

  // Neighbouring lanes should read whole cache lines, and resident threads should be many.
  const int64_t pack_bytes = tiling.channels * size_of(tiling.problem.dtype());
  std::tuple<double, int64_t, int64_t> best;
  for (int64_t lanes = 1; lanes <= std::min(tiling.packs(), most / tiling.box_lanes); ++lanes) {
    if (lanes < tiling.packs() && lanes * pack_bytes % 32 != 0) continue;
    tiling.pack_lanes = lanes;
    for (tiling.walkers = 1; tiling.walkers * lanes * tiling.box_lanes <= most; ++tiling.walkers) {
      const int64_t resident = tiling.resident_workgroups(target) * tiling.threads(target);
      const double share = busy_share() / (1 + 8 / real(lanes * pack_bytes)) /
                           (1 + 8.0 / tiling.threads(target)) / (1 + 128 / real(resident));
      best = std::max(best, {share, lanes, tiling.walkers});
      if (tiling.walkers >= tiling.runs()) break;
    }
  }
  std::tie(std::ignore, tiling.pack_lanes, tiling.walkers) = best;
  return std::get<0>(best);
}

/// As many as fill the device once.
int64_t splits_of(const Tiling& tiling, const Target& target) {
  const int64_t wanted = tiling.resident_workgroups(target) * target.compute_units / tiling.tiles();
  const int64_t most = std::min(tiling.runs() / tiling.walkers, most_splits(tiling.problem));
  return std::max<int64_t>(std::min(wanted, most), 1);
}

int widest_pack(const WeightGradient& problem) {
  if (!problem.is_depthwise()) return 1;
  return std::min(widest_access(problem.input, {1, 1}), widest_access(problem.gradient, {1, 1}));
}

bool compiles_quickly(const Tiling& tiling, const Target& target) {
  const int64_t products = tiling.products();
  if (target.max_unrolled_products == 0) return products <= kMostProducts;
  return products + kProductsPerLoad * tiling.loads() <= target.max_unrolled_products;
}

std::vector<Tiling> tilings_of(const WeightGradient& problem, const Target& target) {
  const auto& [depth, height, width] = problem.axes;
  const int64_t widest = widest_pack(problem);
  std::set<int64_t> runs = {1, 4, 8};
  for (const int64_t most : {4, 8, 16}) {
    runs.insert(ceil_div(width.output, ceil_div(width.output, most)));
  }
  if (width.output > 16) runs.insert(16);
  const int64_t columns = ceil_div(width.filter, ceil_div(width.filter, kMostColumns));
  std::vector<Tiling> tilings;
  for (int64_t channels = std::min<int64_t>(widest, 2); channels <= widest; channels *= 2) {
    for (const int64_t rows : std::set<int64_t>{1, height.filter}) {
      for (const int64_t run : runs) {
        // A dilation that spreads the taps far apart leaves nothing to share among them.
        const bool is_spread = Tiling(problem, channels, rows, columns, run).window() > kMostWindow;
        Tiling tiling(problem, channels, rows, is_spread ? 1 : columns, run);
        const bool shares_rows = rows > height.stride && height.dilation == 1;
        for (; tiling.run_rows <= (shares_rows ? 4 : 1); tiling.run_rows *= 2) {
          if (tiling.window() <= kMostWindow && tiling.registers() <= kMostRegisters &&
              compiles_quickly(tiling, target)) {
            tilings.push_back(tiling);
          }
        }
      }
    }
  }
  return tilings;
}

class Windows final : public WeightVariant {
  std::string_view name() const override { return "sliding_windows"; }
  bool has_generic_form() const override { return true; }

  Fit fit(const WeightGradient& problem, const Target&) const override {
    if (problem.terms() == 0) return Fit::refused("the batch is empty");
    const int64_t pairs = problem.input_channels * problem.output_channels;
    if (pairs > kMostChannelPairs) return Fit::refused("a group has over 256 pairs of channels");
    return Fit::good_if(pairs <= 8);
  }

  std::vector<Config> configs(const WeightGradient& problem, const Target& target) const override {
    RankedConfigs ranked;
    for (Tiling& tiling : tilings_of(problem, target)) {
      const double share = choose_threads(tiling, target);
      const int64_t splits = splits_of(tiling, target);
      const double sliding = tiling.instructions() * real(tiling.runs()) * real(tiling.packs()) *
                             real(tiling.boxes()) / share;
      const double joining = real(problem.output.elements()) * real(splits) *
                             real(kInstructionsPerPartial + 8 * tiling.walkers);
      const double cost = sliding + joining;
      ranked.add(cost, {{"channels", tiling.channels},
                        {"rows", tiling.rows},
                        {"columns", tiling.columns},
                        {"run", tiling.run},
                        {"run_rows", tiling.run_rows},
                        {"packs", tiling.pack_lanes},
                        {"boxes", tiling.box_lanes},
                        {"walkers", tiling.walkers},
                        {"splits", splits}});
    }
    std::vector<Config> result = ranked.best(problem.is_depthwise() ? 10 : 3);
    if (result.empty()) return result;
    Config unsplit = result.front();  // needs no scratch
    unsplit.set("splits", 1);
    add_unless_present(result, std::move(unsplit));
    return result;
  }

  bool can_reuse(const WeightGradient& problem, const Target&,
                 const Config& config) const override {
    const Tiling tiling = Tiling::from(problem, config);
    const ConvolutionAxis& height = problem.axes[1];
    if (tiling.rows > 1 && tiling.rows != height.filter) return false;
    if (tiling.run_rows > 1 && (height.dilation > 1 || height.stride >= tiling.rows)) return false;
    return tiling.channels <= widest_pack(problem) && tiling.window() <= kMostWindow &&
           config["splits"] <= most_splits(problem) &&
           (!tiling.is_planar || std::has_single_bit<uint64_t>(tiling.walkers));
  }

  Plan plan_weight(const WeightGradient& problem, const Target& target, const Config& config,
                   Binding binding) const override {
    const Tiling tiling = Tiling::from(problem, config);
    Launch launch = start_launch("sliding/windows.kernel", problem, binding);
    launch.grid(tiling.tiles() * config["splits"], tiling.threads(target))
        .constant("IS_PLANAR", tiling.is_planar)
        .constant("CHANNELS", tiling.channels)
        .constant("BOX_ROWS", tiling.rows)
        .constant("BOX_COLUMNS", tiling.columns)
        .constant("PACK_LANES", tiling.pack_lanes)
        .constant("BOX_LANES", tiling.box_lanes)
        .constant("WALKERS", tiling.walkers)
        .constant("RUN", tiling.run)
        .constant("RUN_ROWS", tiling.run_rows)
        .constant("ROW_STEP", tiling.row_step())
        .constant("STEP", tiling.width.stride)
        .constant("TAP_STEP", tiling.width.dilation)
        .constant("GRADIENT_VECTOR", tiling.gradient_vector)
        .constant("INPUT_VECTOR", tiling.input_vector)
        .constant("LEAD", tiling.lead());
    allow_registers(launch, target, tiling.registers());
    define_operands(launch, problem);
    Plan plan;
    add_split_launches(plan, std::move(launch), problem, target, config["splits"], binding);
    return plan;
  }
};

}  // namespace

const Variant* sliding_variant() { return new Windows; }

}  // namespace tilewright::kernels::weight_gradient
