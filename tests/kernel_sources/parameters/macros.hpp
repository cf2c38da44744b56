// As much of the C preprocessor as it takes to evaluate a kernel's conditions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace tilewright::test {

/// Views into a text that outlives them.
using Tokens = std::vector<std::string_view>;

/// Leaves out comments, and the backslashes that join lines.
Tokens tokenize(std::string_view text);
bool is_identifier(std::string_view token);
bool is_upper_case_name(std::string_view token);

struct Macro {
  /// From the tokens after `#define`.
  static Macro parse(std::span<const std::string_view> tokens);

  std::string_view name;
  std::optional<Tokens> parameters;
  Tokens body;
};

using Macros = std::unordered_map<std::string_view, const Macro*>;

/// Replaces macros, and `defined(NAME)` by 0 or 1.
Tokens expand(const Tokens& tokens, const Macros& macros);

struct Value {
  int64_t number = 0;
  std::string error;  ///< why there is no number
};

/// An integer expression with no macros left in it. Unlike in an `#if`, an unknown name is an
/// error, unless `&&`, `||` or `?:` skips it. `argument_i32` and `argument_i64` read `arguments`.
Value evaluate(const Tokens& tokens, std::span<const std::byte> arguments = {});

}  // namespace tilewright::test
