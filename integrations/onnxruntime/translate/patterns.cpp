#include "integrations/onnxruntime/translate/patterns.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "integrations/onnxruntime/translate/match.hpp"
#include "integrations/onnxruntime/translate/operations.hpp"

namespace tilewright::onnx {
namespace {

using Rewrite = std::function<std::optional<Value>(const Match&, const Value& whole)>;
using Patterns = std::vector<std::pair<std::string, Rewrite>>;

Rewrite activation(const char* function) {
  return [function](const Match& found, const Value&) {
    return compute(function, {found.variables.at("x")});
  };
}

// The ways to bracket x * factor * gate.
void add_gated(Patterns& patterns, const char* function, const std::string& factor,
               const std::string& gate) {
  patterns.emplace_back("mul(mul(x," + factor + ")," + gate + ')', activation(function));
  patterns.emplace_back("mul(mul(x," + gate + ")," + factor + ')', activation(function));
  patterns.emplace_back("mul(x,mul(" + gate + ',' + factor + "))", activation(function));
}

// All the means have to be over the same last axes.
Rewrite norm(const char* op) {
  return [op](const Match& found, const Value&) -> std::optional<Value> {
    const Value& x = found.variables.at("x");
    const double epsilon = *found.variables.at("k").number();
    const auto [first, end] = found.calls.equal_range("mean");
    for (int count = 1; count <= x.rank() && epsilon >= 0; ++count) {
      Integers axes(count);
      std::iota(axes.begin(), axes.end(), x.rank() - count);
      const auto is_over_them = [&](const auto& call) {
        return call.second.rank() == x.rank() &&
               call.second.line->parameters.at("dim") == Text(axes);
      };
      if (!std::all_of(first, end, is_over_them)) continue;
      return x.builder->call(
          {op, {{"input", x}}, {{"normalized_shape", part(x.shape, -count)}, {"eps", epsilon}}},
          x.shape);
    }
    return std::nullopt;
  };
}

void add_norm(Patterns& patterns, const char* op, const std::string& centred) {
  const std::string squares[] = {"pow(" + centred + ",2)", "mul(" + centred + ',' + centred + ')'};
  for (const std::string& square : squares) {
    const std::string deviation = "sqrt(add(mean(" + square + "),k))";
    patterns.emplace_back(std::string("div(").append(centred).append(',' + deviation + ')'),
                          norm(op));
    patterns.emplace_back(std::string("mul(").append(centred).append(",div(1," + deviation + "))"),
                          norm(op));
  }
}

// The shape of an operator's weight or bias, followed by the axes that it is broadcast along.
std::optional<Shape> parameter_shape(const Value& result, const Value& given) {
  const Line& line = *result.line;
  if (line.op == "linear") return part(result.shape, -1);
  if (line.op == "group_norm") return Shape{result.shape[1]} + Shape(result.rank() - 2, 1);
  if (line.op != "layer_norm" && line.op != "rms_norm") return std::nullopt;
  for (int count = 1; count <= std::min(result.rank(), given.rank()); ++count) {
    Shape last = part(result.shape, -count);
    if (line.parameters.at("normalized_shape") == Text(last)) return last;
  }
  return std::nullopt;
}

// A factor after a norm is its weight, and a term after a norm or a linear layer its bias.
std::optional<Value> with_parameter(const Value& result, const Value& given, const char* name) {
  const bool is_bias = std::string_view(name) == "bias";
  if (result.line == nullptr || result.is_shared || given.dtype != result.dtype) return {};
  Line line = *result.line;
  const auto has = [&](std::string_view other) {
    return std::ranges::count(line.operands, other, &Line::Operand::name) > 0;
  };
  const std::optional<Shape> wanted = parameter_shape(result, given);
  if (!wanted || has(name) || has("bias") || (is_bias && line.op == "rms_norm")) return {};
  // Where the given extent is above 1, a free one has to equal it.
  const auto suits = [](const Size& ours, const Size& theirs) {
    return ours == theirs || (!ours.number() && theirs.number() > 1);
  };
  const int count = static_cast<int>(wanted->size());
  const Shape own = part(given.shape, -count);
  if (!std::ranges::equal(*wanted, own, suits) || product(part(given.shape, 0, -count)) != 1) {
    return std::nullopt;
  }
  line.operands.push_back({name, reshape(given, line.op == "group_norm" ? part(own, 0, 1) : own)});
  return result.builder->call(std::move(line), result.shape);
}

Rewrite parameter(const char* name) {
  return [name](const Match& found, const Value&) {
    const Value &a = found.variables.at("a"), &b = found.variables.at("b");
    const std::optional<Value> result = with_parameter(a, b, name);
    return result ? result : with_parameter(b, a, name);
  };
}

// ONNX Runtime makes a Gemm of a MatMul and an Add, between reshapes that merge the leading axes.
std::optional<Value> linear_of_all_axes(const Match& found, const Value& whole) {
  const Value& x = found.variables.at("x");
  Line line = *whole.line;
  if (whole.rank() != 2 || x.rank() < 2 || x.shape.back() != line.operands[0].value.shape.back()) {
    return std::nullopt;
  }
  line.operands[0].value = x;
  const Shape shape = part(x.shape, 0, -1) + part(whole.shape, -1);
  return reshape(x.builder->call(std::move(line), shape), whole.shape);
}

// PyTorch's attention scales both the queries and the keys, by the root of the scale.
std::optional<Value> product_with_one_scale(const Match& found, const Value& whole) {
  Line line = *whole.line;
  line.operands[0].value = found.variables.at("a");
  line.operands[1].value = found.variables.at("b");
  if (line.operands[0].value.rank() != whole.line->operands[0].value.rank() ||
      line.operands[1].value.rank() != whole.line->operands[1].value.rank()) {
    return std::nullopt;
  }
  const Value product = whole.builder->call(std::move(line), whole.shape);
  const double scale = *found.variables.at("k1").number() * *found.variables.at("k2").number();
  return compute("mul", {product, number_for(product, scale)});
}

// And it transposes the keys with their batch and heads merged, which would take a copy.
std::optional<Value> transpose_of_all_axes(const Match& found, const Value& whole) {
  const Value& x = found.variables.at("x");
  const Line& permutation = *found.calls.find("permute")->second.line;
  const Shape& merged = permutation.operands[0].value.shape;
  if (permutation.parameters.at("dims") != "0,2,1" || part(x.shape, -2) != part(merged, -2)) {
    return std::nullopt;
  }
  return reshape(transpose(x), whole.shape);
}

Patterns all_patterns() {
  const std::string relu6 = "relu6(add(x,3))";
  Patterns patterns = {
      {"clamp(x,k,6)",
       [](const Match& found, const Value& whole) {
         const bool is_relu6 = found.variables.at("k").number() == 0;
         return is_relu6 ? activation("relu6")(found, whole) : std::nullopt;
       }},
      {"mul(x,sigmoid(x))", activation("silu")},
      {"mul(x,tanh(softplus(x)))", activation("mish")},
      {"mul(x,hardsigmoid(x))", activation("hardswish")},
      {"div(mul(x," + relu6 + "),6)", activation("hardswish")},
      {"div(" + relu6 + ",6)", activation("hardsigmoid")},
      {"linear(reshape(x),weight)", linear_of_all_axes},
      {"linear(reshape(x),weight,bias)", linear_of_all_axes},
      {"matmul(mul(a,k1),mul(b,k2))", product_with_one_scale},
      {"reshape(permute(reshape(x)))", transpose_of_all_axes},
  };
  add_gated(patterns, "gelu", "0.5", "add(erf(div(x,1.41421356)),1)");
  add_gated(patterns, "gelu", "0.5", "add(erf(mul(x,0.70710678)),1)");
  for (const std::string cube : {"pow(x,3)", "mul(x,mul(x,x))"}) {
    add_gated(patterns, "gelu_tanh", "0.5",
              "add(tanh(mul(add(x,mul(" + cube + ",0.044715)),0.79788456)),1)");
  }
  add_norm(patterns, "layer_norm", "sub(x,mean(x))");
  add_norm(patterns, "rms_norm", "x");
  patterns.emplace_back("mul(a,b)", parameter("weight"));
  patterns.emplace_back("add(a,b)", parameter("bias"));
  return patterns;
}

}  // namespace

Value recognized(const Value& value) {
  static const Patterns kPatterns = all_patterns();
  if (!is_floating(value.dtype) || value.elements) return value;
  for (const auto& [pattern, rewrite] : kPatterns) {
    const std::optional<Match> found = match(pattern, value);
    const std::optional<Value> result = found ? rewrite(*found, value) : std::nullopt;
    // A constant of a higher rank or another dtype changes the result's.
    if (result && result->rank() == value.rank() && result->dtype == value.dtype) {
      return recognized(*result);
    }
  }
  return value;
}

}  // namespace tilewright::onnx
