#include "kernel_sources/rows/arithmetic.hpp"

#include <algorithm>
#include <cmath>

#include "core/tensor/element.hpp"

namespace tilewright::kernels {

bool has_wide_range(DType input, DType cast) {
  const auto is_wide = [](DType dtype) { return dtype == DType::f32 || dtype == DType::bf16; };
  return is_wide(input) && is_wide(cast);
}

bool is_long_product(int64_t length, double tolerance, core::Binding binding) {
  if (binding == core::Binding::generic) return true;
  // The rest of the tolerance is for the rounding to the output's dtype.
  return static_cast<double>(length) * 0x1p-24 > tolerance * 2 / 3;
}

int sum_state_words(DType input, DType cast) {
  return !is_floating(cast) || has_wide_range(input, cast) ? 2 : 1;
}

int product_state_words(DType cast) { return is_floating(cast) ? 4 : 2; }

double cast_element(double value, DType from, DType to) {
  if (from == to) return value;
  if (is_floating(to)) return core::round_to(to, core::round_to(DType::f32, value));
  return std::trunc(value);
}

Accumulator::Accumulator(bool is_product, DType dtype)
    : is_product_(is_product),
      dtype_(dtype),
      integer_(is_product ? 1 : 0),
      real_(is_product ? 1 : 0) {}

void Accumulator::take(double element) {
  if (!is_floating(dtype_)) {
    int64_t bits = 0;
    core::write_element(DType::i64, &bits, element);
    integer_ = is_product_ ? integer_ * bits : integer_ + bits;
  } else if (!is_product_) {
    real_ += element;
  } else {
    int shift = 0;
    real_ *= element;
    if (std::isfinite(real_)) real_ = std::frexp(real_, &shift);
    exponent_ += shift;
  }
}

double Accumulator::value() const {
  if (dtype_ == DType::i32) return static_cast<int32_t>(integer_);
  if (dtype_ == DType::i64) return static_cast<double>(static_cast<int64_t>(integer_));
  if (!is_product_) return real_;
  return std::ldexp(real_, static_cast<int>(std::clamp<int64_t>(exponent_, -1000, 1000)));
}

}  // namespace tilewright::kernels
