// The arguments `activation` and `epilogue`, for any operator that ends in an epilogue.
#pragma once

#include <tilewright/problem_line.hpp>

#include "core/expression/expression.hpp"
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

 private:
  std::string activation_;
  std::optional<core::Expression> given_;
  std::vector<std::string> operand_names_;
};

}  // namespace tilewright::ops
