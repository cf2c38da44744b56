#include "ops/syntax/parameter.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/expression/expression.hpp"
#include "ops/syntax/items.hpp"
#include "ops/syntax/refusal.hpp"

namespace tilewright::ops {
namespace {

std::vector<std::string_view> keywords_of(const Parameter& parameter) {
  std::vector<std::string_view> keywords = parameter.keywords;
  if (parameter.fallback == "none" && parameter.type != Type::keyword)
    keywords.insert(keywords.begin(), "none");
  return keywords;
}

int64_t within_bounds(const Parameter& parameter, int64_t value) {
  if (value < parameter.minimum) refuse("must be at least {}, not {}", parameter.minimum, value);
  if (value > parameter.maximum) refuse("must be at most {}, not {}", parameter.maximum, value);
  return value;
}

int64_t parse_single(const Parameter& parameter, std::string_view text) {
  const List values = parse_list(text);
  if (values.size() != 1) refuse("takes one whole number, not {}", quote(text));
  return within_bounds(parameter, values.front());
}

Value parse_numbers(const Parameter& parameter, std::string_view text) {
  List values = parse_list(text, parameter.has_none_entries);
  for (const int64_t value : values) {
    if (value != kNoneEntry) within_bounds(parameter, value);
  }
  if (parameter.type == Type::list) return values;
  if (values.empty() && parameter.fallback == "none") return std::string("none");
  const auto count = static_cast<int>(values.size());
  if (count == 0) refuse("needs a value");
  if (count > 1 && parameter.length > 0 && count != parameter.length) {
    refuse("takes one number{}, not the {} in {}",
           parameter.length > 1 ? fmt::format(" or {}", parameter.length) : "", count, quote(text));
  }
  return values;
}

DType parse_floating_dtype(std::string_view text) {
  const DType dtype = parse_dtype(text);
  if (!is_floating(dtype)) refuse("must be f16, bf16 or f32, not {}", name_of(dtype));
  return dtype;
}

std::string parse_name(std::string_view text) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz0123456789_-:";
  if (text.empty() || text.find_first_not_of(kLetters) != std::string_view::npos) {
    refuse("{} is not a name such as cuda, vulkan:1 or builtin", quote(text));
  }
  return std::string(text);
}

std::string respell_reals(std::string_view text) {
  if (text.starts_with('[') ? text.ends_with(']') : text.starts_with('(') && text.ends_with(')')) {
    text = text.substr(1, text.size() - 2);
  }
  std::vector<double> values;
  for (const std::string_view entry : split(text, ',')) values.push_back(parse_real(entry));
  if (std::ranges::count(values, values.front()) == std::ssize(values)) values.resize(1);
  return fmt::format("{}", fmt::join(values, ","));
}

struct ValueText {
  std::string operator()(const std::string& keyword) const { return keyword; }
  std::string operator()(DType dtype) const { return std::string(name_of(dtype)); }
  std::string operator()(const List& values) const {
    std::string text;
    for (const int64_t value : values) {
      if (!text.empty()) text += ',';
      text += value == kNoneEntry ? "none" : std::to_string(value);
    }
    return text.empty() ? "[]" : text;
  }
  std::string operator()(auto number) const { return fmt::format("{}", number); }
};

}  // namespace

Value Parameter::parse(std::string_view text) const {
  const std::vector<std::string_view> known = keywords_of(*this);
  if (std::ranges::find(known, text) != known.end()) return std::string(text);
  const bool is_word = !text.empty() && text.front() >= 'a' && text.front() <= 'z';
  if (type == Type::keyword || (type == Type::per_axis && is_word && !keywords.empty())) {
    refuse("unknown keyword {}; {}", quote(text), suggestion(text, known));
  }
  switch (type) {
    case Type::flag:
      return parse_flag(text);
    case Type::integer:
      return parse_single(*this, text);
    case Type::real:
      return parse_real(text);
    case Type::dtype:
      return takes_any_dtype ? parse_dtype(text) : parse_floating_dtype(text);
    case Type::name:
      return parse_name(text);
    case Type::reals:
      return respell_reals(text);
    case Type::expression:
      return core::Expression::parse(text).text();
    default:
      return parse_numbers(*this, text);
  }
}

std::string Parameter::python_type() const {
  constexpr std::string_view kByType[] = {"bool",
                                          "int",
                                          "float",
                                          "object",
                                          "int | Sequence[int]",
                                          "int | Sequence[int]",
                                          "str",
                                          "str",
                                          "str",
                                          "float | Sequence[float]"};
  if (has_none_entries) return "int | Sequence[int | None] | None";
  std::string result(kByType[static_cast<int>(type)]);
  if (type == Type::dtype) return result;
  const std::vector<std::string_view> known = keywords_of(*this);
  const auto nones = std::ranges::count(known, "none");
  if (std::ssize(known) > nones && result != "str") result += " | str";
  return nones > 0 ? result + " | None" : result;
}

std::string text_of(const Value& value) { return std::visit(ValueText{}, value); }

}  // namespace tilewright::ops
