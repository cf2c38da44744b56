#include "kernel_sources/reduction/folds.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernel_sources/rows/arithmetic.hpp"
#include "kernel_sources/rows/line_inputs.hpp"

namespace tilewright::kernels {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

template <class Term>
double sum_of(const ReducedLine& line, Term term) {
  double sum = 0;
  line.for_each([&](double x) { sum += term(x); });
  return sum;
}

struct Best {
  double value = -kInfinity;
  int64_t position = 0;
};

/// The first largest `key`, or the first NaN.
template <class Key>
Best best_of(const ReducedLine& line, Key key) {
  Best best;
  int64_t position = 0;
  line.for_each([&](double x) {
    if (!std::isnan(best.value) && !(key(x) <= best.value)) best = {key(x), position};
    ++position;
  });
  return best;
}

double magnitude(double x) { return std::abs(x); }

double accumulate(const ReducedLine& line, bool is_product) {
  Accumulator result(is_product, line.dtype);
  line.for_each([&](double x) { result.take(x); });
  return result.value();
}

double sum(const ReducedLine& line) { return accumulate(line, false); }
double product(const ReducedLine& line) { return accumulate(line, true); }
double mean(const ReducedLine& line) { return sum(line) / line.length; }
double norm_1(const ReducedLine& line) { return sum_of(line, magnitude); }
double norm_2(const ReducedLine& line) {
  return std::sqrt(sum_of(line, [](double x) { return x * x; }));
}

double amax(const ReducedLine& line) { return best_of(line, std::identity()).value; }
double amin(const ReducedLine& line) { return -best_of(line, std::negate()).value; }
double norm_inf(const ReducedLine& line) { return best_of(line, magnitude).value; }
double norm_minus_inf(const ReducedLine& line) {
  return -best_of(line, [](double x) { return -std::abs(x); }).value;
}

double norm_p(const ReducedLine& line) {
  if (line.length == 0) return 0;
  // Relative to the element with the largest power, no power overflows.
  const double unit = line.order > 0 ? norm_inf(line) : norm_minus_inf(line);
  if (unit == 0 || !std::isfinite(unit)) return unit;
  const auto power = [&](double x) { return std::pow(std::abs(x) / unit, line.order); };
  return unit * std::pow(sum_of(line, power), 1 / line.order);
}

double argmax(const ReducedLine& line) { return best_of(line, std::identity()).position; }
double argmin(const ReducedLine& line) { return best_of(line, std::negate()).position; }

double variance(const ReducedLine& line) {
  if (line.length == 0) return kNan;
  const double centre = mean(line);
  const double squares = sum_of(line, [&](double x) { return (x - centre) * (x - centre); });
  return squares / std::max(line.length - line.correction, 0.0);
}

double deviation(const ReducedLine& line) { return std::sqrt(variance(line)); }

double logsumexp(const ReducedLine& line) {
  const double largest = amax(line);
  if (!std::isfinite(largest)) return largest;
  return largest + std::log(sum_of(line, [&](double x) { return std::exp(x - largest); }));
}

double count_nonzero(const ReducedLine& line) {
  return sum_of(line, [](double x) { return x != 0; });
}
double all(const ReducedLine& line) { return count_nonzero(line) == line.length; }
double any(const ReducedLine& line) { return count_nonzero(line) > 0; }

void draw_terms(LineInputs& inputs, DType cast, bool hostile) { inputs.draw_terms(cast, hostile); }

void draw_factors(LineInputs& inputs, DType cast, bool hostile) {
  inputs.draw_factors(cast, hostile);
}

void draw_averaged(LineInputs& inputs, DType cast, bool hostile) {
  inputs.draw_terms(cast, hostile);
  if (hostile && cast != DType::f16) inputs.rescale({1, 0x1p126});
}

void draw_magnitudes(LineInputs& inputs, DType /*cast*/, bool hostile) {
  const double scale = std::min(1.0, 32768.0 / inputs.length());
  inputs.draw_uniform(-scale, scale);
  if (hostile) inputs.sprinkle({kNan, kInfinity, -kInfinity, -0.0});
}

void draw_raised(LineInputs& inputs, DType cast, bool hostile) {
  inputs.draw_terms(cast, hostile);
  if (hostile) inputs.rescale({0x1p-90, 0x1p90});
}

void draw_ranked(LineInputs& inputs, DType /*cast*/, bool hostile) {
  if (!is_floating(inputs.dtype())) {
    inputs.draw_integers(hostile);
    if (hostile) inputs.add_uniform_lines(-0x1p63);
    return;
  }
  // Rare peaks, since 16 bits have so few values that every long line would have the same extremes.
  inputs.draw_uniform(-1, 1);
  for (const double peak : {2, 3, 4, 5}) inputs.sprinkle({peak, -peak});
  if (!hostile) return;
  inputs.add_ties();
  inputs.sprinkle({kNan, -kNan, kInfinity, -kInfinity});
}

void draw_samples(LineInputs& inputs, DType /*cast*/, bool hostile) {
  inputs.draw_uniform(-1, 3);
  if (!hostile) return;
  inputs.add_large_offsets();
  inputs.sprinkle({kNan, kInfinity, 0.0});
  // The variance is in range, but sums of squares are not.
  inputs.rescale({0x1p62});
}

void draw_spread(LineInputs& inputs, DType cast, bool hostile) {
  draw_samples(inputs, cast, hostile);
  if (hostile) inputs.rescale({0x1p-150, 0x1p30});
}

void draw_logits(LineInputs& inputs, DType /*cast*/, bool hostile) {
  if (!is_floating(inputs.dtype())) return inputs.draw_integers(false);
  inputs.draw_uniform(0.5, 8);
  if (!hostile) return;
  inputs.add_large_offsets();
  inputs.add_masks(false);
  inputs.sprinkle({kNan, kInfinity, -kInfinity});
}

void draw_counted(LineInputs& inputs, DType /*cast*/, bool hostile) {
  inputs.draw_truths(0.5);
  if (hostile) inputs.add_uniform_lines(0);
}

void draw_mostly_true(LineInputs& inputs, DType /*cast*/, bool hostile) {
  inputs.draw_truths(0.7 / inputs.length());
  if (hostile) inputs.add_uniform_lines(1);
}

void draw_mostly_false(LineInputs& inputs, DType /*cast*/, bool hostile) {
  inputs.draw_truths(1 - 0.7 / inputs.length());
  if (hostile) inputs.add_uniform_lines(0);
}

constexpr FoldTraits kFolds[] = {
    {Fold::sum, "FOLD_SUM", false, sum, draw_terms},
    {Fold::mean, "FOLD_MEAN", false, mean, draw_averaged},
    {Fold::prod, "FOLD_PROD", false, product, draw_factors},
    {Fold::amax, "FOLD_AMAX", true, amax, draw_ranked},
    {Fold::amin, "FOLD_AMIN", true, amin, draw_ranked},
    {Fold::argmax, "FOLD_ARGMAX", true, argmax, draw_ranked},
    {Fold::argmin, "FOLD_ARGMIN", true, argmin, draw_ranked},
    {Fold::var, "FOLD_VAR", false, variance, draw_samples},
    {Fold::std, "FOLD_STD", false, deviation, draw_spread},
    {Fold::logsumexp, "FOLD_LOGSUMEXP", false, logsumexp, draw_logits},
    {Fold::norm_0, "FOLD_NORM_0", false, count_nonzero, draw_counted},
    {Fold::norm_1, "FOLD_NORM_1", false, norm_1, draw_magnitudes},
    {Fold::norm_2, "FOLD_NORM_2", false, norm_2, draw_raised},
    {Fold::norm_p, "FOLD_NORM_P", false, norm_p, draw_raised},
    {Fold::norm_inf, "FOLD_NORM_INF", true, norm_inf, draw_ranked},
    {Fold::norm_minus_inf, "FOLD_NORM_MINUS_INF", true, norm_minus_inf, draw_ranked},
    {Fold::count_nonzero, "FOLD_COUNT_NONZERO", true, count_nonzero, draw_counted},
    {Fold::all, "FOLD_ALL", true, all, draw_mostly_true},
    {Fold::any, "FOLD_ANY", true, any, draw_mostly_false},
};

}  // namespace

const FoldTraits& traits_of(Fold fold) {
  return *std::ranges::find(kFolds, fold, &FoldTraits::fold);
}

int state_words(Fold fold, DType input, DType cast) {
  const int unit_words = has_wide_range(input, cast) ? 1 : 0;
  switch (fold) {
    case Fold::sum:
    case Fold::mean:
      return sum_state_words(input, cast);
    case Fold::prod:
      return product_state_words(cast);
    case Fold::amax:
    case Fold::amin:
    case Fold::norm_1:
    case Fold::norm_inf:
    case Fold::norm_minus_inf:
      return is_floating(cast) ? 1 : 2;
    case Fold::argmax:
    case Fold::argmin:
      return input == DType::i64 ? 4 : 3;
    case Fold::var:
    case Fold::std:
      return 4 + unit_words;
    case Fold::norm_2:
      return 1 + unit_words;
    case Fold::logsumexp:
    case Fold::norm_0:
    case Fold::norm_p:
    case Fold::count_nonzero:
    case Fold::all:
    case Fold::any:
      break;
  }
  return 2;
}

}  // namespace tilewright::kernels
