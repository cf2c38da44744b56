// The axes of a problem whose input and outputs are walked together.
#pragma once

#include <tilewright/tensor_spec.hpp>

#include <span>
#include <vector>

#include "kernel_sources/epilogue/fusing_problem.hpp"

namespace tilewright::kernels {

struct Axis {
  int64_t extent = 1;
  int64_t input_stride = 0;
  int64_t output_stride = 0;
  int64_t second_output_stride = 0;
};

/// Outermost first.
using Axes = std::vector<Axis>;
/// One of the members of Axis.
using AxisField = int64_t Axis::*;

/// Drops axes of extent 1 and joins neighbours that are one run in every tensor. At least one axis
/// is left, and exactly one if there are no elements.
Axes collapse(const Axes& axes);
/// The order of the input's memory: the smallest stride comes last, and broadcast axes first.
Axes sort_by_input_stride(Axes axes);

int64_t count_of(const Axes& axes);
std::vector<int64_t> values_of(const Axes& axes, AxisField field);
/// The offset of the position that is number `index` in row-major order.
int64_t offset_of(const Axes& axes, AxisField stride, int64_t index);
/// Whether neighbouring lines are nearer in the input than a line's neighbouring elements.
bool lie_side_by_side(const Axes& lines, const Axis& along);
/// `spec` with other axes.
TensorSpec with_axes(TensorSpec spec, const Axes& axes, AxisField stride);

/// A problem that maps each line of its input, along one axis, to the same line of its output.
class LineProblem : public FusingProblem {
 public:
  /// Both have the axes of `lines`, and then `along`.
  core::Operand input;
  core::Operand output;
  Axes lines;
  Axis along;

  int64_t line_count() const { return count_of(lines); }
  bool has_columns() const { return lie_side_by_side(lines, along); }
  /// Tells a kernel of the kind what to compute.
  virtual void define_operation(core::Launch& launch, core::Binding binding) const = 0;
  /// At most, the 32-bit words in a state of the kind's fold, and in a mailbox for one.
  virtual int state_words() const = 0;
  virtual int mailbox_words() const = 0;

 protected:
  LineProblem(const TensorSpec& input_spec, const TensorSpec& output_spec, int axis,
              std::optional<Epilogue> epilogue = {});
};

}  // namespace tilewright::kernels
