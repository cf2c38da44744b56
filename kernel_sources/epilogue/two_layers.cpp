#include "kernel_sources/epilogue/two_layers.hpp"

#include <utility>

namespace tilewright::kernels {

TwoLayerProblem::TwoLayerProblem(TwoLayerCall call)
    : hidden_activation(std::move(call.hidden_activation)) {
  input = add_input("input", call.input);
  hidden_weight = add_input("hidden_weight", call.hidden_weight);
  weight = add_input("weight", call.weight);
  if (call.hidden_bias) hidden_bias = add_input("hidden_bias", *call.hidden_bias);
  epilogue.expression = std::move(call.epilogue);
  for (const auto& [name, spec] : call.operands) epilogue.add_operand(add_input(name, spec), 1);
  epilogue.outputs = add_results(call.outputs);
}

void TwoLayerProblem::define_hidden_bias(core::Launch& launch) const {
  if (!hidden_bias) return;
  launch.address("HIDDEN_BIAS", *hidden_bias)
      .constant("HIDDEN_BIAS_STRIDE", hidden_bias->strides[0]);
}

double TwoLayerProblem::hidden_bias_of(std::span<const core::InputValues> inputs,
                                       int64_t unit) const {
  return hidden_bias ? inputs[hidden_bias->slot][hidden_bias->offset_of(unit)] : 0;
}

}  // namespace tilewright::kernels
