#include "integrations/onnxruntime/translate/scalar.hpp"

#include <tilewright/tensor.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace tilewright::onnx {
namespace {

/// Fractions stand for f32 values, so only those that an f32 holds exactly take part in arithmetic.
constexpr int64_t kLargestDenominator = 64;
constexpr double kLargestWholeFloat = 1 << 24;

Size truncated(const Size& a, const Size& b) {
  return a.is_natural() ? a / b : max(a, 0) / b - max(Size(0) - a, 0) / b;
}

// Truth is 1 or 0, so that it stays arithmetic on extents.
Size less(const Size& a, const Size& b) {
  if (a.number() && b.number()) return *a.number() < *b.number();
  if (a.is_natural() && b.number() && *b.number() <= 0) return 0;
  if (b.is_natural() && a.number() && *a.number() < 0) return 1;
  return min(max(b - a, 0), 1);
}

Size unequal(const Size& a, const Size& b) { return max(less(a, b), less(b, a)); }

std::optional<Size> compare(std::string_view function, const Size& a, const Size& b) {
  if (function == "eq") return Size(1) - unequal(a, b);
  if (function == "lt") return less(a, b);
  if (function == "gt") return less(b, a);
  if (function == "le") return Size(1) - less(b, a);
  if (function == "ge") return Size(1) - less(a, b);
  return std::nullopt;
}

std::optional<Size> of_integers(std::string_view function, const Shape& arguments) {
  const Size &a = arguments.front(), &b = arguments.back();
  if (function == "add") return a + b;
  if (function == "sub") return a - b;
  if (function == "mul") return a * b;
  if (function == "trunc_divide") return truncated(a, b);
  if (function == "remainder") {
    const Size rest = a - a / b * b;
    return max(rest, 0);  // which it is anyway, but now that is known
  }
  if (function == "neg") return Size(0) - a;
  if (function == "abs") return max(max(a, Size(0) - a), 0);
  if (function == "min" || function == "logical_and") return min(a, b);
  if (function == "max" || function == "logical_or") return max(a, b);
  if (function == "clamp") return min(max(a, arguments[1]), b);
  if (function == "logical_not") return Size(1) - a;
  if (function == "where") return a * arguments[1] + (Size(1) - a) * b;
  return compare(function, a, b);
}

std::optional<double> of_reals(std::string_view function, double a, double b) {
  if (!std::isfinite(a) || !std::isfinite(b)) return std::nullopt;
  if (function == "add") return a + b;
  if (function == "sub") return a - b;
  if (function == "mul") return a * b;
  if (function == "div" && b != 0) return a / b;
  if (function == "neg") return -a;
  if (function == "min") return std::min(a, b);
  if (function == "max") return std::max(a, b);
  if (function == "floor") return std::floor(a);
  if (function == "ceil") return std::ceil(a);
  if (function == "sqrt" && a >= 0) return std::sqrt(a);
  return std::nullopt;
}

Scalar rounded(double value, DType dtype) {
  const auto single = static_cast<float>(value);
  return {.real = Tensor::from_values({&single, 1}, dtype, {}, Device()).values()[0]};
}

std::optional<Scalar> exact_fraction(const Scalar& x) {
  if (!x.real) {
    const bool is_exact = std::has_single_bit(static_cast<uint64_t>(x.denominator)) &&
                          x.denominator <= kLargestDenominator;
    return is_exact ? std::optional(x) : std::nullopt;
  }
  const double scaled = *x.real * kLargestDenominator;
  if (scaled != std::floor(scaled) || std::abs(*x.real) > kLargestWholeFloat) return std::nullopt;
  const int64_t common = std::gcd(static_cast<int64_t>(scaled), kLargestDenominator);
  return Scalar{static_cast<int64_t>(scaled) / common, kLargestDenominator / common};
}

std::optional<Scalar> of_fractions(std::string_view function, const Scalars& arguments) {
  const Scalar& first = arguments.front();
  if (function == "floor") return Scalar{first.numerator / first.denominator};
  if (function == "ceil") return Scalar{ceil_div(first.numerator, first.denominator)};
  const std::optional<Scalar> a = exact_fraction(first), b = exact_fraction(arguments.back());
  if (!a || !b) return std::nullopt;
  if (function == "mul") {
    return Scalar{a->numerator * b->numerator, a->denominator * b->denominator};
  }
  if (function == "div" && b->numerator.number() > 0) {
    return Scalar{a->numerator * b->denominator, a->denominator * *b->numerator.number()};
  }
  constexpr std::string_view kLinear[] = {"add", "sub", "neg", "min", "max"};
  if (std::ranges::count(kLinear, function) == 0) return std::nullopt;
  const int64_t common = std::max(a->denominator, b->denominator);
  return Scalar{*of_integers(function, {a->numerator * (common / a->denominator),
                                        b->numerator * (common / b->denominator)}),
                common};
}

std::optional<Scalar> cast(const Scalar& x, DType dtype) {
  if (is_floating(dtype)) {
    if (x.is_number()) return rounded(x.value(), dtype);
    return dtype == DType::f32 ? std::optional(x) : std::nullopt;
  }
  if (dtype == DType::boolean) return Scalar{x.real ? Size(*x.real != 0) : unequal(x.numerator, 0)};
  if (!x.real) return Scalar{truncated(x.numerator, x.denominator)};
  if (std::abs(*x.real) < 0x1p63) return Scalar{static_cast<int64_t>(*x.real)};
  return std::nullopt;
}

std::optional<Scalar> unwrapped(std::string_view function, const Scalars& arguments, DType dtype) {
  if (function == "cast") return cast(arguments[0], dtype);
  if (function == "where" && arguments[0].is_number()) {
    return arguments[arguments[0].value() != 0 ? 1 : 2];
  }
  if (!is_floating(dtype)) {
    Shape integers;
    for (const Scalar& each : arguments) {
      if (each.real || each.denominator != 1) return std::nullopt;
      integers.push_back(each.numerator);
    }
    const std::optional<Size> result = of_integers(function, integers);
    return result ? std::optional(Scalar{*result}) : std::nullopt;
  }
  if (std::ranges::all_of(arguments, &Scalar::is_number)) {
    const auto result = of_reals(function, arguments.front().value(), arguments.back().value());
    return result ? std::optional(rounded(*result, dtype)) : std::nullopt;
  }
  return of_fractions(function, arguments);
}

}  // namespace

std::optional<Scalar> evaluate(std::string_view function, const Scalars& arguments, DType dtype) {
  try {
    std::optional<Scalar> result = unwrapped(function, arguments, dtype);
    if (!result || result->real || !result->is_number()) return result;
    const int64_t number = *result->numerator.number();
    if (is_floating(dtype)) return rounded(result->value() / result->denominator, dtype);
    return Scalar{dtype == DType::i32 ? static_cast<int32_t>(number) : number};
  } catch (const InvalidArgument&) {
    return std::nullopt;  // sizes cannot spell it
  }
}

}  // namespace tilewright::onnx
