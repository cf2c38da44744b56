// What a kernel does with its finished accumulators: the host's side of epilogue.kernel.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/expression/typed_expression.hpp"
#include "core/plan/plan.hpp"

namespace tilewright::kernels {

/// Neighbouring axes of the outputs, taken as one in row-major order.
struct AxisRange {
  int first = 0;
  int last = 0;
};

/// The most elements, up to 16 bytes, of a load or store along `axes` that is aligned everywhere.
int widest_access(const TensorSpec& tensor, AxisRange axes);

/// How a kernel calls the epilogue.
struct EpilogueUse {
  /// It handles runs of this many neighbouring elements along `axes`, which start at multiples of
  /// their length. Across several axes the length divides Epilogue::longest_run; along one, it is
  /// any power of two.
  int run = 1;
  AxisRange axes;
  /// It adds `initial_accumulator` itself, once, wherever that costs least.
  bool bias_in_accumulator = false;
  /// Another expression of the kernel's. It shares the functions of the epilogue's own.
  std::optional<core::Expression> also_calls;
  /// Tensors that are contiguous along `axes` move runs in the widest accesses, whatever their
  /// extents. The kernel has another way for calls that fail Epilogue::has_aligned_runs.
  bool assumes_alignment = false;
  /// Along this many of the last axes a stride of 0 is a constant, even in a generic kernel, so
  /// that a broadcast operand is loaded once. Runs then lie along the last axis.
  int broadcast_axes = 0;
};

/// An expression of the accumulator and of tensors, and where its results go.
struct Epilogue {
  static constexpr std::string_view kAccumulator = "acc";

  /// Its other operands are the tensors below, by their names.
  core::Expression expression = core::Expression::operand(kAccumulator);
  /// Floating, and of one axis: a value for each channel, or with stride 0 a scalar.
  std::vector<core::Operand> channel_operands;
  /// Of the outputs' shape, with stride 0 where they are broadcast.
  std::vector<core::Operand> full_operands;
  /// One for each result, all of one shape.
  std::vector<core::Operand> outputs;

  /// `operand` has the outputs' shape. It becomes a channel operand if it varies along no other
  /// axis than `channel_axis`.
  void add_operand(core::Operand operand, int channel_axis);
  /// The outputs and the full operands, for a kernel that reshapes them all alike.
  std::vector<core::Operand*> tensors();

  /// Whether the accumulator is read only to add one channel operand to it.
  bool has_bias() const;
  /// Whether one output follows from the accumulator and its channel alone.
  bool is_channelwise() const { return full_operands.empty() && outputs.size() == 1; }
  /// The longest run that divides `axes`, has one stride in every tensor, and goes to the first
  /// output in one store.
  int longest_run(AxisRange axes) const;
  /// For cost models: the fewest elements of such a run that a tensor moves in one access, leaving
  /// out those that are broadcast along it.
  int narrowest_access(AxisRange axes) const;

  /// Whether runs of that length divide `axes`, and are aligned wherever they are contiguous.
  bool has_aligned_runs(int run, AxisRange axes) const;

  /// Gives `launch` the parameters of epilogue.kernel.
  void define(core::Launch& launch, const EpilogueUse& use = {}) const;
};

/// Defines `name` as statements that put `variable`, an f32, through `function` of one operand.
void define_function_body(core::Launch& launch, std::string_view name,
                          const core::Expression& function, const std::string& variable);

/// An epilogue in float64.
class EpilogueReference {
 public:
  EpilogueReference(const Epilogue& epilogue, std::span<const core::InputValues> inputs,
                    const core::Operand& output);

  /// The output's element with the row-major number `element`, which lies in `channel`. It is
  /// core::unspecified() where the rounding of f32 arithmetic decides it.
  double value(double accumulator, int64_t element, int64_t channel) const;

 private:
  struct Source {
    const core::Operand* tensor;  ///< null for the accumulator
    bool is_per_channel;
  };

  std::span<const core::InputValues> inputs_;
  core::Expression result_;
  core::TypedExpression typed_;
  bool is_continuous_;  ///< so that every element has a value to check
  std::vector<Source> sources_;
};

}  // namespace tilewright::kernels
