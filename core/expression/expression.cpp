#include "core/expression/expression.hpp"

#include <tilewright/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace tilewright::core {
namespace {

constexpr size_t kMaxNameLength = 64;

void require_one_result(const Expression& expression) {
  if (expression.result_count() == 1) return;
  throw InvalidArgument(fmt::format("an expression of {} results cannot stand for one value",
                                    expression.result_count()));
}

bool is_operand_name(std::string_view name) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz0123456789_";
  return !name.empty() && name.size() <= kMaxNameLength && name[0] >= 'a' && name[0] <= 'z' &&
         name.find_first_not_of(kLetters) == std::string_view::npos && !parse_constant(name);
}

}  // namespace

/// Gathers steps by hash-consing: a step that is there already is not added again.
class Expression::Builder {
 public:
  /// For some of an expression's steps, what to copy in their place.
  using Replacements = std::map<int, const Expression*>;

  int add(Step step) {
    std::vector<Step>& steps = built_.steps_;
    const auto [entry, is_new] =
        numbers_.emplace(std::pair(step.spelling, step.arguments), std::ssize(steps));
    if (is_new) steps.push_back(std::move(step));
    return entry->second;
  }

  /// Adds what the steps `wanted` of `source` need, and returns their new numbers.
  std::vector<int> copy(const Expression& source, std::vector<int> wanted,
                        const Replacements& replacements = {}) {
    std::map<int, int> copies;
    const auto visit = [&](const auto& self, int number) -> int {
      if (const auto known = copies.find(number); known != copies.end()) return known->second;
      if (const auto other = replacements.find(number); other != replacements.end()) {
        return copies[number] = copy_value(*other->second);
      }
      Step step = source.steps_[number];
      for (int& argument : step.arguments) argument = self(self, argument);
      return copies[number] = add(std::move(step));
    };
    for (int& number : wanted) number = visit(visit, number);
    return wanted;
  }

  int copy_value(const Expression& source) {
    require_one_result(source);
    return copy(source, source.results_).front();
  }

  Expression finish(std::vector<int> results) {
    if (std::max(built_.steps_.size(), results.size()) > kMaxSteps) {
      throw InvalidArgument(fmt::format(
          "an expression may have at most {} operands, constants and calls; split it", kMaxSteps));
    }
    built_.results_ = std::move(results);
    return std::move(built_);
  }

 private:
  Expression built_;
  std::map<std::pair<std::string, std::vector<int>>, int> numbers_;
};

Expression Expression::operand(std::string_view name) {
  if (!is_operand_name(name)) {
    throw InvalidArgument(
        fmt::format("{:?} cannot name an operand: write a lower-case letter, then at most {} "
                    "letters, digits or '_'",
                    name.substr(0, 80), kMaxNameLength - 1));
  }
  Builder builder;
  return builder.finish({builder.add({.spelling = std::string(name)})});
}

Expression Expression::constant(Constant value) {
  Builder builder;
  return builder.finish({builder.add({.spelling = spell_constant(value), .constant = value})});
}

Expression Expression::call(std::string_view operation, std::vector<Expression> arguments) {
  const Operation* row = find_operation(operation);
  if (row == nullptr) {
    std::string names;
    for (const Operation* known : all_operations()) names += fmt::format(" {}", known->name);
    throw InvalidArgument(
        fmt::format("unknown operation {:?}; there are:{}", operation.substr(0, 80), names));
  }
  if (row->default_argument && std::ssize(arguments) == row->arity - 1) {
    arguments.push_back(constant(*row->default_argument));
  }
  if (std::ssize(arguments) != row->arity) {
    throw InvalidArgument(
        fmt::format("{} takes {} argument(s), not {}", row->name, row->arity, arguments.size()));
  }
  Builder builder;
  Step step{.spelling = std::string(row->name), .operation = row};
  for (const Expression& argument : arguments) {
    step.arguments.push_back(builder.copy_value(argument));
  }
  return builder.finish({builder.add(std::move(step))});
}

Expression Expression::join(const std::vector<Expression>& parts) {
  if (parts.empty()) throw InvalidArgument("an expression needs a result");
  Builder builder;
  std::vector<int> results;
  for (const Expression& part : parts) {
    for (const int result : builder.copy(part, part.results_)) results.push_back(result);
  }
  return builder.finish(std::move(results));
}

std::vector<std::string> Expression::operands() const {
  std::vector<std::string> names;
  for (const Step& step : steps_) {
    if (step.is_operand()) names.push_back(step.spelling);
  }
  std::ranges::sort(names);
  return names;
}

bool Expression::reads(std::string_view operand) const {
  return std::ranges::any_of(
      steps_, [&](const Step& step) { return step.is_operand() && step.spelling == operand; });
}

Expression Expression::result(int index) const {
  Builder builder;
  return builder.finish(builder.copy(*this, {results_.at(index)}));
}

Expression Expression::substitute(const std::map<std::string, Expression>& values) const {
  Builder::Replacements replacements;
  for (int i = 0; i < std::ssize(steps_); ++i) {
    const auto value = values.find(steps_[i].spelling);
    if (steps_[i].is_operand() && value != values.end()) replacements[i] = &value->second;
  }
  Builder builder;
  return builder.finish(builder.copy(*this, results_, replacements));
}

Expression Expression::replace(const Expression& part, const Expression& value) const {
  // A copy keeps its steps' numbers, so `part` gets the one that it has here, or a new one.
  Builder both;
  both.copy(*this, results_);
  Builder builder;
  return builder.finish(builder.copy(*this, results_, {{both.copy_value(part), &value}}));
}

}  // namespace tilewright::core
