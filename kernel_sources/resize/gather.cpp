// The variant that serves every padding and interpolation.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>

#include "core/tensor/element.hpp"
#include "kernel_sources/configs.hpp"
#include "kernel_sources/epilogue/epilogue.hpp"
#include "kernel_sources/resize/problem.hpp"

namespace tilewright::kernels {
namespace {

using Mode = AxisMap::Mode;

constexpr int kThreads = 128;

/// The problem's axes in the output's order in memory, at least two. Those that are not resized are
/// joined where both tensors allow.
struct View {
  explicit View(const ResizeProblem& problem)
      : input{.dtype = problem.input.dtype, .alignment = problem.input.alignment},
        output{.dtype = problem.output.dtype, .alignment = problem.output.alignment} {
    const TensorSpec& from = problem.input;
    const TensorSpec& to = problem.output;
    std::vector<int> order(to.rank());
    std::iota(order.begin(), order.end(), 0);
    std::erase_if(order, [&](int axis) {
      return to.shape[axis] == 1 && problem.axes[axis].mode == Mode::same;
    });
    std::ranges::stable_sort(order, std::greater(), [&](int axis) {
      return to.shape[axis] == 1 ? INT64_MAX : to.strides[axis];
    });
    for (const int axis : order) {
      add(problem.axes[axis], from.shape[axis], from.strides[axis], to.shape[axis],
          to.strides[axis]);
    }
    while (axes.size() < 2) {
      axes.insert(axes.begin(), AxisMap{});
      for (TensorSpec* tensor : {&input, &output}) {
        tensor->shape.push_back(1);
        tensor->strides.push_back(0);
        std::ranges::reverse(tensor->shape);
        std::ranges::reverse(tensor->strides);
      }
    }
  }

  void add(const AxisMap& map, int64_t inputs, int64_t input_stride, int64_t outputs,
           int64_t output_stride) {
    const bool joins = !axes.empty() && axes.back().mode == Mode::same && map.mode == Mode::same &&
                       input.strides.back() == inputs * input_stride &&
                       output.strides.back() == outputs * output_stride;
    if (!joins) {
      axes.push_back(map);
      for (Dims* dims : {&input.shape, &input.strides, &output.shape, &output.strides}) {
        dims->push_back(1);
      }
    }
    input.shape.back() *= inputs;
    output.shape.back() *= outputs;
    input.strides.back() = input_stride;
    output.strides.back() = output_stride;
  }

  int inner() const { return output.rank() - 1; }
  int run() const { return widest_access(output, {inner(), inner()}); }
  /// Whether a run comes in one load for each tap.
  bool loads_runs() const {
    return axes.back().mode == Mode::same && widest_access(input, {inner(), inner()}) >= run();
  }
  int64_t threads(int64_t rows) const {
    const int64_t height = output.shape[inner() - 1];
    return output.elements() / run() / height * ceil_div(height, rows);
  }

  TensorSpec input, output;
  std::vector<AxisMap> axes;
};

/// A scale as the kernel takes it: an f32's bits, or half of it in fixed point.
int64_t encoded_scale(const AxisMap& map, int fraction_bits) {
  if (map.mode == Mode::nearest) return std::bit_cast<int32_t>(static_cast<float>(map.scale));
  return map.mode == Mode::linear ? std::llround(std::ldexp(map.scale, fraction_bits - 1)) : 0;
}

void define_axes(Launch& launch, const View& view) {
  int64_t longest = 0;  // of the linear axes
  for (int axis = 0; axis <= view.inner(); ++axis) {
    if (view.axes[axis].mode == Mode::linear) longest = std::max(longest, view.input.shape[axis]);
  }
  const int fraction_bits = std::min(40, 61 - static_cast<int>(std::bit_width<uint64_t>(longest)));
  const auto each = [&](const auto& field) {
    std::vector<int64_t> values;
    for (const AxisMap& map : view.axes) {
      values.push_back(static_cast<int64_t>(std::invoke(field, map)));
    }
    return values;
  };
  const auto scale = [&](const AxisMap& map) { return encoded_scale(map, fraction_bits); };
  launch.constant("RANK", view.output.rank())
      .constant("FRACTION_BITS", fraction_bits)
      .constants("MODE", each(&AxisMap::mode))
      .constants("IS_CENTRED", each(&AxisMap::is_centred))
      .extents("FIRST", each(&AxisMap::first))
      .extents("LENGTH", each(&AxisMap::length))
      .extents("SHIFT", each(&AxisMap::shift));
  // NVIDIA's Vulkan driver 580 loses a 64-bit scale that is put together from arguments.
  const auto define = longest > 0 ? &Launch::constants : &Launch::extents;
  (launch.*define)("SCALE_HIGH", each([&](const AxisMap& map) { return scale(map) >> 31; }));
  (launch.*define)("SCALE_LOW", each([&](const AxisMap& map) { return scale(map) & INT32_MAX; }));
}

class Gather final : public core::VariantOf<ResizeProblem> {
  std::string_view name() const override { return "gather"; }
  bool has_generic_form() const override { return true; }
  Fit fit(const ResizeProblem&, const Target&) const override { return Fit::good(); }

  /// Rows share their columns' positions and keep more loads in flight, but leave fewer threads.
  std::vector<Config> configs(const ResizeProblem& problem, const Target& target) const override {
    constexpr int64_t kMostLoads = 128;
    const View view(problem);
    const int64_t loads = int64_t{view.run()} << problem.linear_axes();
    std::vector<Config> configs;
    for (const int rows : {4, 2, 8, 1}) {
      const bool is_worth_trying = rows * loads <= kMostLoads &&
                                   rows <= view.output.shape[view.inner() - 1] &&
                                   view.threads(rows) >= int64_t{512} * target.compute_units;
      if (rows == 1 || is_worth_trying) configs.push_back({{"rows", rows}});
    }
    return configs;
  }

  Plan plan(const ResizeProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    const View view(problem);
    uint64_t fill = 0;
    core::write_element(view.output.dtype, &fill, problem.fill);
    const bool is_shifted_far = std::ranges::any_of(
        view.axes, [](const AxisMap& map) { return std::abs(map.shift) >= (1 << 29); });
    const int threads = workgroup_size_near(kThreads, target);

    Launch launch(kernel_text("resize/gather.kernel"), binding,
                  is_shifted_far || core::needs_wide_indices(problem));
    define_axes(launch, view);
    launch.grid(ceil_div(view.threads(config["rows"]), threads), threads)
        .constant("DTYPE", view.output.dtype)
        .constant("LINEAR_AXES", problem.linear_axes())
        .constant("ROWS", config["rows"])
        .constant("RUN", view.run())
        .constant("LOADS_RUNS", view.loads_runs())
        .define("FILL", fmt::format("(u64({}u) << 32 | u64({}u))", fill >> 32, fill & UINT32_MAX))
        .extent("THREAD_COUNT", view.threads(config["rows"]))
        .address("INPUT", problem.input)
        .extents("INPUT_EXTENT", view.input.shape)
        .extents("INPUT_STRIDE", view.input.strides)
        .address("OUTPUT", problem.output)
        .extents("OUTPUT_EXTENT", view.output.shape)
        .extents("OUTPUT_STRIDE", view.output.strides);
    return {.launches = {std::move(launch)}};
  }
};

}  // namespace

const core::Kind& ResizeProblem::kind() const {
  static const auto& kind = *new core::Kind{"resize", folder_fingerprint("resize"), {new Gather}};
  return kind;
}

}  // namespace tilewright::kernels
