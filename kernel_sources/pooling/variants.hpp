// The pooling variants, and what their plans share.
#pragma once

#include "kernel_sources/library.hpp"
#include "kernel_sources/pooling/problem.hpp"

namespace tilewright::kernels::pooling {

// The kind calls each once, and keeps the variant for good.
const Variant* as_reduction(const Variant* reduction);
const Variant* direct();
const Variant* register_tile();
const Variant* staged_tile();
const Variant* separable();

/// The five axes of the tensors as a kernel walks them.
struct View {
  explicit View(const PoolingProblem& problem);
  /// Lets a tile's rows be the channels of a 1-D problem.
  void swap_channels_and_height();

  Operand input;
  Operand output;
  std::optional<Operand> indices;
  std::array<PoolingAxis, PoolingProblem::kAxes> axes;
  /// What a step in depth and in height adds to an index.
  std::array<int64_t, 2> index_steps;
  /// Whether adaptive windows that come out evenly spaced stay so in a generic kernel.
  bool keeps_windows = false;
};

/// Whether a generic kernel knows how many taps a window has.
bool has_fixed_taps(const PoolingProblem& problem);

/// A launch of `kernel` with all that pooling/windows.kernel reads.
Launch window_launch(std::string_view kernel, const PoolingProblem& problem, const View& view,
                     Binding binding);

/// How many of a thread's `taps` to load at once: equal batches of at most `limit`.
int64_t batch_size(int64_t taps, int64_t limit);
/// What box_fold.kernel needs to have a whole batch of loads in flight.
int64_t box_fold_registers(const PoolingProblem& problem, int vector, int64_t batch);

}  // namespace tilewright::kernels::pooling
