#include "graph/sizes.hpp"

#include <algorithm>
#include <charconv>

#include "core/base/math.hpp"
#include "ops/syntax/items.hpp"
#include "ops/syntax/refusal.hpp"

namespace tilewright::graph {
namespace {

// sum = product {("+" | "-") product};  product = factor {("*" | "/") factor}
// factor = integer | "%" name "[" integer "]" | "(" sum ")"
//        | ("min" | "max") "(" sum "," sum ")"
class SizeParser {
 public:
  SizeParser(std::string_view text, const ShapeOf& shape_of)
      : text_(text), rest_(text), shape_of_(shape_of) {}

  Dims list() {
    Dims values = {sum()};
    while (take(',')) values.push_back(sum());
    require(rest_.empty(), "is no integer, nor arithmetic on extents such as %x[2]*2");
    return values;
  }

 private:
  int64_t sum() {
    int64_t value = product();
    for (bool adds = false; (adds = take('+')) || take('-');) {
      const int64_t term = product();
      require(adds ? !__builtin_add_overflow(value, term, &value)
                   : !__builtin_sub_overflow(value, term, &value),
              "overflows");
    }
    return value;
  }

  int64_t product() {
    int64_t value = factor();
    for (bool multiplies = false; (multiplies = take('*')) || take('/');) {
      const int64_t other = factor();
      if (multiplies) {
        require(!__builtin_mul_overflow(value, other, &value), "overflows");
      } else {
        require(other > 0, "divides by a number that is not positive");
        value = core::floor_div(value, other);
      }
    }
    return value;
  }

  int64_t factor() {
    if (take('%')) return extent();
    const bool is_min = rest_.starts_with("min("), is_max = rest_.starts_with("max(");
    if (is_min || is_max) rest_.remove_prefix(3);
    if (!take('(')) return integer();
    require(++depth_ <= core::Expression::kMaxNesting, "nests too deeply");
    int64_t value = sum();
    if (is_min || is_max) {
      require(take(','), "lacks the second argument of min or max");
      value = is_min ? std::min(value, sum()) : std::max(value, sum());
    }
    require(take(')'), "lacks a ')'");
    --depth_;
    return value;
  }

  int64_t extent() {
    const std::string_view name = rest_.substr(0, name_length(rest_));
    rest_.remove_prefix(name.size());
    require(take('['), "lacks an axis, as in %x[0]");
    const int64_t axis = integer();
    require(take(']'), "lacks a ']'");
    const Dims shape = shape_of_(name);
    require(axis >= -shape.size() && axis < shape.size(), "names an axis that the value lacks");
    return shape[static_cast<int>(axis < 0 ? axis + shape.size() : axis)];
  }

  int64_t integer() {
    int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    require(error == std::errc(), "is no integer, nor arithmetic on extents such as %x[2]*2");
    rest_.remove_prefix(end - rest_.data());
    return value;
  }

  bool take(char sign) {
    if (!rest_.starts_with(sign)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void require(bool holds, std::string_view fault) const {
    if (!holds) ops::refuse("{} {}", ops::quote(text_), fault);
  }

  std::string_view text_;
  std::string_view rest_;
  const ShapeOf& shape_of_;
  int depth_ = 0;
};

void add_names(std::string_view text, std::vector<std::string>& names) {
  for (size_t at = text.find('%'); at != std::string_view::npos; at = text.find('%')) {
    text.remove_prefix(at + 1);
    names.emplace_back(text.substr(0, name_length(text)));
  }
}

}  // namespace

size_t name_length(std::string_view text) {
  constexpr std::string_view kCharacters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.:/-";
  return std::min(text.find_first_not_of(kCharacters), text.size());
}

std::vector<std::string> values_measured_by(const Node& node) {
  std::vector<std::string> names;
  for (const auto& [name, value] : node.parameters) add_names(value, names);
  if (!node.own) return names;
  for (const Graph::KernelOutput& output : node.own->outputs) {
    for (const Size& size : output.shape) add_names(size.text(), names);
  }
  return names;
}

int64_t evaluate_size(std::string_view text, const ShapeOf& shape_of) {
  const Dims sizes = SizeParser(text, shape_of).list();
  if (sizes.size() != 1) ops::refuse("{} should be one integer", ops::quote(text));
  return sizes[0];
}

Dims evaluate_sizes(std::string_view list, const ShapeOf& shape_of) {
  return list.empty() || list == "[]" ? Dims() : SizeParser(list, shape_of).list();
}

}  // namespace tilewright::graph
