#include "kernel_sources/epilogue/by_offset.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

namespace tilewright::kernels {
namespace {

using core::Operand;

/// The values are those of BY_* in by_offset.kernel.
enum class Access { by_run, by_row, by_element };

/// Whether every run lies within a row, and starts at a multiple of its length there.
bool has_whole_runs(const Operand& output, int run) {
  return widest_access(output, {output.rank() - 1, output.rank() - 1}) >= run;
}

/// Gives the tensors the axis of the offset itself, and returns how each is reached.
std::vector<int64_t> add_offset_axis(Epilogue& view, int run) {
  const Operand output = view.outputs.front();
  const bool are_offsets_aligned =
      output.alignment >= run * size_of(output.dtype) || output.alignment >= kFullAlignment;
  const auto is_alike = [&](const Operand* tensor) { return tensor->strides == output.strides; };
  const bool needs_coordinates = !std::ranges::all_of(view.tensors(), is_alike);
  std::vector<int64_t> accesses;
  for (Operand* tensor : view.tensors()) {
    Access access = Access::by_run;
    if (is_alike(tensor)) {
      tensor->strides = Dims::filled(output.rank(), 0);
      tensor->strides.push_back(1);
      if (!are_offsets_aligned) tensor->alignment = size_of(tensor->dtype);
    } else {
      const bool is_by_row =
          tensor->strides.back() == 0 && output.strides.back() == 1 && output.shape.back() >= run;
      access = is_by_row ? Access::by_row : Access::by_element;
      tensor->strides.push_back(0);
    }
    tensor->shape.push_back(run);
    if (!needs_coordinates) {
      tensor->shape = {run};
      tensor->strides = {1};
    }
    accesses.push_back(static_cast<int64_t>(access));
  }
  view.outputs.front().alignment = kFullAlignment;  // of a run's address, as the kernel promises
  return accesses;
}

}  // namespace

Epilogue coalesced(Epilogue epilogue, core::Binding binding) {
  const std::vector<Operand*> tensors = epilogue.tensors();
  const Operand& output = *tensors.front();
  std::vector<int> order(output.rank());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int axis) { return output.shape[axis] == 1; });
  std::ranges::stable_sort(order, std::greater(), [&](int axis) { return output.strides[axis]; });

  std::vector<int64_t> shape;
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
  const bool gains_an_axis =
      shape.empty() || (shape.size() == 2 && binding == core::Binding::generic);
  if (gains_an_axis) shape.insert(shape.begin(), 1);
  for (Operand* tensor : tensors) {
    Dims strides = gains_an_axis ? Dims{0} : Dims{};
    for (const int axis : innermost) strides.push_back(tensor->strides[axis]);
    tensor->strides = strides;
    tensor->shape = Dims(shape);
  }
  return epilogue;
}

bool is_dense_and_aligned(const TensorSpec& tensor) {
  return tensor.span() == tensor.elements() && tensor.alignment >= kFullAlignment;
}

bool has_row_vectors(const Epilogue& view, int run) {
  const Operand& output = view.outputs.front();
  const auto has_them = [&](const Operand& tensor) {
    return tensor.strides != output.strides && has_whole_runs(tensor, 2);
  };
  return output.shape.back() % run == 0 && (std::ranges::any_of(view.outputs, has_them) ||
                                            std::ranges::any_of(view.full_operands, has_them));
}

void define_by_offset(core::Launch& launch, const Epilogue& epilogue, int run,
                      core::Binding binding) {
  Epilogue view = coalesced(epilogue, binding);
  const Operand output = view.outputs.front();
  // Rows that may be of any length must not decide a generic kernel's constants.
  const bool straddles = !has_whole_runs(output, run) ||
                         (binding == core::Binding::generic && !has_row_vectors(view, run));
  const std::vector<int64_t> accesses =
      straddles ? add_offset_axis(view, run) : std::vector<int64_t>(view.tensors().size());
  const int rank = view.outputs.front().rank();

  std::vector<int64_t> steps(output.strides.begin(), output.strides.end());
  if (output.shape[0] == 1) steps[0] = output.span();
  const int64_t inner_step = steps.back();
  steps.pop_back();
  const int offset_rank = rank - (straddles ? 1 : 0);
  if (offset_rank == 0) steps.clear();
  launch.constant("OFFSET_RANK", offset_rank)
      .extents("OFFSET_STEP", steps)
      .constant("INNER_STEP", inner_step)
      .constant("RUNS_STRADDLE", straddles)
      .constants("ACCESS", accesses)
      .extent("ROW_LENGTH", output.shape.back());
  view.define(launch,
              {.run = run, .axes = {rank - 1, rank - 1}, .broadcast_axes = straddles ? 3 : 2});
}

}  // namespace tilewright::kernels
