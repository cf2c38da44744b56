// The variants of padding and interpolation.
#include <algorithm>
#include <array>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/resize/view.hpp"

namespace tilewright::kernels {
namespace resize {
namespace {

using Mode = AxisMap::Mode;

constexpr int kThreads = 128;

/// The host's side of strips.kernel.
struct Strips {
  /// A generic kernel's runs are single elements along an axis that may have any length.
  Strips(const ResizeProblem& problem, Binding binding)
      : view(problem, binding),
        run(binding == Binding::generic && view.is_inner_resized() ? 1 : view.row_run()),
        pieces(view.is_inner_resized() ? std::max(view.full_run() / 2 / run, 1) : 1) {}

  int64_t height() const { return view.output.shape[view.inner() - 1]; }
  /// The threads side by side in a row.
  int64_t lanes() const { return ceil_div(view.output.shape.back() / run, pieces); }
  int64_t threads(int64_t rows) const {
    return view.output.elements() / view.output.shape.back() / height() * ceil_div(height(), rows) *
           lanes();
  }
  bool fills(int64_t rows, const Target& target) const {
    return rows <= height() && threads(rows) >= int64_t{512} * target.compute_units;
  }

  /// All but its grid.
  Launch launch(std::string_view file, const ResizeProblem& problem, int rows, Binding binding,
                std::optional<int> stored_run = {}) const {
    const bool loads_runs =
        !view.is_inner_resized() && widest_access(view.input, {view.inner(), view.inner()}) >= run;
    return resize_launch(file, problem, view, run, binding, stored_run)
        .constant("ROWS", rows)
        .constant("PIECES", pieces)
        .constant("LOADS_RUNS", loads_runs)
        .extent("THREAD_COUNT", threads(rows));
  }

  Plan plan(std::string_view file, const ResizeProblem& problem, const Target& target, int rows,
            Binding binding) const {
    const int size = workgroup_size_near(kThreads, target);
    return {.launches = {
                launch(file, problem, rows, binding).grid(ceil_div(threads(rows), size), size)}};
  }

  bool upsamples_rows_linearly() const {
    const AxisMap& rows = view.axes[view.inner() - 1];
    return rows.mode == Mode::linear && rows.scale <= 1;
  }

  View view;
  int run;
  int pieces;
};

/// The host's side of flat_gather.kernel.
struct FlatRuns {
  FlatRuns(const ResizeProblem& problem, Binding binding) : view(problem, binding) {
    view.join_padded_pixels();
    const Mode mode = view.axes.back().mode;
    copies_rows = mode != Mode::nearest && problem.linear_axes() == 0 && !problem.epilogue() &&
                  view.input.strides.back() == 1 && view.input.span() >= 3 * view.full_run();
  }

  bool is_possible() const {
    return is_dense_and_aligned(view.output) && view.output.shape.back() >= view.full_run();
  }

  Plan plan(const ResizeProblem& problem, const Target& target, int runs, Binding binding) const {
    const int size = workgroup_size_near(kThreads, target);
    const int64_t elements = view.output.elements();
    return {.launches = {
                resize_launch("resize/flat_gather.kernel", problem, view, view.full_run(), binding)
                    .grid(ceil_div(elements / view.full_run(), int64_t{size} * runs), size)
                    .constant("RUNS", runs)
                    .constant("LOADS_RUNS", 0)
                    .constant("COPIES_ROWS", copies_rows)
                    .extent("ELEMENTS", elements)
                    .extent("INPUT_SPAN", view.input.span())}};
  }

  View view;
  bool copies_rows;
};

class ResizeVariant : public core::VariantOf<ResizeProblem> {
  bool has_generic_form() const final { return true; }
  bool can_reuse(const ResizeProblem&, const Target&, const Config& config) const override {
    return has_setting(config, "rows", 1, 16);
  }
};

class Gather final : public ResizeVariant {
  std::string_view name() const override { return "gather"; }
  Fit fit(const ResizeProblem&, const Target&) const override { return Fit::good(); }

  /// Rows share their columns' positions and keep more loads in flight, but leave fewer threads.
  std::vector<Config> configs(const ResizeProblem& problem, const Target& target) const override {
    constexpr int64_t kMostLoads = 128;
    const Strips strips(problem, Binding::specialized);
    const int64_t loads = int64_t{strips.run} * strips.pieces << problem.linear_axes();
    std::vector<Config> configs;
    for (const int rows : {4, 2, 8, 1}) {
      if (rows == 1 || (rows * loads <= kMostLoads && strips.fills(rows, target))) {
        configs.push_back({{"rows", rows}});
      }
    }
    return configs;
  }

  /// Flat runs are the generic form that keeps wide stores in rows of any length.
  Plan plan(const ResizeProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const Strips strips(problem, binding);
    if (binding == Binding::generic && strips.view.is_inner_resized()) {
      const FlatRuns flat(problem, binding);
      if (flat.is_possible())
        return flat.plan(problem, target, std::min(config["rows"], 2), binding);
    }
    return strips.plan("resize/gather.kernel", problem, target, config["rows"], binding);
  }
};

class FlatGather final : public ResizeVariant {
  std::string_view name() const override { return "flat_gather"; }

  Fit fit(const ResizeProblem& problem, const Target&) const override {
    const FlatRuns flat(problem, Binding::specialized);
    if (!flat.is_possible()) return Fit::refused("the output has gaps, or rows under 16 bytes");
    const View view(problem);
    const bool has_narrow_runs = view.row_run() < view.full_run();
    if (!has_narrow_runs && !view.is_inner_resized()) return Fit::refused("rows are whole runs");
    return Fit::good_if(flat.copies_rows || (has_narrow_runs && problem.linear_axes() == 0));
  }

  std::vector<Config> configs(const ResizeProblem& problem, const Target& target) const override {
    const FlatRuns flat(problem, Binding::specialized);
    const int64_t filling =
        flat.view.output.elements() / flat.view.full_run() / (int64_t{1024} * target.compute_units);
    const int most = flat.copies_rows ? 4 : problem.linear_axes() > 1 ? 1 : 2;
    std::vector<Config> configs;
    for (int runs = most; runs >= 1; runs /= 2) {
      if (runs == 1 || runs <= filling) configs.push_back({{"runs", runs}});
    }
    return configs;
  }

  bool can_reuse(const ResizeProblem&, const Target&, const Config& config) const override {
    return has_setting(config, "runs", 1, 4);
  }

  Plan plan(const ResizeProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    return FlatRuns(problem, binding).plan(problem, target, config["runs"], binding);
  }
};

Fit refused_for_want_of_upsampling() {
  return Fit::refused("the last axis but one in memory is not upsampled linearly");
}

class Separable final : public ResizeVariant {
  std::string_view name() const override { return "separable"; }

  Fit fit(const ResizeProblem& problem, const Target& target) const override {
    const Strips strips(problem, Binding::specialized);
    if (!strips.upsamples_rows_linearly()) return refused_for_want_of_upsampling();
    return Fit::good_if(strips.fills(4, target));
  }

  /// Tall strips blend fewer rows twice, but leave fewer threads.
  std::vector<Config> configs(const ResizeProblem& problem, const Target& target) const override {
    const Strips strips(problem, Binding::specialized);
    std::vector<Config> configs;
    const bool has_narrow_rows = strips.view.is_inner_resized() && strips.pieces > 1;
    for (const int rows : has_narrow_rows ? std::array{4, 8, 16} : std::array{8, 16, 4}) {
      if (rows == 4 || strips.fills(rows, target)) configs.push_back({{"rows", rows}});
    }
    return configs;
  }

  Plan plan(const ResizeProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    return Strips(problem, binding)
        .plan("resize/separable.kernel", problem, target, config["rows"], binding);
  }
};

class FlatSeparable final : public ResizeVariant {
  static constexpr int kMostThreads = 256;

  std::string_view name() const override { return "flat_separable"; }

  Fit fit(const ResizeProblem& problem, const Target& target) const override {
    const Strips strips(problem, Binding::specialized);
    const View& view = strips.view;
    if (!strips.upsamples_rows_linearly()) return refused_for_want_of_upsampling();
    if (!is_dense_and_aligned(view.output)) return Fit::refused("the output has gaps");
    if (view.row_run() == view.full_run()) return Fit::refused("rows are whole runs");
    if (strips.lanes() > kMostThreads) return Fit::refused("a row is too long for a workgroup");
    return Fit::good_if(4 * view.row_run() <= view.full_run() && strips.fills(8, target));
  }

  /// The fewest idle threads first, and then the smaller workgroup.
  std::vector<Config> configs(const ResizeProblem& problem, const Target& target) const override {
    const Strips strips(problem, Binding::specialized);
    RankedConfigs ranked;
    for (int threads = 64; threads <= kMostThreads; threads += 32) {
      for (const int rows : {8, 16}) {
        const Config config{{"threads", threads}, {"rows", rows}};
        if (!is_valid(strips, target, config)) continue;
        ranked.add(static_cast<double>(threads % strips.lanes()) / threads, config);
      }
    }
    return ranked.best(4);
  }

  bool can_reuse(const ResizeProblem& problem, const Target& target,
                 const Config& config) const override {
    return has_setting(config, "rows", 1, 16) && has_setting(config, "threads", 1, kMostThreads) &&
           is_valid(Strips(problem, Binding::generic), target, config);
  }

  Plan plan(const ResizeProblem& problem, const Target&, const Config& config,
            Binding binding) const override {
    const Strips strips(problem, binding);
    const int64_t team = config["threads"] / strips.lanes() * strips.lanes();
    return {
        .launches = {strips
                         .launch("resize/flat_separable.kernel", problem, config["rows"], binding,
                                 strips.view.full_run())
                         .grid(ceil_div(strips.threads(config["rows"]), team), config["threads"])
                         .extent("TEAM", team)
                         .extent("ELEMENTS", strips.view.output.elements())}};
  }

  static bool is_valid(const Strips& strips, const Target& target, const Config& config) {
    const int threads = config["threads"];
    const int64_t staged = int64_t{threads} * config["rows"] * strips.pieces * strips.run +
                           int64_t{2} * strips.view.full_run();
    return threads >= strips.lanes() && threads % target.subgroup_size == 0 &&
           threads <= target.max_workgroup_size && 4 * staged <= target.shared_bytes;
  }
};

}  // namespace
}  // namespace resize

const core::Kind& ResizeProblem::kind() const {
  static const auto& kind = *new core::Kind{"resize",
                                            folder_fingerprint("resize"),
                                            {new resize::FlatSeparable, new resize::Separable,
                                             new resize::FlatGather, new resize::Gather}};
  return kind;
}

}  // namespace tilewright::kernels
