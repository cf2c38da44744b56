// A resize as its kernels see it: the host's side of axes.kernel and runs.kernel.
#pragma once

#include "kernel_sources/library.hpp"
#include "kernel_sources/resize/problem.hpp"

namespace tilewright::kernels::resize {

/// The problem's axes in the output's order in memory, at least two. Those that are not resized are
/// joined where both tensors allow.
struct View {
  explicit View(const ResizeProblem& problem, Binding binding = Binding::specialized);

  int inner() const { return output.rank() - 1; }
  bool is_inner_resized() const { return axes.back().mode != AxisMap::Mode::same; }
  /// The longest run that divides a row.
  int row_run() const { return widest_access(output, {inner(), inner()}); }
  /// The elements in 16 bytes.
  int full_run() const { return kFullAlignment / size_of(output.dtype); }
  /// Constant padding of pixels is that of their elements, so it makes them one axis if it can.
  void join_padded_pixels();

  TensorSpec input, output;
  std::vector<AxisMap> axes;

 private:
  void add(const AxisMap& map, int64_t inputs, int64_t input_stride, int64_t outputs,
           int64_t output_stride);
};

/// A launch that is given what axes.kernel and runs.kernel list, but for LOADS_RUNS. The epilogue
/// takes the same runs, unless there is a `stored_run`.
Launch resize_launch(std::string_view file, const ResizeProblem& problem, const View& view, int run,
                     Binding binding, std::optional<int> stored_run = {});

}  // namespace tilewright::kernels::resize
