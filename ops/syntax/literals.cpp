#include "ops/syntax/literals.hpp"

#include <bit>
#include <charconv>
#include <cmath>
#include <optional>

#include "core/tensor/element.hpp"
#include "ops/syntax/items.hpp"
#include "ops/syntax/refusal.hpp"

namespace tilewright::ops {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

constexpr std::pair<std::string_view, DType> kDTypeAliases[] = {
    {"half", DType::f16},        {"fp16", DType::f16},      {"fp32", DType::f32},
    {"torch.float", DType::f32}, {"torch.int", DType::i32}, {"torch.long", DType::i64}};

template <class Number>
Number parse_number(std::string_view text, std::string_view expected) {
  if (text.empty()) refuse("{} is missing", expected);
  const bool plus = text.starts_with('+') && !text.starts_with("+-");
  const char* const end = text.data() + text.size();
  Number value{};
  const auto [stop, error] = std::from_chars(text.data() + (plus ? 1 : 0), end, value);
  if (error == std::errc::result_out_of_range) refuse("{} is out of range", quote(text));
  if (error == std::errc{} && stop == end) return value;
  const bool has_gap = text.find_first_of(" \t") != kNowhere;
  refuse("{} is not {}{}", quote(text), expected,
         has_gap ? "; lists need commas, and each item the form name=value" : "");
}

std::string_view without_brackets(std::string_view text) {
  if (!text.starts_with('[') && !text.starts_with('(')) return text;
  const char closing = text.front() == '[' ? ']' : ')';
  const size_t end = text.find(closing);
  if (end == kNowhere) refuse("{} lacks its closing '{}'", quote(text), closing);
  if (end + 1 < text.size()) {
    refuse("{} after the list is not of the form name=value", quote(trim(text.substr(end + 1))));
  }
  return trim(text.substr(1, end - 1));
}

Dims parse_dims(std::string_view text) {
  const List values = parse_list(text);
  if (values.size() > kMaxRank) refuse("{} axes are more than {}", values.size(), kMaxRank);
  return Dims(values);
}

/// Splits "strides[1,2]" before its bracket.
std::pair<std::string_view, std::string_view> word_and_list(std::string_view text) {
  const size_t bracket = std::min(text.find_first_of("[("), text.size());
  return {trim(text.substr(0, bracket)), text.substr(bracket)};
}

int parse_alignment(std::string_view text, DType dtype) {
  const int64_t bytes = parse_integer(without_brackets(text));
  if (bytes < size_of(dtype) || !std::has_single_bit(static_cast<uint64_t>(bytes))) {
    refuse("align[{}] must be a power of two, and at least the {} bytes of an element", bytes,
           size_of(dtype));
  }
  return static_cast<int>(std::min<int64_t>(bytes, kFullAlignment));
}

Dims parse_layout(std::string_view text, const TensorSpec& spec) {
  const auto [word, list] = word_and_list(text);
  if (word == "strides" && !list.empty()) {
    const Dims strides = parse_dims(list);
    if (strides.size() == spec.rank()) return strides;
    refuse("there are {} strides for {} axes", strides.size(), spec.rank());
  }
  if (text == "contiguous") return spec.strides;
  if (text == "channels_last" || (text == "channels_last_3d" && spec.rank() == 5)) {
    if (spec.rank() < 3) refuse("channels_last needs 3 axes or more, not {}", spec.rank());
    return TensorSpec::channels_last(spec.dtype, spec.shape).strides;
  }
  constexpr std::string_view kKnown[] = {"channels_last", "strides[...]", "align[...]"};
  refuse("unknown layout {}; {}", quote(text), suggestion(text, kKnown));
}

}  // namespace

bool parse_flag(std::string_view text) {
  if (text == "true" || text == "1") return true;
  if (text == "false" || text == "0") return false;
  refuse("{} is not true or false", quote(text));
}

int64_t parse_integer(std::string_view text) {
  const auto value = parse_number<int64_t>(text, "a whole number");
  if (value == kNoneEntry) refuse("{} is out of range", quote(text));
  return value;
}

double parse_real(std::string_view text) {
  const auto value = parse_number<double>(text, "a number");
  if (std::isnan(value)) refuse("{} is not a number", quote(text));
  return value == 0 ? 0.0 : value;
}

DType parse_dtype(std::string_view text) {
  std::string_view name = text;
  for (const std::string_view module : {"torch.", "numpy.", "np."}) {
    if (text.starts_with(module)) name.remove_prefix(module.size());
  }
  for (const DTypeInfo& each : kDTypes) {
    if (each.name == name || each.python_name == name) return each.dtype;
  }
  for (const auto& [spelling, dtype] : kDTypeAliases) {
    if (spelling == name || spelling == text) return dtype;
  }
  refuse("unknown dtype {}; use {}", quote(text), core::dtype_names());
}

List parse_list(std::string_view text, bool allow_none) {
  text = without_brackets(text);
  if (text.empty()) return {};
  const bool has_commas = text.find(',') != kNowhere;
  const bool has_crosses = !has_commas && text.find_first_not_of("0123456789x \t") == kNowhere;
  std::vector<std::string_view> entries = split(text, has_crosses ? 'x' : ',');
  if (has_commas && entries.back().empty()) entries.pop_back();

  List values;
  for (const std::string_view entry : entries) {
    values.push_back(allow_none && entry == "none" ? kNoneEntry : parse_integer(entry));
    if (entry.size() > 1 && entry.front() == '0') {
      refuse("{} in {} is ambiguous: write numbers without leading zeros or thousands separators",
             quote(entry), quote(text));
    }
  }
  return values;
}

TensorSpec parse_tensor(std::string_view text) {
  const std::vector<std::string_view> pieces = split(text, ':');
  const auto [dtype_name, extents] = word_and_list(pieces.front());
  if (dtype_name.empty() || extents.empty()) {
    refuse("{} is not a tensor, which is written as f16[2,64,56,56]", quote(text));
  }
  const DType dtype = parse_dtype(dtype_name);
  const Dims shape = parse_dims(extents);
  for (const int64_t extent : shape) {
    if (extent < 0) refuse("the extent {} is negative", extent);
  }
  TensorSpec spec = TensorSpec::contiguous(dtype, shape);
  std::optional<Dims> strides;
  std::optional<int> alignment;
  for (const std::string_view piece : std::span(pieces).subspan(1)) {
    const auto [word, list] = word_and_list(piece);
    if (word == "align") {
      if (alignment) refuse("{} has two alignments", quote(text));
      alignment = parse_alignment(list, dtype);
    } else {
      if (strides) refuse("{} has two layouts", quote(text));
      strides = parse_layout(piece, spec);
    }
  }
  spec.strides = strides.value_or(spec.strides);
  spec.alignment = alignment.value_or(kFullAlignment);
  spec.validate();
  return spec;
}

}  // namespace tilewright::ops
