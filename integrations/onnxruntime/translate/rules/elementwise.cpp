#include <cmath>

#include "integrations/onnxruntime/translate/call.hpp"

namespace tilewright::onnx {
namespace {

using Table = std::initializer_list<std::pair<const char*, const char*>>;

// Variadic operators too: Sum, Max and Min.
const Table kFunctions = {{"Add", "add"},
                          {"Sum", "add"},
                          {"Sub", "sub"},
                          {"Mul", "mul"},
                          {"Max", "max"},
                          {"Min", "min"},
                          {"And", "logical_and"},
                          {"Or", "logical_or"},
                          {"Xor", "logical_xor"},
                          {"BitwiseAnd", "bitwise_and"},
                          {"BitwiseOr", "bitwise_or"},
                          {"BitwiseXor", "bitwise_xor"}};
const Table kUnaryFunctions = {{"Neg", "neg"},         {"Abs", "abs"},   {"Sign", "sign"},
                               {"Floor", "floor"},     {"Ceil", "ceil"}, {"Round", "round"},
                               {"Exp", "exp"},         {"Log", "log"},   {"Sqrt", "sqrt"},
                               {"Erf", "erf"},         {"Sin", "sin"},   {"Cos", "cos"},
                               {"Relu", "relu"},       {"Tanh", "tanh"}, {"HardSwish", "hardswish"},
                               {"Sigmoid", "sigmoid"}, {"Mish", "mish"}, {"Softplus", "softplus"},
                               {"Not", "logical_not"}};
const Table kPredicates = {{"Equal", "eq"},       {"Less", "lt"},           {"Greater", "gt"},
                           {"LessOrEqual", "le"}, {"GreaterOrEqual", "ge"}, {"IsNaN", "isnan"}};

/// An operator of one input. Its real attributes are $1 and $2.
struct Formula {
  const char* type;
  const char* expression;
  std::vector<std::pair<const char*, double>> attributes;
};

const Formula kFormulas[] = {
    {"LeakyRelu", "leaky_relu($0,$1)", {{"alpha", 0.01}}},
    {"Elu", "elu($0,$1)", {{"alpha", 1}}},
    {"Selu", "mul(elu($0,$1),$2)", {{"alpha", 1.67326319}, {"gamma", 1.05070102}}},
    {"Celu", "where(gt($0,0),$0,mul(expm1(div($0,$1)),$1))", {{"alpha", 1}}},
    {"ThresholdedRelu", "where(gt($0,$1),$0,0.0)", {{"alpha", 1}}},
    {"Shrink",
     "where(lt($0,neg($1)),add($0,$2),where(gt($0,$1),sub($0,$2),0.0))",
     {{"lambd", 0.5}, {"bias", 0}}},
    {"Softsign", "div($0,add(abs($0),1))"},
    {"Tan", "div(sin($0),cos($0))"},
};

Value folded(const std::string& function, const std::vector<Value>& arguments) {
  Value result = arguments[0];
  for (size_t i = 1; i < arguments.size(); ++i) result = compute(function, {result, arguments[i]});
  return result;
}

Results formula(Call& call, const Formula& formula) {
  std::vector<Value> arguments = {call.floating(0)};
  for (const auto& [name, fallback] : formula.attributes) {
    arguments.push_back(number_for(arguments[0], call.real(name, fallback)));
  }
  return {elementwise(formula.expression, arguments)};
}

Results divide(Call& call) {
  return {compute(is_floating(call.input(0).dtype) ? "div" : "trunc_divide", call.inputs())};
}

Results reciprocal(Call& call) {
  const Value x = call.floating(0);
  return {compute("div", {number_for(x, 1), x}, x.dtype)};
}

Results modulo(Call& call) {
  return {compute(call.flag("fmod") ? "fmod" : "remainder", call.inputs())};
}

Results mean(Call& call) {
  const Value sum = folded("add", call.inputs());
  return {compute("div", {sum, number_for(sum, static_cast<double>(call.input_count()))})};
}

Results clip(Call& call) {
  const Value x = call.input(0);
  const auto bound = [&](const char* name, size_t place) -> std::optional<Value> {
    if (const auto given = call.find<double>(name)) return number_for(x, *given);
    return call.has(place) ? std::optional(call.input(place)) : std::nullopt;
  };
  const std::optional<Value> low = bound("min", 1), high = bound("max", 2);
  if (low && high) return {compute("clamp", {x, *low, *high})};
  if (low || high) return {compute(low ? "max" : "min", {x, low ? *low : *high})};
  return {x};
}

Results hard_sigmoid(Call& call) {
  const Value x = call.floating(0);
  const double alpha = call.real("alpha", 0.2), beta = call.real("beta", 0.5);
  if (std::abs(alpha * 6 - 1) < 1e-5 && beta == 0.5) return {compute("hardsigmoid", {x})};
  return {
      elementwise("clamp(add(mul($0,$1),$2),0,1)", {x, number_for(x, alpha), number_for(x, beta)})};
}

Results gelu(Call& call) {
  return {
      compute(call.word("approximate", "none") == "tanh" ? "gelu_tanh" : "gelu", call.inputs())};
}

Results swish(Call& call) {
  const Value x = call.floating(0);
  const double alpha = call.real("alpha", 1);
  if (alpha == 1) return {compute("silu", {x})};
  return {elementwise("mul($0,sigmoid(mul($0,$1)))", {x, number_for(x, alpha)})};
}

Results is_infinite(Call& call) {
  const std::string above = call.flag("detect_positive", true) ? "eq($0,inf)" : "false";
  const std::string below = call.flag("detect_negative", true) ? "eq($0,-inf)" : "false";
  return {elementwise("logical_and(isinf($0),logical_or(" + above + ',' + below + "))",
                      {call.floating(0)}, DType::boolean)};
}

Results convert(Call& call) {
  call.ignore("saturate");  // these two are for 8-bit floats
  call.ignore("round_mode");
  const std::optional<DType> dtype =
      call.type == "CastLike" ? call.input(1).dtype : dtype_from_onnx(call.integer("to", 0));
  require(dtype.has_value(), "it casts to an unserved dtype");
  return {cast(call.input(0), *dtype)};
}

Results dropout(Call& call) {
  call.ignore("ratio");
  call.ignore("seed");
  call.ignore(1);
  require(call.flag("is_test", call.opset >= 7) && (!call.has(2) || call.input(2).number() == 0),
          "it may be training");
  const Value x = call.input(0);
  if (!call.wants(1)) return {x};
  return {x, expand(call.builder.scalar(1, call.opset < 10 ? x.dtype : DType::boolean), x.shape)};
}

}  // namespace

Rules elementwise_rules() {
  Rules rules = {
      {"Div", divide},
      {"Reciprocal", reciprocal},
      {"Mod", modulo},
      {"Mean", mean},
      {"Clip", clip},
      {"HardSigmoid", hard_sigmoid},
      {"Gelu", gelu},
      {"Swish", swish},
      {"IsInf", is_infinite},
      {"Cast", convert},
      {"CastLike", convert},
      {"Dropout", dropout},
      {"Pow", [](Call& c) { return Results{compute("pow", {c.floating(0), c.input(1)})}; }},
      {"PRelu", [](Call& c) { return Results{compute("prelu", {c.floating(0), c.input(1)})}; }},
      {"Where", [](Call& c) { return Results{compute("where", c.inputs(), c.input(1).dtype)}; }},
      {"BitwiseNot", [](Call& c) { return Results{elementwise("sub(-1,$0)", c.inputs())}; }},
  };
  for (const auto& entry : kFunctions) {
    rules[entry.first] = [&](Call& c) { return Results{folded(entry.second, c.inputs())}; };
  }
  for (const auto& entry : kUnaryFunctions) {
    rules[entry.first] = [&](Call& c) { return Results{compute(entry.second, c.inputs())}; };
  }
  for (const auto& entry : kPredicates) {
    rules[entry.first] = [&](Call& c) {
      return Results{compute(entry.second, c.inputs(), DType::boolean)};
    };
  }
  for (const Formula& entry : kFormulas) {
    rules[entry.type] = [&](Call& c) { return formula(c, entry); };
  }
  return rules;
}

}  // namespace tilewright::onnx
