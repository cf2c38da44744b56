// Inputs for checks of reductions, softmax and scans. They are well-conditioned, so that a kernel
// that is right in f32 never fails on them, even where a long input repeats with a period.
#pragma once

#include <random>
#include <span>

#include "kernel_sources/rows/axes.hpp"

namespace tilewright::kernels {

class LineInputs {
 public:
  /// `values` is the input's memory, or the period with which that repeats.
  LineInputs(Axes lines, Axes along, DType dtype, uint64_t seed, std::span<double> values);

  int64_t length() const { return length_; }
  DType dtype() const { return dtype_; }

  /// For a sum in `cast`. Floating sums stay clear of zero and within the range of f16.
  void draw_terms(DType cast, bool hostile);
  /// For a product in `cast`. Floating products end near 1 or -1.
  void draw_factors(DType cast, bool hostile);
  /// Small ones or, if `wide`, ones with bits all over the dtype.
  void draw_integers(bool wide);
  void draw_uniform(double low, double high);
  /// Zeros of both signs, with a probability of `share`, among all sorts of other values.
  void draw_truths(double share);

  /// Gives each line a mean and a spread of its own.
  void vary_lines();
  /// Gives some lines a mean that dwarfs their spread.
  void add_large_offsets();
  /// Makes some lines all ties, zeros of both signs, subnormals or infinities.
  void add_ties();
  /// Masks some lines, in part or wholly, with -inf or, if asked, the dtype's lowest number.
  void add_masks(bool also_finite);
  /// Makes some lines all `value`, or all but one element.
  void add_uniform_lines(double value);
  /// Where the dtype has the range of f32, multiplies everything by one of `factors`.
  void rescale(std::initializer_list<double> factors);
  /// Puts `specials` in about one line in three.
  void sprinkle(std::initializer_list<double> specials);

 private:
  double uniform(double low, double high);
  bool happens(double probability) { return uniform(0, 1) < probability; }
  int64_t below(int64_t count);
  double pick(std::initializer_list<double> choices);
  double smallest_subnormal() const;
  /// Factors that are 1 or -1, but for a few in each line.
  void draw_sparse_factors();
  /// Makes every factor take a rounding, and leads some lines' products out of range and back.
  void add_drift_and_excursions();
  /// Calls `change` on the contents of about `share` of the first lines.
  template <class Change>
  void change_lines(double share, Change change);

  Axes lines_;
  Axes along_;
  int64_t length_;
  DType dtype_;
  std::mt19937_64 random_;
  std::span<double> values_;
};

}  // namespace tilewright::kernels
