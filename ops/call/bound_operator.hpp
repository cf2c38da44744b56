#pragma once

#include <tilewright/problem_line.hpp>

#include "core/dispatch/dispatcher.hpp"
#include "ops/rules/definition.hpp"

namespace tilewright::ops {

/// The specs of a call's tensors: one place for each input, then one for each output.
using SpecSlots = std::array<const TensorSpec*, kMaxInputs + kMaxOutputs>;

/// An operator with its arguments. Its refusals leave it to the caller to name the operator.
class BoundOperator : public core::Lowering {
 public:
  BoundOperator(const Definition& definition, Arguments arguments);

  const Definition& definition() const { return *definition_; }
  const Arguments& arguments() const { return arguments_; }
  const Rule& rule() const { return *rule_; }
  const Signature& signature() const { return signature_; }
  int input_count() const { return static_cast<int>(signature_.inputs.size()); }
  int output_count() const { return static_cast<int>(signature_.outputs.size()); }

  /// "conv2d stride=2"
  const std::string& text() const { return text_; }
  /// The device that `target=` names, or nothing.
  const std::string& device_name() const { return device_name_; }
  bool is_builtin_only() const { return is_builtin_only_; }
  /// The input that `constant_weight` makes a promise about, if it is set.
  std::optional<int> constant_slot() const;

  /// Checks the inputs, and returns the outputs as a call allocates them.
  std::vector<TensorSpec> output_specs(const SpecSlots& specs) const;
  /// Checks the tensors. Outputs that are null are as a call allocates them.
  std::shared_ptr<LineState> resolve(const SpecSlots& specs) const;

  const std::string& identity() const override { return identity_; }
  core::Request lower(std::span<const Tensor* const> tensors) const override;

 private:
  const Definition* definition_;
  Arguments arguments_;
  Signature signature_;
  std::shared_ptr<const Rule> rule_;
  std::string text_;
  std::string identity_;
  std::string device_name_;
  bool is_builtin_only_ = false;
};

/// What a ProblemLine holds. The problem follows from the canonical text alone.
struct LineState {
  BoundOperator canonical;
  std::vector<NamedSpec> inputs;
  std::vector<NamedSpec> outputs;
  std::string text;
  std::string device_name;
  std::string label;

  /// Points into `inputs` and `outputs`.
  SpecSlots slots() const;
};

SpecSlots specs_of(std::span<const Tensor* const> tensors);
/// Throws InvalidArgument if the tensors are more than the device's memory.
void check_fits(const SpecSlots& specs, const core::Device& device);

/// For a call that is only prepared: tensors that have no memory.
class StandIns {
 public:
  StandIns(const BoundOperator& bound, const SpecSlots& specs, core::Device& device);
  StandIns(const StandIns&) = delete;

  std::span<const Tensor* const> tensors() const { return tensors_; }

 private:
  std::vector<Tensor> views_;
  std::vector<const Tensor*> tensors_;
};

}  // namespace tilewright::ops
