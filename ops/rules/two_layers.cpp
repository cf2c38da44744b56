#include "ops/rules/two_layers.hpp"

#include "ops/rules/shapes.hpp"

namespace tilewright::ops {
namespace {

constexpr std::string_view kAccumulator = kernels::Epilogue::kAccumulator;

core::Expression read_hidden_activation(const Arguments& arguments) {
  core::Expression hidden = core::Expression::parse(arguments.get<std::string>("hidden"));
  if (hidden.result_count() != 1 || hidden.operands() != std::vector{std::string(kAccumulator)}) {
    refuse("hidden={} must have one result, and read '{}' alone", hidden.text(), kAccumulator);
  }
  concerning("hidden", [&] { return core::TypedExpression(hidden, std::vector{DType::f32}); });
  return hidden;
}

}  // namespace

TwoLayerRule::TwoLayerRule(const Arguments& arguments)
    : hidden_(read_hidden_activation(arguments)), epilogue_(arguments) {}

void TwoLayerRule::canonicalize(Inputs inputs, Arguments& arguments) const {
  epilogue_.canonicalize(inputs.subspan(kBias), arguments);
}

TensorSpec TwoLayerRule::checked_output(Inputs inputs, int64_t hidden, const Dims& shape) const {
  const TensorSpec& input = *inputs[kInput];
  const auto require = [&](Slot slot, std::string_view name, const Dims& expected) {
    if (inputs[slot] != nullptr) require_like(name, *inputs[slot], input.dtype, expected);
  };
  require(kHiddenWeight, "hidden_weight", {hidden, input.shape[1]});
  require(kHiddenBias, "hidden_bias", {hidden});
  require(kBias, "bias", {shape[1]});
  require(kResidual, "residual", shape);
  epilogue_.check(inputs.subspan(kBias), shape);
  return laid_out_like(input, input.dtype, shape);
}

kernels::TwoLayerCall TwoLayerRule::call_of(Inputs inputs, Outputs outputs) const {
  kernels::TwoLayerCall call{
      .input = *inputs[kInput],
      .hidden_weight = *inputs[kHiddenWeight],
      .weight = *inputs[kWeight],
      .hidden_activation = hidden_,
      .epilogue = epilogue_.expression(inputs.subspan(kBias)),
      .operands = epilogue_.all_operands(inputs.subspan(kBias), outputs[0].shape),
      .outputs = {outputs.begin(), outputs.end()}};
  if (inputs[kHiddenBias] != nullptr) call.hidden_bias = *inputs[kHiddenBias];
  return call;
}

Definition with_two_layers(Definition definition) {
  definition.parameters.push_back({.name = "activation",
                                   .type = Type::keyword,
                                   .fallback = "none",
                                   .keywords = activation_names()});
  definition = with_epilogue(std::move(definition));
  definition.parameters.push_back({"hidden", Type::expression, "relu(acc)"});
  definition.inputs = {"input", "hidden_weight", "weight", "hidden_bias", "bias", "residual"};
  definition.required_inputs = 3;
  return definition;
}

}  // namespace tilewright::ops
