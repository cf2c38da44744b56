// Integers that are numbers, or arithmetic on a call's extents in the graph's spelling.
#pragma once

#include <tilewright/dims.hpp>
#include <tilewright/error.hpp>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tilewright::onnx {

/// Leaves the node that is being translated to other providers, with that reason.
inline void require(bool holds, std::string_view reason) {
  if (!holds) throw InvalidArgument(std::string(reason));
}

class Size {
 public:
  /// In the shape that a rule gives for a result: an extent that only the operator knows.
  Size() = default;
  Size(int64_t number) : number_(number), is_natural_(number >= 0) {}
  static Size extent(const std::string& value, int axis);

  bool is_given() const { return number_ || !text_.empty(); }
  std::optional<int64_t> number() const { return number_; }
  /// Whether it is known not to be negative.
  bool is_natural() const { return is_natural_; }
  std::string text() const { return number_ ? std::to_string(*number_) : text_; }

  /// Sizes that are spelled differently may still be equal in a call.
  friend bool operator==(const Size&, const Size&) = default;
  friend Size operator+(const Size& a, const Size& b);
  friend Size operator-(const Size& a, const Size& b);
  friend Size operator*(const Size& a, const Size& b);
  /// Rounds down. The divisor has to be positive.
  friend Size operator/(const Size& a, const Size& b);
  friend Size min(const Size& a, const Size& b);
  friend Size max(const Size& a, const Size& b);

 private:
  Size(std::string text, bool is_natural);
  static Size infix(const Size& a, char sign, const Size& b, bool is_natural);

  std::optional<int64_t> number_;
  std::string text_;
  bool is_natural_ = false;
};

inline Size ceil_div(const Size& a, const Size& b) { return (a + (b - 1)) / b; }

using Shape = std::vector<Size>;

Size product(const Shape& sizes);
/// The sizes from `first` to before `end`. Negative places count from the end.
Shape part(const Shape& sizes, int first, std::optional<int> end = {});
Shape operator+(Shape front, const Shape& back);
/// Nothing unless all are numbers.
std::optional<Dims> numbers_of(const Shape& sizes);
/// An extent is not given where either of the two may be the 1.
Shape broadcast(const Shape& a, const Shape& b);

}  // namespace tilewright::onnx
