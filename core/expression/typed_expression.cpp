#include "core/expression/typed_expression.hpp"

#include <tilewright/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <limits>
#include <utility>

namespace tilewright::core {
namespace {

using Number = TypedExpression::Number;
using Typing = Operation::Typing;

DType promote(DType a, DType b) {
  constexpr std::array kOrder = {DType::boolean, DType::i32, DType::i64, DType::f32};
  return std::ranges::find(kOrder, a) < std::ranges::find(kOrder, b) ? b : a;
}

DType type_of(Expression::Constant constant) {
  if (std::holds_alternative<bool>(constant)) return DType::boolean;
  return std::holds_alternative<float>(constant) ? DType::f32 : DType::i64;
}

Number number_of(Expression::Constant constant) {
  if (const bool* truth = std::get_if<bool>(&constant)) return int64_t{*truth};
  if (const float* real = std::get_if<float>(&constant)) return double{*real};
  return std::get<int64_t>(constant);
}

/// A whole constant that an i32 holds does not widen an i32, as Python's numbers do not.
bool is_small_integer(const Expression::Step& step) {
  const int64_t* integer = step.constant ? std::get_if<int64_t>(&*step.constant) : nullptr;
  return integer != nullptr && std::in_range<int32_t>(*integer);
}

/// A float that the integer type does not hold has no specified result in a kernel.
Number convert(Number number, DType type) {
  if (const double* real = std::get_if<double>(&number)) {
    if (type == DType::f32) return number;
    if (type == DType::boolean) return int64_t{*real != 0};
    number = std::abs(*real) < 0x1p63 ? static_cast<int64_t>(*real) : 0;
  }
  const int64_t integer = std::get<int64_t>(number);
  if (type == DType::f32) return double{static_cast<float>(integer)};
  if (type == DType::boolean) return int64_t{integer != 0};
  return type == DType::i32 ? int64_t{static_cast<int32_t>(integer)} : integer;
}

bool is_out_of_range(Number number, DType type) {
  const double* real = std::get_if<double>(&number);
  return real != nullptr && !(std::abs(*real) < (type == DType::i32 ? 0x1p31 : 0x1p63));
}

/// What a kernel might get for `exact`. Operations that integers have too are exact if they can be,
/// but for a zero's sign; `pow` is the exception.
double as_in_f32(double exact, const Operation& operation, bool goes_up) {
  constexpr double kError = 0x1p-20;
  if (std::abs(exact) < FLT_MIN) return goes_up ? 0.0 : -0.0;
  if (std::abs(exact) > FLT_MAX) return exact * std::numeric_limits<double>::infinity();
  const bool is_exact = operation.integer.value != nullptr && operation.name != "pow" &&
                        exact == static_cast<float>(exact);
  return is_exact ? exact : exact * (goes_up ? 1 + kError : 1 - kError);
}

template <class Value>
Number value_of(const Formula<Value>& formula, const std::array<Number, 3>& arguments) {
  const auto argument = [&](int i) {
    return std::visit([](auto number) { return static_cast<Value>(number); }, arguments[i]);
  };
  return formula.value(argument(0), argument(1), argument(2));
}

}  // namespace

TypedExpression::TypedExpression(Expression expression, std::span<const DType> operand_dtypes)
    : expression_(std::move(expression)) {
  const std::vector<std::string> names = expression_.operands();
  for (const Expression::Step& step : expression_.steps()) {
    if (step.is_operand()) {
      const auto place = static_cast<int>(std::ranges::find(names, step.spelling) - names.begin());
      const DType dtype = operand_dtypes[place];
      types_.push_back({.result = is_floating(dtype) ? DType::f32 : dtype, .operand = place});
    } else {
      types_.push_back(step.constant ? StepTypes{.result = type_of(*step.constant)}
                                     : types_of_call(step));
    }
  }
}

TypedExpression::StepTypes TypedExpression::types_of_call(const Expression::Step& step) const {
  const Operation& operation = *step.operation;
  if (operation.typing == Typing::cast) return {operation.cast_type, operation.cast_type};
  DType type = operation.integer.value == nullptr ? DType::f32 : DType::boolean;
  bool has_small_integer = false;
  for (size_t i = operation.typing == Typing::selection ? 1 : 0; i < step.arguments.size(); ++i) {
    if (is_small_integer(expression_.steps()[step.arguments[i]])) {
      has_small_integer = true;
    } else {
      type = promote(type, types_[step.arguments[i]].result);
    }
  }
  if (has_small_integer && type == DType::boolean) type = DType::i64;
  if (type == DType::f32 && operation.real.value == nullptr) {
    throw InvalidArgument(
        fmt::format("{} takes integers or bools, not floating values", operation.name));
  }
  return {type, operation.typing == Typing::predicate ? DType::boolean : type};
}

DType TypedExpression::argument_type(size_t step, size_t argument) const {
  const bool is_condition =
      argument == 0 && expression_.steps()[step].operation->typing == Typing::selection;
  return is_condition ? DType::boolean : types_[step].arguments;
}

std::vector<Number> TypedExpression::evaluate(std::span<const Number> operands) const {
  return evaluate(operands, 0);
}

// Monte Carlo arithmetic. A smaller error than kLargestChange is left to a check's own tolerance.
bool TypedExpression::is_stable(std::span<const Number> operands) const {
  constexpr int kTrials = 4;
  constexpr double kLargestChange = 1e-3;
  const auto agree = [](Number exact, Number other) {
    const double* real = std::get_if<double>(&exact);
    if (exact == other || real == nullptr) return exact == other;
    if (!std::isfinite(*real)) return std::isnan(*real) && std::isnan(to_double(other));
    return std::abs(to_double(other) - *real) <= kLargestChange * std::abs(*real) + FLT_MIN;
  };
  const std::vector<Number> exact = evaluate(operands, 0);
  for (int trial = 1; trial <= kTrials; ++trial) {
    if (!std::ranges::equal(exact, evaluate(operands, trial), agree)) return false;
  }
  return true;
}

std::vector<Number> TypedExpression::evaluate(std::span<const Number> operands, int trial) const {
  std::vector<Number> values;
  values.reserve(types_.size());
  for (size_t i = 0; i < types_.size(); ++i) {
    const Expression::Step& step = expression_.steps()[i];
    Number value;
    if (step.is_operand()) {
      value = operands[types_[i].operand];
    } else if (step.constant) {
      value = number_of(*step.constant);
    } else {
      std::array<Number, 3> arguments = {int64_t{0}, int64_t{0}, int64_t{0}};
      for (size_t k = 0; k < step.arguments.size(); ++k) {
        arguments[k] = convert(values[step.arguments[k]], argument_type(i, k));
      }
      value = types_[i].arguments == DType::f32 ? value_of(step.operation->real, arguments)
                                                : value_of(step.operation->integer, arguments);
      if (trial > 0 && types_[i].result == DType::f32) {
        // Trials come in pairs of opposite signs: all alike, and then mixed.
        const bool goes_up =
            (trial + (trial > 2 ? std::popcount(i * 0x9e3779b97f4a7c15U) : 0)) % 2 == 0;
        value = as_in_f32(to_double(value), *step.operation, goes_up);
      }
      if (trial > 0 && step.operation->typing == Typing::cast &&
          is_out_of_range(values[step.arguments[0]], types_[i].result)) {
        return {};
      }
    }
    values.push_back(convert(value, types_[i].result));
  }
  std::vector<Number> results;
  for (const int result : expression_.results()) results.push_back(values[result]);
  return results;
}

double to_double(Number number) {
  return std::visit([](auto value) { return static_cast<double>(value); }, number);
}

}  // namespace tilewright::core
