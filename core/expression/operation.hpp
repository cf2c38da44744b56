// What an expression can call. A row gives an operation its name, its kernel text and its value on
// the host. docs/expressions.md lists them for users.
#pragma once

#include <tilewright/dtype.hpp>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace tilewright::core {

/// One operation for one type of number. Its arguments are `a`, `b` and `c`.
template <class Number>
struct Formula {
  /// An expression in the kernel language, or statements that end in a `return`. It may use
  /// common/elements.kernel, a Helper, and `op_NAME` for the f32 formula of another row.
  std::string_view text;
  Number (*value)(Number a, Number b, Number c) = nullptr;
};

struct Operation {
  /// How types are chosen. To promote is to take the last of bool, i32, i64 and f32 that occurs.
  enum class Typing {
    promoted,   ///< the arguments are promoted, to f32 if there is no integer formula
    predicate,  ///< the same, and the result is a bool
    selection,  ///< the first argument is a bool, and the others are promoted
    cast,       ///< the argument is converted to `cast_type`
  };

  std::string_view name;
  int arity = 1;
  Formula<double> real;      ///< f32 in a kernel
  Formula<int64_t> integer;  ///< i64 in a kernel too; the result wraps to the promoted type
  Typing typing = Typing::promoted;
  DType cast_type = DType::f32;
  /// What the last argument is if a call leaves it out.
  std::optional<float> default_argument;
};

/// A function that several formulas share.
struct Helper {
  std::string_view name;
  std::string_view text;
};

/// Arithmetic, comparisons, logic and casts.
std::span<const Operation> basic_operations();
/// Powers, logarithms and the like.
std::span<const Operation> function_operations();
std::span<const Operation> activation_operations();
std::span<const Helper> kernel_helpers();

/// The rows of all three tables.
const std::vector<const Operation*>& all_operations();
/// Null if there is none of that name.
const Operation* find_operation(std::string_view name);

}  // namespace tilewright::core
