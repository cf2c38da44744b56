// The elementwise variants, and the order in which they walk the axes.
#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>
#include <optional>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/elementwise/problem.hpp"

namespace tilewright::kernels {
namespace {

constexpr int kThreads = 128;

Dims picked(const Dims& values, const std::vector<int>& axes) {
  Dims result;
  for (const int axis : axes) result.push_back(values[axis]);
  return result;
}

/// With the axes in the first output's order in memory, and as few as all tensors allow: at
/// least 1.
Epilogue coalesced(Epilogue body) {
  const std::vector<Operand*> tensors = body.tensors();
  const Operand& output = *tensors.front();
  std::vector<int> order(output.rank());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int axis) { return output.shape[axis] == 1; });
  std::ranges::stable_sort(order, std::greater(), [&](int axis) { return output.strides[axis]; });

  Dims shape;
  std::vector<int> innermost;  // of each group of axes that become one
  for (const int axis : order) {
    const auto continues = [&](const Operand* tensor) {
      return tensor->strides[innermost.back()] == tensor->shape[axis] * tensor->strides[axis];
    };
    if (!innermost.empty() && std::ranges::all_of(tensors, continues)) {
      shape.back() *= output.shape[axis];
      innermost.back() = axis;
    } else {
      shape.push_back(output.shape[axis]);
      innermost.push_back(axis);
    }
  }
  for (Operand* tensor : tensors) {
    tensor->strides = shape.empty() ? Dims{0} : picked(tensor->strides, innermost);
    tensor->shape = shape.empty() ? Dims{1} : shape;
  }
  return body;
}

/// The longest run along `axis` that some tensor moves in one access. A tensor of wide elements
/// takes at most two, which keeps its neighbouring threads within each other's sectors.
int run_along(Epilogue& view, int axis) {
  int run = 1;
  int widest_element = 1;
  for (const Operand* tensor : view.tensors()) {
    run = std::max(run, widest_access(*tensor, {axis, axis}));
    widest_element = std::max(widest_element, size_of(tensor->dtype));
  }
  return std::min(run, 2 * kFullAlignment / widest_element);
}

Launch elementwise_launch(std::string_view kernel, const ElementwiseProblem& problem,
                          const Epilogue& view, int run, Binding binding) {
  const Dims& shape = view.outputs.front().shape;
  Launch launch(kernel_text(kernel), binding, core::needs_wide_indices(problem));
  launch.extents("EXTENT", shape);
  view.define(launch, {.run = run, .axes = {shape.size() - 1, shape.size() - 1}});
  return launch;
}

class Runs final : public core::VariantOf<ElementwiseProblem> {
  std::string_view name() const override { return "runs"; }
  bool has_generic_form() const override { return true; }
  Fit fit(const ElementwiseProblem&, const Target&) const override { return Fit::good(); }

  /// A thread needs about 32 bytes of loads in flight, once there are threads to fill the device.
  std::vector<Config> configs(const ElementwiseProblem& problem,
                              const Target& target) const override {
    Epilogue view = coalesced(problem.body);
    const Operand& output = view.outputs.front();
    const int run = run_along(view, output.rank() - 1);
    const int64_t run_bytes = ceil_div(problem.bytes_moved() * run, 2 * output.elements());
    const int64_t filling = output.elements() / run / (int64_t{2048} * target.compute_units);
    const auto runs = static_cast<int64_t>(
        std::bit_floor<uint64_t>(std::clamp<int64_t>(std::min(32 / run_bytes, filling), 1, 8)));
    std::vector<Config> configs;
    for (const int64_t count : {runs, std::min<int64_t>(2 * runs, 8), ceil_div(runs, 2)}) {
      add_unless_present(configs, {{"runs", count}});
    }
    return configs;
  }

  Plan plan(const ElementwiseProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    Epilogue view = coalesced(problem.body);
    const int run = run_along(view, view.outputs.front().rank() - 1);
    const int64_t count = view.outputs.front().elements() / run;
    const int threads = workgroup_size_near(kThreads, target);
    Launch launch = elementwise_launch("elementwise/runs.kernel", problem, view, run, binding);
    launch.grid(ceil_div(count, int64_t{threads} * config["runs"]), threads)
        .constant("RUNS", config["runs"])
        .extent("RUN_COUNT", count);
    return {.launches = {std::move(launch)}};
  }
};

class RegisterTranspose final : public core::VariantOf<ElementwiseProblem> {
  std::string_view name() const override { return "register_transpose"; }
  bool has_generic_form() const override { return true; }

  Fit fit(const ElementwiseProblem& problem, const Target&) const override {
    if (crossing_axis(coalesced(problem.body))) return Fit::good();
    return Fit::refused("no operand is contiguous along another axis than the output");
  }

  std::vector<Config> configs(const ElementwiseProblem&, const Target&) const override {
    return {{{"lanes", 8}}, {{"lanes", 4}}, {{"lanes", 16}}};
  }

  Plan plan(const ElementwiseProblem& problem, const Target& target, const Config& config,
            Binding binding) const override {
    constexpr int kMostRows = 8;
    Epilogue view = coalesced(problem.body);
    const int inner = view.outputs.front().rank() - 1;
    const int crossing = crossing_axis(view).value_or(0);
    for (Operand* tensor : view.tensors()) {
      for (Dims* dims : {&tensor->shape, &tensor->strides}) {
        std::rotate(dims->begin() + crossing, dims->begin() + crossing + 1, dims->begin() + inner);
      }
    }
    const int run = std::min(run_along(view, inner), kMostRows);
    const int rows = std::min(run_along(view, inner - 1), kMostRows);
    std::vector<int64_t> vectors;
    for (const Operand& operand : view.full_operands) {
      vectors.push_back(std::min(widest_access(operand, {inner - 1, inner - 1}), rows));
    }
    const Operand& output = view.outputs.front();
    const int64_t runs = output.shape[inner] / run;
    const int64_t lanes = std::min<int64_t>(config["lanes"], runs);
    const int64_t blocks = output.elements() / output.shape[inner] / rows * round_up(runs, lanes);
    const int threads = workgroup_size_near(kThreads, target);

    Launch launch = elementwise_launch("elementwise/transpose.kernel", problem, view, run, binding);
    launch.grid(ceil_div(blocks, threads), threads)
        .constant("ROWS", rows)
        .constants("CROSSING_VECTOR", vectors)
        .extent("LANES", lanes);
    return {.launches = {std::move(launch)}};
  }

  /// That along which an operand is contiguous, if it has to be gathered along the innermost.
  static std::optional<int> crossing_axis(const Epilogue& view) {
    for (const Operand& operand : view.full_operands) {
      const auto* axis = std::ranges::find(operand.strides, 1);
      if (operand.strides.back() > 1 && axis != operand.strides.end()) {
        return static_cast<int>(axis - operand.strides.begin());
      }
    }
    return std::nullopt;
  }
};

}  // namespace

const core::Kind& ElementwiseProblem::kind() const {
  static const auto& kind = *new core::Kind{
      "elementwise", folder_fingerprint("elementwise"), {new RegisterTranspose, new Runs}};
  return kind;
}

}  // namespace tilewright::kernels
