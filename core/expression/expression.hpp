// An elementwise computation over named operands. docs/expressions.md has its syntax.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/expression/operation.hpp"

namespace tilewright::core {

/// A list of steps, each of which reads earlier ones, with one or more results. It is a value, and
/// is always in one form: no step is unused or there twice, and the steps are in the order in which
/// a depth-first walk from the results leaves them. Whatever builds one throws InvalidArgument.
class Expression {
 public:
  /// Operands, constants and calls together.
  static constexpr int kMaxSteps = 512;
  /// Of calls within calls in a text. `text` names a value rather than go deeper.
  static constexpr int kMaxNesting = 64;

  using Constant = std::variant<bool, int64_t, float>;

  struct Step {
    std::string spelling;                  ///< of the operand, the constant or the operation
    const Operation* operation = nullptr;  ///< only of a call
    std::vector<int> arguments;
    std::optional<Constant> constant;

    bool is_operand() const { return operation == nullptr && !constant; }
  };

  /// `name` is a lower-case letter, then letters, digits and underscores.
  static Expression operand(std::string_view name);
  static Expression constant(Constant value);
  /// Each argument has one result.
  static Expression call(std::string_view operation, std::vector<Expression> arguments);
  /// The results of all `parts` in order, with what they have in common computed once.
  static Expression join(const std::vector<Expression>& parts);
  static Expression parse(std::string_view text);

  /// The canonical spelling, which has no space, `=` or `#`.
  std::string text() const;
  const std::vector<Step>& steps() const { return steps_; }
  /// The steps whose values are the results.
  const std::vector<int>& results() const { return results_; }
  int result_count() const { return static_cast<int>(results_.size()); }
  /// In alphabetical order.
  std::vector<std::string> operands() const;
  bool reads(std::string_view operand) const;

  Expression result(int index) const;
  /// With expressions of one result in place of operands, all at once.
  Expression substitute(const std::map<std::string, Expression>& values) const;
  /// With `value` wherever `part` occurs. Both have one result.
  Expression replace(const Expression& part, const Expression& value) const;

  friend bool operator==(const Expression& a, const Expression& b) { return a.text() == b.text(); }

 private:
  class Builder;
  Expression() = default;

  std::vector<Step> steps_;
  std::vector<int> results_;
};

/// The constant that `text` spells, if it spells one.
std::optional<Expression::Constant> parse_constant(std::string_view text);
std::string spell_constant(Expression::Constant value);

}  // namespace tilewright::core
