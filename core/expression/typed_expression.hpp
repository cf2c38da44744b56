// An expression whose operands have dtypes: its value on the host, and its kernel text.
#pragma once

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "core/expression/expression.hpp"

namespace tilewright::core {

/// Every value is a bool, an i32, an i64 or an f32, promoted as PyTorch promotes; f16 and bf16
/// operands count as f32. Lists of operands are in the order of Expression::operands.
class TypedExpression {
 public:
  /// A floating value in float64, or any other exactly.
  using Number = std::variant<double, int64_t>;

  /// Throws InvalidArgument if an operation does not take the types that it gets.
  TypedExpression(Expression expression, std::span<const DType> operand_dtypes);

  DType step_type(int step) const { return types_[step].result; }
  DType result_type(int index) const { return step_type(expression_.results()[index]); }

  /// One number for each result.
  std::vector<Number> evaluate(std::span<const Number> operands) const;
  /// Whether f32 arithmetic gives about those numbers however it rounds. It does not at a jump or
  /// a pole, after an overflow or a deep cancellation, or in a cast that is out of range.
  bool is_stable(std::span<const Number> operands) const;

  /// The kernel functions that `statements` calls, and no others. They need common/elements.kernel.
  std::string functions() const;
  /// Straight-line kernel text that reads each of `operands` once, and assigns each result,
  /// converted to its `result_types`, to its text in `results`.
  std::string statements(std::span<const std::string> operands,
                         std::span<const std::string> results,
                         std::span<const DType> result_types) const;

 private:
  struct StepTypes {
    DType arguments = DType::f32;  ///< what a call's arguments are converted to
    DType result = DType::f32;
    int operand = -1;  ///< an operand's place in the lists
  };

  StepTypes types_of_call(const Expression::Step& step) const;
  /// Trial 0 is exact. The others imitate f32, each with its own pattern of errors.
  std::vector<Number> evaluate(std::span<const Number> operands, int trial) const;
  DType argument_type(size_t step, size_t argument) const;

  Expression expression_;
  std::vector<StepTypes> types_;
};

double to_double(TypedExpression::Number number);

}  // namespace tilewright::core
