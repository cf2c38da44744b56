// Layer, RMS, group, instance and batch norm: each line of the input is normalised by its own
// statistics, and an epilogue does the rest.
#pragma once

#include <tilewright/problem_line.hpp>

#include <vector>

#include "kernel_sources/epilogue/epilogue.hpp"

namespace tilewright::kernels {

enum class Statistics {
  mean_and_variance,
  mean_square,  ///< RMS norm
  given,        ///< none are gathered: the epilogue gets the input as it is
};

/// A call's tensors, already checked, and all broadcast to one shape.
struct NormCall {
  TensorSpec input;
  std::vector<NamedSpec> operands;  ///< of the epilogue, in the order of the call's tensors
  std::vector<TensorSpec> outputs;
  std::vector<int> line_axes;  ///< those that statistics are gathered over
  Statistics statistics = Statistics::mean_and_variance;
  double epsilon = 0;
  /// Its accumulator is the normalised value. It applies the weight and the bias too.
  core::Expression epilogue;
};

/// The tensors that a kernel walks together. They always have the same axes.
struct NormTensors {
  core::Operand input;
  Epilogue epilogue;  ///< has only full operands
  /// No memory: its offsets are the numbers of the lines. It has stride 0 along a line.
  TensorSpec lines;

  int rank() const { return input.rank(); }
  bool runs_along_line(int axis) const { return lines.strides[axis] == 0; }
  std::vector<TensorSpec*> all();

  /// Keeps `axes`, in that order. -1 stands for a new one of extent 1.
  void arrange(const std::vector<int>& axes);
  /// Joins the neighbouring axes that are one run in every tensor.
  void collapse();
  /// Whether the last axis, a group's channels, continues the axis `groups` in every tensor. If so,
  /// that one becomes the axis of all channels, and the last has extent 1.
  bool join_groups(int groups);
  /// The widest pack along the last axis that the input and the first output move in one access.
  int pack() const;
  /// Gives `launch` the parameters of tensors.kernel.
  void define(core::Launch& launch) const;
};

class NormProblem final : public core::Problem {
 public:
  explicit NormProblem(const NormCall& call);

  /// The axes that tell lines apart, and then at least one along a line. Within each set, the one
  /// with the smallest stride in the output is last.
  NormTensors tensors;
  int kept_rank = 0;
  Statistics statistics;
  double epsilon;

  int64_t length() const { return tensors.input.shape.from(kept_rank).product(); }
  int64_t line_count() const { return tensors.input.elements() / length(); }

  const core::Kind& kind() const override;
  int64_t bytes_reread() const override;
  bool can_run_in_place() const override { return true; }
  void draw_input(const core::Operand& operand, core::InputStyle style, uint64_t seed,
                  std::span<double> values) const override;
  void reference(std::span<const core::InputValues> inputs, const core::Operand& output,
                 std::span<const int64_t> elements, std::span<double> results) const override;
  int64_t reference_cost() const override { return 2 * length(); }
  bool terms_may_cancel() const override { return true; }
};

}  // namespace tilewright::kernels
