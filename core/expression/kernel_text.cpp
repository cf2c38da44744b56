// An expression in the kernel language. Each operation that it uses becomes a function, and each
// step a variable named by its number, so no name from an expression's text gets into a kernel.
#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <set>

#include "core/expression/typed_expression.hpp"

namespace tilewright::core {
namespace {

using Typing = Operation::Typing;

/// The type in which a formula takes values of `type`.
DType formula_type(DType type) { return type == DType::f32 ? DType::f32 : DType::i64; }

std::string function_name(const Operation& operation, DType type) {
  return fmt::format("{}_{}", type == DType::f32 ? "op" : "integer", operation.name);
}

std::string literal(Expression::Constant constant) {
  if (const bool* truth = std::get_if<bool>(&constant)) return fmt::format("{}", *truth);
  if (const float* real = std::get_if<float>(&constant)) {
    if (std::isnormal(*real)) return fmt::format("{:.9e}f", *real);
    return fmt::format("bits_f32({:#x}u)", std::bit_cast<uint32_t>(*real));
  }
  // In halves, since the languages spell 64-bit literals differently.
  const auto bits = static_cast<uint64_t>(std::get<int64_t>(constant));
  return fmt::format("i64(u64({:#x}u) << 32 | u64({:#x}u))", bits >> 32, bits & 0xffffffffU);
}

std::string converted(const std::string& text, DType from, DType to) {
  if (from == to) return text;
  if (to != DType::boolean) return fmt::format("{}({})", name_of(to), text);
  if (from == DType::f32) return fmt::format("(f32_bits({}) << 1 != 0u)", text);
  return fmt::format("({} != {}(0))", text, name_of(from));
}

/// Writes each function once, after those that it calls.
class FunctionWriter {
 public:
  void add(const Operation& operation, DType type) {
    const std::string_view body = type == DType::f32 ? operation.real.text : operation.integer.text;
    std::string parameters;
    for (int i = 0; i < operation.arity; ++i) {
      const bool is_condition = i == 0 && operation.typing == Typing::selection;
      parameters += fmt::format("{}{} {}", i > 0 ? ", " : "",
                                name_of(is_condition ? DType::boolean : type), "abc"[i]);
    }
    const std::string name = function_name(operation, type);
    const DType result = operation.typing == Typing::predicate ? DType::boolean : type;
    add(name,
        fmt::format("FN {} {}({}) {{\n  {}\n}}", name_of(result), name, parameters,
                    body.ends_with(';') ? std::string(body) : fmt::format("return {};", body)));
  }

  const std::string& text() const { return text_; }

 private:
  void add(std::string_view name, std::string_view definition) {
    if (!written_.emplace(name).second) return;
    const auto calls = [&](std::string_view callee) {
      return definition.find(fmt::format("{}(", callee)) != std::string_view::npos;
    };
    for (const Helper& helper : kernel_helpers()) {
      if (calls(helper.name)) add(helper.name, helper.text);
    }
    for (const Operation* operation : all_operations()) {
      if (calls(function_name(*operation, DType::f32))) add(*operation, DType::f32);
    }
    text_.append(definition).push_back('\n');
  }

  std::set<std::string> written_;
  std::string text_;
};

}  // namespace

std::string TypedExpression::functions() const {
  FunctionWriter writer;
  for (size_t i = 0; i < types_.size(); ++i) {
    const Operation* operation = expression_.steps()[i].operation;
    if (operation != nullptr) writer.add(*operation, formula_type(types_[i].arguments));
  }
  return writer.text();
}

std::string TypedExpression::statements(std::span<const std::string> operands,
                                        std::span<const std::string> results,
                                        std::span<const DType> result_types) const {
  const auto value_as = [&](int step, DType type) {
    return converted(fmt::format("v{}", step), types_[step].result, type);
  };
  // Integers of all widths share one formula in i64, which compilers narrow again.
  const auto call_of = [&](size_t i) {
    const Expression::Step& step = expression_.steps()[i];
    const DType type = formula_type(types_[i].arguments);
    std::string arguments;
    for (size_t k = 0; k < step.arguments.size(); ++k) {
      const DType promoted = argument_type(i, k);
      const bool is_condition = k == 0 && step.operation->typing == Typing::selection;
      arguments += k > 0 ? ", " : "";
      arguments += converted(value_as(step.arguments[k], promoted), promoted,
                             is_condition ? DType::boolean : type);
    }
    return converted(fmt::format("{}({})", function_name(*step.operation, type), arguments),
                     step.operation->typing == Typing::predicate ? DType::boolean : type,
                     types_[i].result);
  };

  std::string text;
  for (size_t i = 0; i < types_.size(); ++i) {
    const Expression::Step& step = expression_.steps()[i];
    const std::string value = step.is_operand() ? operands[types_[i].operand]
                              : step.constant   ? literal(*step.constant)
                                                : call_of(i);
    text += fmt::format("{} v{} = {};\n", name_of(types_[i].result), i, value);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    text +=
        fmt::format("{} = {};\n", results[i], value_as(expression_.results()[i], result_types[i]));
  }
  return text;
}

}  // namespace tilewright::core
