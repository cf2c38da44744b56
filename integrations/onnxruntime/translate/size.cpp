#include "integrations/onnxruntime/translate/size.hpp"

#include <algorithm>
#include <utility>

namespace tilewright::onnx {
namespace {

/// The graph's text nests 64 deep.
constexpr int kMostOperations = 60;
/// Beyond this a number stands for "no limit", and arithmetic on it would overflow in a call.
constexpr int64_t kLargest = int64_t{1} << 40;

constexpr std::string_view kOverflow = "its arithmetic on extents overflows";

}  // namespace

Size::Size(std::string text, bool is_natural) : text_(std::move(text)), is_natural_(is_natural) {
  require(std::ranges::count(text_, '(') <= kMostOperations,
          "its arithmetic on extents is too long");
}

Size Size::extent(const std::string& value, int axis) {
  return {'%' + value + '[' + std::to_string(axis) + ']', true};
}

Size Size::infix(const Size& a, char sign, const Size& b, bool is_natural) {
  const int64_t number = a.number_.value_or(b.number_.value_or(0));
  require(number > -kLargest && number < kLargest, kOverflow);
  return {'(' + a.text() + sign + b.text() + ')', is_natural};
}

Size operator+(const Size& a, const Size& b) {
  if (int64_t sum = 0; a.number_ && b.number_) {
    require(!__builtin_add_overflow(*a.number_, *b.number_, &sum), kOverflow);
    return sum;
  }
  if (a == 0 || b == 0) return a == 0 ? b : a;
  return Size::infix(a, '+', b, a.is_natural_ && b.is_natural_);
}

Size operator-(const Size& a, const Size& b) {
  if (int64_t difference = 0; a.number_ && b.number_) {
    require(!__builtin_sub_overflow(*a.number_, *b.number_, &difference), kOverflow);
    return difference;
  }
  if (a == b) return 0;
  return b == 0 ? a : Size::infix(a, '-', b, false);
}

Size operator*(const Size& a, const Size& b) {
  if (int64_t result = 0; a.number_ && b.number_) {
    require(!__builtin_mul_overflow(*a.number_, *b.number_, &result), kOverflow);
    return result;
  }
  if (a == 0 || b == 0) return 0;
  if (a == 1 || b == 1) return a == 1 ? b : a;
  return Size::infix(a, '*', b, a.is_natural_ && b.is_natural_);
}

Size operator/(const Size& a, const Size& b) {
  require(b.is_natural_ && b != 0, "it divides an extent by a number that may not be positive");
  if (a.number_ && b.number_) return *a.number_ / *b.number_ - (*a.number_ % *b.number_ < 0);
  return b == 1 ? a : Size::infix(a, '/', b, a.is_natural_);
}

Size min(const Size& a, const Size& b) {
  if (a.number_ && b.number_) return std::min(*a.number_, *b.number_);
  if (b.number_) return min(b, a);
  if (a == b || (a.number_ && *a.number_ <= 0 && b.is_natural_)) return a;
  if (a.number_ >= kLargest) return b;
  return {"min(" + a.text() + ',' + b.text() + ')', a.is_natural_ && b.is_natural_};
}

Size max(const Size& a, const Size& b) {
  if (a.number_ && b.number_) return std::max(*a.number_, *b.number_);
  if (b.number_) return max(b, a);
  if (a == b || (a.number_ && *a.number_ <= 0 && b.is_natural_)) return b;
  return {"max(" + a.text() + ',' + b.text() + ')', a.is_natural_ || b.is_natural_};
}

Size product(const Shape& sizes) {
  Size numbers = 1, others = 1;
  for (const Size& size : sizes) {
    Size& result = size.number() ? numbers : others;
    result = result * size;
  }
  return others * numbers;
}

Shape part(const Shape& sizes, int first, std::optional<int> end) {
  const int count = static_cast<int>(sizes.size());
  const auto at = [&](int place) {
    return sizes.begin() + std::clamp(place < 0 ? place + count : place, 0, count);
  };
  return {at(first), std::max(at(first), at(end.value_or(count)))};
}

Shape operator+(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

std::optional<Dims> numbers_of(const Shape& sizes) {
  Dims numbers;
  for (const Size& size : sizes) {
    if (!size.number()) return std::nullopt;
    numbers.push_back(*size.number());
  }
  return numbers;
}

Shape broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast(b, a);
  Shape result = a;
  auto extent = result.end() - std::ssize(b);
  for (const Size& other : b) {
    if (*extent != other && other != 1) {
      const bool is_fixed = extent->number() && *extent != 1;
      require(!is_fixed || !other.number(), "its shapes do not broadcast");
      if (!is_fixed) *extent = *extent == 1 || other.number() ? other : Size();
    }
    ++extent;
  }
  return result;
}

}  // namespace tilewright::onnx
