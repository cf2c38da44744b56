// The arguments `activation` and `epilogue`, for any operator that ends in an epilogue.
#pragma once

#include <tilewright/problem_line.hpp>

#include "kernel_sources/epilogue/epilogue.hpp"
#include "ops/rules/definition.hpp"

namespace tilewright::ops {

/// `none`, and the activations that can be called with one argument.
const std::vector<std::string_view>& activation_names();

/// `tensors` are always the operator's last inputs: `bias`, `residual`, and the epilogue's others.
class EpilogueRule {
 public:
  explicit EpilogueRule(const Arguments& arguments);

  /// The operator checks the dtypes and shapes of `bias` and `residual` itself.
  void check(Inputs tensors, const Dims& output_shape) const;
  /// An epilogue that `activation` can spell is spelled so.
  void canonicalize(Inputs tensors, Arguments& arguments) const;
  bool is_known_to_plugins() const;

  core::Expression expression(Inputs tensors) const;
  /// Those after `residual`, broadcast to the output's shape.
  std::vector<NamedSpec> operands(Inputs tensors, const Dims& output_shape) const;
  /// The same with `bias`, which runs along axis 1, and `residual` before them.
  std::vector<NamedSpec> all_operands(Inputs tensors, const Dims& output_shape) const;

 private:
  std::string activation_;
  std::optional<core::Expression> given_;
  std::vector<std::string> operand_names_;
};

/// The argument `epilogue`, unless it is `none` or the accumulator alone.
std::optional<core::Expression> read_epilogue(const Arguments& arguments);

/// `definition` with the parameter `epilogue`, which its rule keeps in an OptionalEpilogue.
Definition with_epilogue(Definition definition);

/// For an operator of one input that stores its result as it is, unless it is given an epilogue.
class OptionalEpilogue {
 public:
  explicit OptionalEpilogue(const Arguments& arguments) : expression_(read_epilogue(arguments)) {}

  bool is_given() const { return expression_.has_value(); }
  /// Returns `output`, once it has checked that and the operands.
  TensorSpec checked(Inputs inputs, const TensorSpec& output) const;
  void canonicalize(Arguments& arguments) const;
  std::optional<kernels::Epilogue> lower(Inputs inputs, Outputs outputs) const;

 private:
  std::optional<core::Expression> expression_;
};

}  // namespace tilewright::ops
