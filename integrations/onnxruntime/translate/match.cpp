#include "integrations/onnxruntime/translate/match.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace tilewright::onnx {
namespace {

/// Models spell constants such as the root of 2 with five digits or more.
constexpr double kFiveDigits = 2e-5;

std::vector<std::string_view> arguments_of(std::string_view call) {
  std::vector<std::string_view> arguments;
  int depth = 0;
  for (size_t at = call.find('(') + 1, start = at; at < call.size(); ++at) {
    depth += (call[at] == '(') - (call[at] == ')');
    if (depth < 0 || (depth == 0 && call[at] == ',')) {
      arguments.push_back(call.substr(start, at - start));
      start = at + 1;
    }
  }
  return arguments;
}

bool matches_leaf(std::string_view leaf, const Value& value, Match& found) {
  const std::optional<double> number = value.number();
  if (double wanted = 0; std::from_chars(leaf.begin(), leaf.end(), wanted).ec == std::errc()) {
    const double rounding =
        is_floating(value.dtype) ? std::ldexp(0.5, -info_of(value.dtype).mantissa_bits) : 0;
    return number && std::abs(*number / wanted - 1) <= std::max(rounding, kFiveDigits);
  }
  if (leaf.starts_with('k') && !number) return false;
  return found.variables.try_emplace(std::string(leaf), value).first->second.name == value.name;
}

bool matches(std::string_view pattern, const Value& value, Match& found) {
  const std::string_view function = pattern.substr(0, pattern.find('('));
  if (function == pattern) return matches_leaf(pattern, value, found);
  const Line* line = value.line;
  if (line == nullptr || (line->function != function && line->op != function)) return false;
  std::vector<std::string_view> arguments = arguments_of(pattern);
  if (arguments.size() != line->operands.size()) return false;
  for (int orders = function == "add" || function == "mul" ? 2 : 1; orders > 0; --orders) {
    Match tried = found;
    const auto fits = [&](std::string_view argument, const Line::Operand& operand) {
      return matches(argument, operand.value, tried);
    };
    if (std::ranges::equal(arguments, line->operands, fits)) {
      tried.calls.emplace(function, value);
      found = std::move(tried);
      return true;
    }
    std::ranges::reverse(arguments);
  }
  return false;
}

}  // namespace

std::optional<Match> match(std::string_view pattern, const Value& value) {
  Match found;
  return matches(pattern, value, found) ? std::optional(std::move(found)) : std::nullopt;
}

}  // namespace tilewright::onnx
