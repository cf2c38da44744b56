#pragma once

#include <tilewright/operator.hpp>

#include "ops/call/bound_operator.hpp"

namespace tilewright::ops {

/// One place for each input, then one for each output.
using TensorSlots = std::array<const Tensor*, kMaxInputs + kMaxOutputs>;

/// What the copies of an Operator share. Its refusals leave it to the caller to name the operator.
class OperatorState {
 public:
  OperatorState(BoundOperator bound, std::optional<Runtime> runtime);

  const BoundOperator& bound() const { return bound_; }
  /// With the tensors that an expression adds.
  const OperatorDescription& description() const { return description_; }
  const Runtime& runtime() const { return runtime_ ? *runtime_ : Runtime::shared(); }

  /// Refuses more tensors than the operator has.
  TensorSlots slots(const TensorList& inputs, const TensorList& outputs) const;
  /// The target, else that of the first tensor that is on a device, else the best.
  Device serving_device(const TensorSlots& tensors) const;

  std::vector<Tensor> call(const TensorList& inputs, const Stream& stream) const;
  void run(const TensorSlots& tensors, const Stream& stream, const Tensor& workspace) const;
  int64_t prepare(const TensorSlots& tensors, const Stream& stream) const;

 private:
  int slot_count() const { return bound_.input_count() + bound_.output_count(); }
  std::string_view slot_name(int slot) const;
  void check_values(const TensorSlots& tensors, Device device, const Stream& stream) const;
  void run_through_copies(const TensorSlots& tensors, Device device, const Stream& stream,
                          const Tensor& workspace) const;
  core::Call make_call(const TensorSlots& tensors, Device device, const Stream& stream) const;
  void dispatch(const TensorSlots& tensors, Device device, const Stream& stream,
                const Tensor& workspace, core::PackedWeights* packed_weights) const;

  BoundOperator bound_;
  OperatorDescription description_;
  std::optional<Runtime> runtime_;
  Device target_;                 ///< the host if there is none
  bool targets_backend_ = false;  ///< any device of the target's backend will do
  bool validates_inputs_;
  std::shared_ptr<core::PackedWeights> packed_weights_;
};

}  // namespace tilewright::ops
