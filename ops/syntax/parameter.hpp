// An operator's parameters: how each is declared, read and written.
#pragma once

#include <string>
#include <variant>

#include "ops/syntax/literals.hpp"

namespace tilewright::ops {

/// A string is a keyword, such as `none`, or the value of a Type from `name` on.
using Value = std::variant<std::string, bool, int64_t, double, List, DType>;

enum class Type {
  flag,
  integer,
  real,
  dtype,     ///< a floating one, unless the parameter `takes_any_dtype`
  per_axis,  ///< a List of one number for all axes, or of one for each
  list,
  keyword,  ///< nothing but its keywords
  name,
  expression,  ///< in its canonical spelling
  reals,       ///< one for all axes or one for each, with commas between them
};

struct Parameter {
  std::string_view name;
  Type type;
  /// As a line spells it; empty if the parameter is required.
  std::string_view fallback;
  /// The bounds of each whole number.
  int64_t minimum = std::numeric_limits<int32_t>::min();
  int64_t maximum = std::numeric_limits<int32_t>::max();
  /// How many numbers a list has; 0 if the tensors decide.
  int length = 0;
  /// Taken beside the type's values, as is a fallback of `none`.
  std::vector<std::string_view> keywords;
  bool has_none_entries = false;
  bool takes_any_dtype = false;

  /// Throws InvalidArgument.
  Value parse(std::string_view text) const;
  std::string python_type() const;
};

inline Parameter flag(std::string_view name, bool fallback = false) {
  return {name, Type::flag, fallback ? "true" : "false"};
}

inline Parameter per_axis(std::string_view name, int axes, std::string_view fallback,
                          int64_t minimum) {
  return {name, Type::per_axis, fallback, minimum, std::numeric_limits<int32_t>::max(), axes};
}

std::string text_of(const Value& value);

}  // namespace tilewright::ops
