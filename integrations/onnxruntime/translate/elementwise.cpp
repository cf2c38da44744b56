#include <algorithm>
#include <cmath>
#include <utility>

#include "integrations/onnxruntime/translate/operations.hpp"

namespace tilewright::onnx {
namespace {

// How an expression spells the value, if it can hold it.
std::optional<std::string> spelling_of(const Value& value) {
  const std::optional<double> number = value.number();
  if (!number) return std::nullopt;
  if (value.dtype == DType::boolean) return Text(*number != 0);
  if (!is_floating(value.dtype)) return Text(value.elements->front().numerator);
  const double size = std::abs(*number);
  if (size != 0 && std::isfinite(size) && (size < 1e-37 || size > 1e38)) return std::nullopt;
  return Text(*number);
}

Value add_line(std::string expression, std::string function, const std::vector<Value>& arguments,
               DType dtype) {
  Builder& builder = *arguments[0].builder;
  Shape shape;
  for (const Value& argument : arguments) shape = broadcast(shape, argument.shape);
  // One operand has to be a tensor, and give the result its rank.
  const auto weight = [](const Value& each) { return std::pair(each.rank(), !each.number()); };
  const Value& anchor = *std::ranges::max_element(arguments, {}, weight);

  Line line{.op = "elementwise", .function = std::move(function)};
  std::vector<Dims> units;
  for (const Value& argument : arguments) {
    const std::string place = '$' + std::to_string(line.operands.size());
    const std::string name(1, static_cast<char>('a' + line.operands.size()));
    const auto spelling = &argument == &anchor ? std::nullopt : spelling_of(argument);
    for (size_t at = expression.find(place); at != std::string::npos; at = expression.find(place)) {
      expression.replace(at, place.size(), spelling.value_or(name));
    }
    line.operands.push_back({spelling ? "" : name, argument});
    units.push_back(Dims::filled(argument.rank(), 1));
  }
  line.parameters.emplace("expression", std::move(expression));
  // `dtype=` rounds where fusion need not, so it is only for a result that would have another.
  if (problem_of(line, units).outputs()[0].spec.dtype != builder.stored(dtype)) {
    line.parameters.emplace("dtype", builder.stored(dtype));
  }
  return builder.add(std::move(line), shape, {dtype})[0];
}

Value evaluated(const Value& result, const std::vector<Value>& arguments) {
  std::vector<Scalars> columns;
  for (const Value& argument : arguments) {
    std::optional<Scalars> column = broadcast_elements(argument, result.shape);
    if (!column) return result;
    columns.push_back(std::move(*column));
  }
  Scalars elements;
  for (size_t i = 0; i < columns[0].size(); ++i) {
    Scalars row;
    for (const Scalars& column : columns) row.push_back(column[i]);
    const std::optional<Scalar> element = evaluate(result.line->function, row, result.dtype);
    if (!element) return result;
    elements.push_back(*element);
  }
  return result.builder->with_elements(result, elements);
}

}  // namespace

Value elementwise(std::string expression, const std::vector<Value>& arguments,
                  std::optional<DType> dtype) {
  return add_line(std::move(expression), "", arguments, dtype.value_or(arguments[0].dtype));
}

Value compute(const std::string& function, const std::vector<Value>& arguments,
              std::optional<DType> dtype) {
  std::string expression = function;
  for (size_t i = 0; i < arguments.size(); ++i) {
    expression += (i == 0 ? "($" : ",$") + std::to_string(i);
  }
  return evaluated(
      add_line(expression + ')', function, arguments, dtype.value_or(arguments[0].dtype)),
      arguments);
}

Value cast(const Value& input, DType dtype) {
  if (input.dtype == dtype) return input;
  return evaluated(add_line("$0", "cast", {input}, dtype), {input});
}

Value number_for(const Value& other, double number) {
  return other.builder->scalar(number, is_floating(other.dtype) ? DType::f32 : other.dtype);
}

}  // namespace tilewright::onnx
