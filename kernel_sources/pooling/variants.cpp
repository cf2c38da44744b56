#include "kernel_sources/pooling/variants.hpp"

#include <functional>

#include "core/base/hash.hpp"
#include "kernel_sources/reduction/variants.hpp"

namespace tilewright::kernels {
namespace pooling {
namespace {

using Rule = PoolingAxis::Rule;

template <class Field>
std::vector<int64_t> per_axis(const View& view, Field field) {
  std::vector<int64_t> values;
  for (const PoolingAxis& axis : view.axes) {
    values.push_back(static_cast<int64_t>(std::invoke(field, axis)));
  }
  return values;
}

/// Positions in the padding, and an adaptive window's products, can outgrow the tensors' offsets.
bool needs_wide_indices(const PoolingProblem& problem) {
  constexpr double kLimit = 1 << 30;
  double plane = 1;
  for (const PoolingAxis& axis : problem.axes()) {
    const auto input = static_cast<double>(axis.input);
    const auto step = problem.is_adaptive() ? input : static_cast<double>(axis.stride);
    if (step * static_cast<double>(axis.output) > kLimit) return true;
    plane *= input + static_cast<double>(axis.reach());
  }
  return plane > kLimit || core::needs_wide_indices(problem);
}

/// The reciprocal of the divisor that all windows have, or 0.
double fixed_scale(const PoolingProblem& problem) {
  if (problem.divisor_override()) return 1 / static_cast<double>(*problem.divisor_override());
  double divisor = 1;
  for (const PoolingAxis& axis : problem.axes()) {
    const int64_t counted =
        axis.input + (problem.counts_padding() ? axis.padding + axis.padding_after : 0);
    const bool skips_padding = axis.padding > 0 && !problem.counts_padding();
    const bool is_cut = (axis.output - 1) * axis.stride + axis.reach() > counted;
    if (axis.rule != Rule::sliding || skips_padding || is_cut) return 0;
    divisor *= static_cast<double>(axis.window);
  }
  return 1 / divisor;
}

/// In a generic kernel, no constant may follow from a length.
void define_windows(Launch& launch, const PoolingProblem& problem, View view, Binding binding) {
  const bool generic = binding == Binding::generic;
  if (generic && !has_fixed_taps(problem)) {
    launch.extents("TAPS", per_axis(view, &PoolingAxis::taps));
  } else {
    launch.constants("TAPS", generic ? per_axis(view, &PoolingAxis::window)
                                     : per_axis(view, &PoolingAxis::taps));
  }
  if (generic && problem.is_adaptive() && !view.keeps_windows)
    view.axes.fill({.rule = Rule::adaptive});
  const auto overhangs = [&](const PoolingAxis& axis) {
    return generic ? axis.window > 1 || axis.stride > 1 : axis.overhangs();
  };
  launch.constants("RULE", per_axis(view, &PoolingAxis::rule))
      .constants("WINDOW", per_axis(view, &PoolingAxis::window))
      .constants("STEP", per_axis(view, &PoolingAxis::stride))
      .constants("PADDING", per_axis(view, &PoolingAxis::padding))
      .constants("PADDING_AFTER", per_axis(view, &PoolingAxis::padding_after))
      .constants("DILATION", per_axis(view, &PoolingAxis::dilation))
      .constants("OVERHANGS", per_axis(view, overhangs))
      .constant("COUNTS_PADDING", problem.counts_padding());
}

void define_chunk_map(Launch& launch, const PoolingProblem& problem) {
  const Operand& offsets = problem.sequence_offsets();
  launch.address("OFFSETS", offsets)
      .address("CHUNKS", problem.chunk_indices())
      .extent("SEQUENCES", offsets.shape[0] - 1)
      .extent("OFFSETS_STRIDE", offsets.strides[0])
      .extents("CHUNKS_STRIDE", problem.chunk_indices().strides);
}

}  // namespace

View::View(const PoolingProblem& problem)
    : input(problem.input()),
      output(problem.output()),
      axes(problem.axes()),
      index_steps{axes[1].input * axes[2].input, axes[2].input} {
  if (problem.has_indices()) indices = problem.indices();
}

void View::swap_channels_and_height() {
  const auto swap_axes = [](Operand& operand) {
    std::swap(operand.shape[1], operand.shape[3]);
    std::swap(operand.strides[1], operand.strides[3]);
  };
  swap_axes(input);
  swap_axes(output);
  if (indices) swap_axes(*indices);
  axes[1] = {.input = input.shape[3], .output = input.shape[3]};
  index_steps[1] = 0;
}

bool has_fixed_taps(const PoolingProblem& problem) {
  constexpr int64_t kLongestWindow = 256;
  return !problem.is_adaptive() && std::ranges::all_of(problem.axes(), [](const PoolingAxis& axis) {
    return axis.window <= kLongestWindow;
  });
}

Launch window_launch(std::string_view kernel, const PoolingProblem& problem, const View& view,
                     Binding binding) {
  const bool is_average = problem.fold() == PoolingFold::average;
  Launch launch(kernel_text(kernel), binding, needs_wide_indices(problem));
  launch.address("INPUT", view.input).address("OUTPUT", view.output);
  if (view.indices) {
    launch.address("INDICES", *view.indices).extents("INDICES_STRIDE", view.indices->strides);
  }
  if (problem.is_ragged()) define_chunk_map(launch, problem);
  launch.constant("DTYPE", view.input.dtype)
      .constant("IS_AVERAGE", is_average)
      .constant("HAS_INDICES", problem.has_indices())
      .constant("IS_RAGGED", problem.is_ragged())
      .extents("INPUT_EXTENT", view.input.shape)
      .extents("INPUT_STRIDE", view.input.strides)
      .extents("OUTPUT_EXTENT", view.output.shape)
      .extents("OUTPUT_STRIDE", view.output.strides)
      .extents("INDEX_STEP", view.index_steps)
      .real("FIXED_SCALE", is_average ? fixed_scale(problem) : 1);
  define_windows(launch, problem, view, binding);
  return launch;
}

int64_t batch_size(int64_t taps, int64_t limit) {
  return taps <= limit ? std::max<int64_t>(taps, 1) : ceil_div(taps, ceil_div(taps, limit));
}

int64_t box_fold_registers(const PoolingProblem& problem, int vector, int64_t batch) {
  const int64_t words = ceil_div(int64_t{vector} * size_of(problem.input().dtype), 4);
  return 16 + batch * words + (problem.has_indices() ? batch + 3 * vector : vector);
}

}  // namespace pooling

const core::Kind& PoolingProblem::kind() const {
  static const auto& kind = *new core::Kind{
      .name = "pooling",
      .fingerprint = core::digest({folder_fingerprint("pooling"), folder_fingerprint("reduction")}),
      .variants = {
          pooling::as_reduction(reduction::rows_in_shared()),
          pooling::as_reduction(reduction::row_in_subgroup()),
          pooling::as_reduction(reduction::row_in_workgroup()),
          pooling::as_reduction(reduction::row_across_workgroups()),
          pooling::as_reduction(reduction::columns()),
          pooling::as_reduction(reduction::columns_across_workgroups()),
          pooling::register_tile(),
          pooling::staged_tile(),
          pooling::separable(),
          pooling::direct(),
      }};
  return kind;
}

}  // namespace tilewright::kernels
