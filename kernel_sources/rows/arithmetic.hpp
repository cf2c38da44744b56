// Sums and products, which reductions and scans share: the host's side of folds/arithmetic.kernel.
#pragma once

#include <tilewright/dtype.hpp>

#include <cstdint>

#include "core/plan/plan.hpp"

namespace tilewright::kernels {

/// Whether sums or squares of `input` elements that were cast to `cast` can leave the range of f32.
bool has_wide_range(DType input, DType cast);
/// Whether the roundings of `length` multiplications in f32 can add up to a good part of
/// `tolerance`. A generic kernel has to serve every length.
bool is_long_product(int64_t length, double tolerance, core::Binding binding);
/// At most, in the state of a sum or a product of elements that were cast to `cast`.
int sum_state_words(DType input, DType cast);
int product_state_words(DType cast);

/// As PyTorch casts an element from one dtype to another, except that an integer is not narrowed.
double cast_element(double value, DType from, DType to);

/// The reference's running sum or product. Integers wrap around, and floating products have no
/// limit on their exponent.
class Accumulator {
 public:
  Accumulator(bool is_product, DType dtype);

  void take(double element);
  double value() const;

 private:
  bool is_product_;
  DType dtype_;
  uint64_t integer_;
  double real_;
  int64_t exponent_ = 0;
};

}  // namespace tilewright::kernels
