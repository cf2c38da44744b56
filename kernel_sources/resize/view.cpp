#include "kernel_sources/resize/view.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>

#include "core/tensor/element.hpp"

namespace tilewright::kernels::resize {
namespace {

using Mode = AxisMap::Mode;

Dims without_last(const Dims& dims) { return Dims(std::span(dims.begin(), dims.end() - 1)); }

/// A scale as the kernel takes it: an f32's bits, or half of it in fixed point.
struct Scale {
  explicit Scale(const AxisMap& map) {
    if (map.mode == Mode::nearest) whole = std::bit_cast<int32_t>(static_cast<float>(map.scale));
    if (map.mode != Mode::linear) return;
    whole = static_cast<int64_t>(map.scale / 2);
    fraction = static_cast<int64_t>(std::ldexp(map.scale / 2 - static_cast<double>(whole), 62));
  }

  int64_t whole = 0;
  int64_t fraction = 0;
};

void define_axes(Launch& launch, const View& view) {
  const auto each = [&](const auto& field) {
    std::vector<int64_t> values;
    for (const AxisMap& map : view.axes) {
      values.push_back(static_cast<int64_t>(std::invoke(field, map)));
    }
    return values;
  };
  launch.constant("RANK", view.output.rank())
      .constants("MODE", each(&AxisMap::mode))
      .constants("IS_CENTRED", each(&AxisMap::is_centred))
      .extents("FIRST", each(&AxisMap::first))
      .extents("LENGTH", each(&AxisMap::length))
      .extents("SHIFT", each(&AxisMap::shift))
      .extents("SCALE", each([](const AxisMap& map) { return Scale(map).whole; }))
      .extents("SCALE_HIGH", each([](const AxisMap& map) { return Scale(map).fraction >> 31; }))
      .extents("SCALE_LOW",
               each([](const AxisMap& map) { return Scale(map).fraction & INT32_MAX; }))
      .extents("INPUT_EXTENT", view.input.shape)
      .extents("INPUT_STRIDE", view.input.strides)
      .extents("OUTPUT_EXTENT", view.output.shape)
      .extents("OUTPUT_STRIDE", view.output.strides);
}

}  // namespace

View::View(const ResizeProblem& problem, Binding binding)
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
  // A generic kernel keeps an axis for a batch of one.
  const bool starts_resized = !order.empty() && problem.axes[order.front()].mode != Mode::same;
  if (binding == Binding::generic && starts_resized && std::ssize(order) < kMaxRank) {
    add({}, 1, 0, 1, 0);
  }
  for (const int axis : order) {
    add(problem.axes[axis], from.shape[axis], from.strides[axis], to.shape[axis], to.strides[axis]);
  }
  while (axes.size() < 2) {
    axes.insert(axes.begin(), AxisMap{.length = 1});
    for (TensorSpec* tensor : {&input, &output}) {
      tensor->shape.push_back(1);
      tensor->strides.push_back(0);
      std::ranges::reverse(tensor->shape);
      std::ranges::reverse(tensor->strides);
    }
  }
}

void View::add(const AxisMap& map, int64_t inputs, int64_t input_stride, int64_t outputs,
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
  if (map.mode == Mode::same) axes.back().length = input.shape.back();
}

void View::join_padded_pixels() {
  const int pixels = inner() - 1;
  const int64_t channels = output.shape.back();
  if (pixels < 1 || is_inner_resized() || axes[pixels].mode != Mode::constant ||
      input.strides[pixels] != channels * input.strides.back() ||
      output.strides[pixels] != channels * output.strides.back()) {
    return;
  }
  axes.pop_back();
  for (int64_t* count : {&axes.back().first, &axes.back().length, &axes.back().shift}) {
    *count *= channels;
  }
  for (TensorSpec* tensor : {&input, &output}) {
    tensor->shape[pixels] *= channels;
    tensor->strides[pixels] = tensor->strides.back();
    tensor->shape = without_last(tensor->shape);
    tensor->strides = without_last(tensor->strides);
  }
}

Launch resize_launch(std::string_view file, const ResizeProblem& problem, const View& view, int run,
                     Binding binding, std::optional<int> stored_run) {
  uint64_t fill = 0;
  core::write_element(view.output.dtype, &fill, problem.fill);
  const bool is_shifted_far = std::ranges::any_of(
      view.axes, [](const AxisMap& map) { return std::abs(map.shift) >= (1 << 29); });
  Launch launch(kernel_text(file), binding, is_shifted_far || core::needs_wide_indices(problem));
  define_axes(launch, view);
  if (problem.epilogue()) {
    problem.define_epilogue(launch, stored_run.value_or(run), binding);
  } else if (problem.linear_axes() > 0) {
    define_by_offset(launch, Epilogue{.outputs = {problem.output}}, stored_run.value_or(run),
                     binding);
  } else {
    launch.address("OUTPUT", problem.output);
  }
  return launch.constant("DTYPE", view.output.dtype)
      .constant("LINEAR_AXES", problem.linear_axes())
      .constant("RUN", run)
      .define("FILL", fmt::format("(u64({}u) << 32 | u64({}u))", fill >> 32, fill & UINT32_MAX))
      .address("INPUT", problem.input);
}

}  // namespace tilewright::kernels::resize
