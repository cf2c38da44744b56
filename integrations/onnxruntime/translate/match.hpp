// Matches the lines that make a value against a pattern such as "mul(x,sigmoid(x))".
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "integrations/onnxruntime/translate/builder.hpp"

namespace tilewright::onnx {

struct Match {
  std::map<std::string, Value> variables;
  /// What each call of the pattern stands for, by its function.
  std::multimap<std::string, Value> calls;
};

/// A call names an operator, a view or an elementwise function; `add` and `mul` match in either
/// order. A number matches what its dtype rounds it to. A variable that starts with `k` matches
/// any number, and another any value.
std::optional<Match> match(std::string_view pattern, const Value& value);

}  // namespace tilewright::onnx
