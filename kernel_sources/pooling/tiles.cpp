// The variants for small sliding windows, in which a thread computes a tile of outputs.
#include "kernel_sources/configs.hpp"
#include "kernel_sources/pooling/variants.hpp"
#include "kernel_sources/windows/strips.hpp"

namespace tilewright::kernels::pooling {
namespace {

/// More would spill, or leave room for few threads.
constexpr int64_t kMostStripWords = 100;

SlidingAxis sliding(const PoolingAxis& axis) {
  return {axis.input, axis.output, axis.window, axis.stride, axis.padding, axis.dilation};
}

/// One thread's share of a view.
struct Tiling {
  explicit Tiling(const View& tiled, int rows = 1, int columns = 1)
      : view(tiled),
        tile{view.input, view.output, sliding(view.axes[1]), sliding(view.axes[2]), rows, columns} {
  }

  int64_t count() const {
    return view.output.shape[0] * view.output.shape[1] * view.output.shape[2] * tile.row_tiles() *
           tile.column_tiles();
  }
  int64_t words() const { return view.axes[0].window * tile.slots() * tile.strip_words(); }
  bool is_sound() const {
    return tile.rows >= 1 && tile.rows <= tile.height.output && tile.columns >= 1 &&
           tile.columns <= tile.max_columns() && words() <= kMostStripWords;
  }

  Launch launch(std::string_view kernel, const PoolingProblem& problem, Binding binding,
                bool packed_words) const {
    Launch launch = window_launch(kernel, problem, view, binding);
    tile.define(launch, packed_words);
    problem.define_epilogue(launch, std::min(widest_access(view.output, {4, 4}), tile.columns),
                            binding);
    const int index_vector = view.indices ? widest_pack(*view.indices, 4) : 1;
    launch.extent("TILE_COUNT", count())
        .constant("INDEX_VECTOR", std::min(index_vector, tile.columns));
    return launch;
  }

  View view;
  StripTile tile;
};

std::string obstacle_to_tiles(const PoolingProblem& problem) {
  const Tiling smallest{View(problem)};
  for (const PoolingAxis& axis : problem.axes()) {
    if (axis.rule != PoolingAxis::Rule::sliding) return "the windows are not evenly spaced";
    if (axis.window > kMostStripWords || axis.reach() > (1 << 16)) {
      return "a window does not fit the registers";
    }
  }
  if (problem.input().strides[4] != 1) return "the input's rows are not contiguous";
  if (problem.output().strides[4] > (1 << 20)) return "the output's columns are too far apart";
  if (!smallest.is_sound()) return "a window does not fit the registers";
  return smallest.tile.obstacle();
}

/// A few waves of threads, which hide each other's latency.
bool fills_device(const Tiling& tiling, const Target& target) {
  return tiling.count() >= int64_t{1024} * target.compute_units;
}

bool has_wide_loads(const PoolingProblem& problem) {
  return widest_pack(problem.input(), 4) * size_of(problem.input().dtype) >= 4;
}

/// Doubles a tile's rows, which puts more loads in flight and shares overlapping ones, for as long
/// as the tile stays within `most_words` and the device stays full.
int guess_rows(const View& view, const Target& target, int columns, int64_t most_words) {
  int rows = 1;
  for (; rows < 4; rows *= 2) {
    const Tiling taller(view, 2 * rows, columns);
    const bool is_wasteful =
        taller.tile.utilization() < 0.85 * Tiling(view, 1, columns).tile.utilization();
    if (!taller.is_sound() || taller.words() > most_words || is_wasteful ||
        !fills_device(taller, target)) {
      break;
    }
  }
  return rows;
}

class RegisterTile final : public core::VariantOf<PoolingProblem> {
 public:
  std::string_view name() const override { return "register_tile"; }
  /// It has a binary for each alignment of the rows.
  bool has_generic_form() const override { return true; }

  Fit fit(const PoolingProblem& problem, const Target& /*target*/) const override {
    if (std::string obstacle = obstacle_to_tiles(problem); !obstacle.empty()) {
      return Fit::refused(std::move(obstacle));
    }

    const bool could_stage = problem.input().is_contiguous() && problem.axes()[0].is_identity();
    return Fit::good_if(problem.axes().back().output > 1 &&
                        (has_wide_loads(problem) || !could_stage));
  }

  std::vector<Config> configs(const PoolingProblem& problem, const Target& target) const override {
    const View view = view_of(problem);
    std::vector<Config> configs;
    const auto add = [&](int threads, int rows, int columns) {
      if (!Tiling(view, rows, columns).is_sound()) return;
      add_unless_present(configs, {{"threads", workgroup_size_near(threads, target)},
                                   {"rows", rows},
                                   {"columns", columns}});
    };
    const int columns = guess_columns(view, target);
    const PoolingAxis& height = view.axes[1];
    const bool shares_most_rows = height.window > 2 * height.stride;
    const int rows = guess_rows(view, target, columns,
                                shares_most_rows ? 40
                                : view.indices   ? 20
                                                 : 14);
    const bool is_small = Tiling(view, rows, columns).count() < int64_t{512} * target.compute_units;
    const int threads = is_small ? 128 : 256;
    add(threads, rows, columns);
    add(threads, 2 * rows, columns);
    add(threads, rows / 2, columns);
    add(threads, std::max(rows / 2, 1), 2 * columns);
    add(threads, is_small ? rows : 2 * rows, columns / 2);
    add(is_small ? 256 : 512, rows, columns);
    return configs;
  }

  bool can_reuse(const PoolingProblem& problem, const Target& target,
                 const Config& config) const override {
    return has_power_of_two(config, "threads", target.max_workgroup_size) &&
           config["threads"] >= target.subgroup_size && has_power_of_two(config, "columns", 8) &&
           has_power_of_two(config, "rows", 8) &&
           Tiling(view_of(problem), config["rows"], config["columns"]).is_sound();
  }

  Plan plan(const PoolingProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const Tiling tiling(view_of(problem), config["rows"], config["columns"]);
    Launch launch = tiling.launch("pooling/register_tile.kernel", problem, binding, false);
    launch.grid(ceil_div(tiling.count(), config["threads"]), config["threads"]);
    if (binding == Binding::specialized && !problem.epilogue()) {
      allow_registers(launch, target, tiling.words() + (problem.has_indices() ? 28 : 14));
    }
    return {.launches = {std::move(launch)}};
  }

 private:
  static View view_of(const PoolingProblem& problem) {
    View view(problem);
    view.keeps_windows = true;
    if (view.axes[1].is_identity() && view.axes[1].input == 1) view.swap_channels_and_height();
    return view;
  }

  /// A thread's indices make one store, as stores of parts of sectors cost twice.
  static int guess_columns(const View& view, const Target& target) {
    const StripTile tile = Tiling(view).tile;
    int columns = tile.columns_for_widest_loads(view.indices ? widest_pack(*view.indices, 4)
                                                             : tile.max_columns());
    const auto is_too_wide = [&](const Tiling& tiling) {
      return !tiling.is_sound() || tiling.tile.utilization() < 0.75 ||
             (columns > 2 && !fills_device(tiling, target));
    };
    while (columns > 1 && is_too_wide(Tiling(view, 1, columns))) columns /= 2;
    return columns;
  }
};

class StagedTile final : public core::VariantOf<PoolingProblem> {
 public:
  std::string_view name() const override { return "staged_tile"; }

  Fit fit(const PoolingProblem& problem, const Target& target) const override {
    if (std::string obstacle = obstacle_to_tiles(problem); !obstacle.empty()) {
      return Fit::refused(std::move(obstacle));
    }
    if (!problem.input().is_contiguous()) return Fit::refused("the input is not contiguous");
    if (!problem.axes()[0].is_identity()) return Fit::refused("the windows move in depth");
    if (configs(problem, target).empty()) {
      return Fit::refused("the rows of one window do not fit shared memory");
    }
    return Fit::good_if(problem.axes().back().output > 1);
  }

  std::vector<Config> configs(const PoolingProblem& problem, const Target& target) const override {
    const View view(problem);
    std::vector<Config> configs;
    const auto add = [&](int wanted_threads, int rows, int columns, int rounds) {
      const int threads = workgroup_size_near(wanted_threads, target);
      const Tiling tiling(view, rows, columns);
      if (!tiling.is_sound() || (rows > 1 && !takes_whole_rows(tiling.tile))) return;
      if (tiles_in_run(tiling, target, int64_t{threads} * rounds) == 0) return;
      add_unless_present(
          configs,
          {{"threads", threads}, {"rows", rows}, {"columns", columns}, {"rounds", rounds}});
    };
    const bool stores_pairs = !view.indices || widest_pack(*view.indices, 4) > 1;
    const int columns =
        size_of(view.input.dtype) == 2 && view.axes[2].output > 1 && stores_pairs ? 2 : 1;
    const bool has_rows = takes_whole_rows(Tiling(view).tile);
    const int rows = has_rows ? guess_rows(view, target, columns, 48) : 1;
    const int64_t tiles = Tiling(view, rows, columns).count();
    const int rounds = !has_rows && tiles > int64_t{2048} * target.compute_units ? 4 : 1;
    const int threads = tiles / rounds > int64_t{1024} * target.compute_units ? 256 : 128;
    add(threads, rows, columns, rounds);
    add(threads == 128 ? 256 : 128, rows, columns, rounds);
    add(threads, has_rows ? 2 * rows : 1, columns, has_rows ? rounds : 2 * rounds);
    add(threads, 2 * rows, columns / 2, rounds);
    if (configs.empty()) add(128, 1, 1, 1);
    return first_of(std::move(configs), has_wide_loads(problem) ? 1 : 4);
  }

  Plan plan(const PoolingProblem& problem, const Target& target, const Config& config,
            Binding /*binding*/) const override {
    const Tiling tiling(View(problem), config["rows"], config["columns"]);
    const int64_t tiles =
        tiles_in_run(tiling, target, int64_t{config["threads"]} * config["rounds"]);
    Launch launch =
        tiling.launch("pooling/staged_tile.kernel", problem, Binding::specialized, true);
    launch.grid(ceil_div(tiling.count(), tiles), config["threads"])
        .constant("TILES", tiles)
        .constant("LONGEST_RUN", longest_run(tiling.tile, tiles))
        .constant("WHOLE_ROWS", takes_whole_rows(tiling.tile))
        .constant("INPUT_ELEMENTS", problem.input().elements());
    return {.launches = {std::move(launch)}};
  }

 private:
  static bool takes_whole_rows(const StripTile& tile) {
    return tile.height.taps > 1 || tile.height.step > 1;
  }

  /// The most inputs that `count` neighbouring groups of `size` windows span, where the groups
  /// start afresh at each end of the axis.
  static int64_t longest_span(const SlidingAxis& axis, int64_t size, int64_t count) {
    const int64_t groups = ceil_div(axis.output, size);
    const int64_t skipped = axis.input - groups * size * axis.step;
    const int64_t ends = skipped > 0 ? ceil_div(count - 1, groups) : (count - 1) / groups;
    return axis.reach(count * size) + ends * skipped;
  }

  static int64_t longest_run(const StripTile& tile, int64_t tiles) {
    if (!takes_whole_rows(tile)) return longest_span(tile.width, tile.columns, tiles);
    return longest_span(tile.height, tile.rows, tiles / tile.column_tiles()) * tile.width.input;
  }

  /// Up to `wanted`, or one band, as far as shared memory and the registers for the loads allow.
  static int64_t tiles_in_run(const Tiling& tiling, const Target& target, int64_t wanted) {
    const StripTile& tile = tiling.tile;
    const int64_t room = std::min(target.shared_bytes / 2, 1 << 14) / size_of(tile.input.dtype);
    const int64_t unit = takes_whole_rows(tile) ? tile.column_tiles() : 1;
    if (unit > 8 * wanted) return 0;
    int64_t units = std::max<int64_t>(wanted / unit, 1);
    while (units > 0 && longest_run(tile, units * unit) > room) units = units * 3 / 4;
    return units * unit;
  }
};

}  // namespace

const Variant* register_tile() { return new RegisterTile; }

const Variant* staged_tile() { return new StagedTile; }

}  // namespace tilewright::kernels::pooling
