#include "ops/rules/epilogue.hpp"

#include <algorithm>
#include <array>

#include "core/expression/typed_expression.hpp"
#include "ops/rules/shapes.hpp"

namespace tilewright::ops {
namespace {

using core::Expression;

constexpr std::string_view kAccumulator = kernels::Epilogue::kAccumulator;
constexpr std::array<std::string_view, 2> kAddends = {"bias", "residual"};

/// activation(acc + bias + residual), with those that are given.
Expression usual_epilogue(Inputs tensors, std::string_view activation) {
  Expression sum = Expression::operand(kAccumulator);
  for (size_t i = 0; i < kAddends.size(); ++i) {
    if (tensors[i] != nullptr)
      sum = Expression::call("add", {sum, Expression::operand(kAddends[i])});
  }
  return activation == "none" ? sum : Expression::call(activation, {sum});
}

}  // namespace

const std::vector<std::string_view>& activation_names() {
  static const auto* const all = [] {
    auto* names = new std::vector<std::string_view>{"none"};
    for (const core::Operation& row : core::activation_operations()) {
      if (row.arity == (row.default_argument ? 2 : 1)) names->push_back(row.name);
    }
    return names;
  }();
  return *all;
}

EpilogueRule::EpilogueRule(const Arguments& arguments)
    : activation_(arguments.get<std::string>("activation")) {
  const auto& text = arguments.get<std::string>("epilogue");
  if (text == "none") return;
  if (activation_ != "none") {
    refuse("activation and epilogue are both given; call {}() in the epilogue", activation_);
  }
  given_ = Expression::parse(text);
  if (!given_->reads(kAccumulator)) {
    refuse("epilogue must read the accumulator, '{}'", kAccumulator);
  }
  operand_names_ = given_->operands();
  concerning("epilogue", [&] {
    return core::TypedExpression(*given_, std::vector(operand_names_.size(), DType::f32));
  });
  std::erase(operand_names_, kAccumulator);
  for (const std::string_view name : kAddends) std::erase(operand_names_, name);
}

void EpilogueRule::check(Inputs tensors, const Dims& output_shape) const {
  if (!given_) return;
  for (size_t i = 0; i < kAddends.size(); ++i) {
    const bool is_read = given_->reads(kAddends[i]);
    if (is_read && tensors[i] == nullptr) refuse("the tensor '{}' is missing", kAddends[i]);
    if (!is_read && tensors[i] != nullptr) {
      refuse("{0} is given, but the epilogue does not read it; write add(acc,{0}) there",
             kAddends[i]);
    }
  }
  operands(tensors, output_shape);
}

void EpilogueRule::canonicalize(Inputs tensors, Arguments& arguments) const {
  if (!given_) return;
  for (const std::string_view activation : activation_names()) {
    const bool may_be_it = activation == "none" || activation == given_->steps().back().spelling;
    if (!may_be_it || usual_epilogue(tensors, activation) != *given_) continue;
    arguments.reset("epilogue");
    arguments.set("activation", std::string(activation));
  }
}

// The plugin ABI fixes these words, however the list of activations grows.
bool EpilogueRule::is_known_to_plugins() const {
  constexpr std::array<std::string_view, 4> kOfTheAbi = {"none", "relu", "silu", "gelu"};
  return !given_ && std::ranges::count(kOfTheAbi, activation_) > 0;
}

Expression EpilogueRule::expression(Inputs tensors) const {
  return given_ ? *given_ : usual_epilogue(tensors, activation_);
}

std::vector<NamedSpec> EpilogueRule::operands(Inputs tensors, const Dims& output_shape) const {
  std::vector<NamedSpec> operands;
  for (const std::string& name : operand_names_) {
    const TensorSpec& spec = *tensors[kAddends.size() + operands.size()];
    require_floating(name, spec);
    operands.push_back({name, broadcast(name, spec, output_shape)});
  }
  return operands;
}

std::vector<NamedSpec> EpilogueRule::all_operands(Inputs tensors, const Dims& output_shape) const {
  std::vector<NamedSpec> all;
  if (const TensorSpec* given = tensors[0]) {
    TensorSpec& bias = all.emplace_back("bias", *given).spec;
    bias.shape = output_shape;
    bias.strides = Dims::filled(output_shape.size(), 0);
    bias.strides[1] = given->strides[0];
  }
  if (tensors[1] != nullptr) all.push_back({"residual", *tensors[1]});
  for (NamedSpec& operand : operands(tensors, output_shape)) all.push_back(std::move(operand));
  return all;
}

std::optional<Expression> read_epilogue(const Arguments& arguments) {
  const std::string text = arguments.find<std::string>("epilogue").value_or("none");
  if (text == "none") return std::nullopt;
  Expression epilogue = Expression::parse(text);
  if (epilogue == Expression::operand(kAccumulator)) return std::nullopt;
  if (!epilogue.reads(kAccumulator)) {
    refuse("epilogue must read the operator's result, '{}'", kAccumulator);
  }
  concerning("epilogue", [&] {
    return core::TypedExpression(epilogue, std::vector(epilogue.operands().size(), DType::f32));
  });
  return epilogue;
}

Definition with_epilogue(Definition definition) {
  definition.parameters.push_back({"epilogue", Type::expression, "none"});
  definition.computed_operand = kAccumulator;
  return definition;
}

TensorSpec OptionalEpilogue::checked(Inputs inputs, const TensorSpec& output) const {
  if (expression_ && !is_floating(output.dtype)) {
    refuse("the result is {}, but an epilogue needs a floating one", name_of(output.dtype));
  }
  lower(inputs, {&output, 1});
  return output;
}

void OptionalEpilogue::canonicalize(Arguments& arguments) const {
  if (!expression_) arguments.reset("epilogue");
}

std::optional<kernels::Epilogue> OptionalEpilogue::lower(Inputs inputs, Outputs outputs) const {
  if (!expression_) return std::nullopt;
  kernels::Epilogue epilogue{.expression = *expression_};
  for (const std::string& name : expression_->operands()) {
    if (name == kAccumulator) continue;
    const TensorSpec& operand = *inputs[1 + epilogue.full_operands.size()];
    require_floating(name, operand);
    epilogue.full_operands.push_back({broadcast(name, operand, outputs[0].shape), name});
  }
  for (const TensorSpec& output : outputs) {
    epilogue.outputs.push_back({output, epilogue.outputs.empty() ? "output" : "output2"});
  }
  return epilogue;
}

}  // namespace tilewright::ops
