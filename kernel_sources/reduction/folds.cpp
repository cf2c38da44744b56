#include "kernel_sources/reduction/folds.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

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

double sum(const ReducedLine& line) { return sum_of(line, std::identity()); }
double mean(const ReducedLine& line) { return sum(line) / line.length; }
double norm_1(const ReducedLine& line) { return sum_of(line, magnitude); }
double norm_2(const ReducedLine& line) {
  return std::sqrt(sum_of(line, [](double x) { return x * x; }));
}

double product(const ReducedLine& line) {
  double result = 1;
  line.for_each([&](double x) { result *= x; });
  return result;
}

double amax(const ReducedLine& line) { return best_of(line, std::identity()).value; }
double amin(const ReducedLine& line) { return -best_of(line, std::negate()).value; }
double norm_inf(const ReducedLine& line) { return best_of(line, magnitude).value; }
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

void draw_terms(LineInputs& inputs, int64_t /*length*/, bool hostile) {
  inputs.draw_terms();
  if (hostile) inputs.sprinkle({kNan, kInfinity, -kInfinity, -0.0});
}

void draw_magnitudes(LineInputs& inputs, int64_t length, bool hostile) {
  const double scale = std::min(1.0, 32768.0 / length);
  inputs.draw_uniform(-scale, scale);
  if (hostile) inputs.sprinkle({kNan, kInfinity, -kInfinity, -0.0});
}

void draw_factors(LineInputs& inputs, int64_t /*length*/, bool hostile) {
  inputs.draw_factors();
  if (hostile) inputs.sprinkle({kNan, kInfinity, -kInfinity, 0.0, -0.0});
}

void draw_ranked(LineInputs& inputs, int64_t /*length*/, bool hostile) {
  // Rare peaks, since 16 bits have so few values that every long line would have the same extremes.
  inputs.draw_uniform(-1, 1);
  for (const double peak : {2, 3, 4, 5}) inputs.sprinkle({peak, -peak});
  if (!hostile) return;
  inputs.add_ties();
  inputs.sprinkle({kNan, -kNan, kInfinity, -kInfinity});
}

void draw_samples(LineInputs& inputs, int64_t /*length*/, bool hostile) {
  inputs.draw_uniform(-1, 3);
  if (!hostile) return;
  inputs.add_large_offsets();
  inputs.sprinkle({kNan, kInfinity, 0.0});
}

void draw_logits(LineInputs& inputs, int64_t /*length*/, bool hostile) {
  inputs.draw_uniform(0.5, 8);
  if (!hostile) return;
  inputs.add_large_offsets();
  inputs.add_masks(false);
  inputs.sprinkle({kNan, kInfinity, -kInfinity});
}

void draw_counted(LineInputs& inputs, int64_t /*length*/, bool hostile) {
  inputs.draw_truths(0.5);
  if (hostile) inputs.add_uniform_lines(0);
}

void draw_mostly_true(LineInputs& inputs, int64_t length, bool hostile) {
  inputs.draw_truths(0.7 / length);
  if (hostile) inputs.add_uniform_lines(1);
}

void draw_mostly_false(LineInputs& inputs, int64_t length, bool hostile) {
  inputs.draw_truths(1 - 0.7 / length);
  if (hostile) inputs.add_uniform_lines(0);
}

constexpr FoldTraits kFolds[] = {
    {Fold::sum, "FOLD_SUM", "IS_SUM", 1, false, sum, draw_terms},
    {Fold::mean, "FOLD_SUM", "IS_MEAN", 1, false, mean, draw_terms},
    {Fold::norm_1, "FOLD_SUM", "IS_NORM_1", 1, false, norm_1, draw_magnitudes},
    {Fold::norm_2, "FOLD_SUM", "IS_NORM_2", 1, false, norm_2, draw_terms},
    {Fold::prod, "FOLD_PRODUCT", "IS_PROD", 1, false, product, draw_factors},
    {Fold::amax, "FOLD_EXTREME", "IS_AMAX", 1, true, amax, draw_ranked},
    {Fold::amin, "FOLD_EXTREME", "IS_AMIN", 1, true, amin, draw_ranked},
    {Fold::norm_inf, "FOLD_EXTREME", "IS_NORM_INF", 1, true, norm_inf, draw_ranked},
    {Fold::argmax, "FOLD_POSITION", "IS_ARGMAX", 3, true, argmax, draw_ranked},
    {Fold::argmin, "FOLD_POSITION", "IS_ARGMIN", 3, true, argmin, draw_ranked},
    {Fold::var, "FOLD_VARIANCE", "IS_VAR", 4, false, variance, draw_samples},
    {Fold::std, "FOLD_VARIANCE", "IS_STD", 4, false, deviation, draw_samples},
    {Fold::logsumexp, "FOLD_LOGSUMEXP", "IS_LOGSUMEXP", 2, false, logsumexp, draw_logits},
    {Fold::count_nonzero, "FOLD_COUNT", "IS_COUNT", 2, true, count_nonzero, draw_counted},
    {Fold::all, "FOLD_COUNT", "IS_ALL", 2, true, all, draw_mostly_true},
    {Fold::any, "FOLD_COUNT", "IS_ANY", 2, true, any, draw_mostly_false},
};

}  // namespace

const FoldTraits& traits_of(Fold fold) {
  return *std::ranges::find(kFolds, fold, &FoldTraits::fold);
}

}  // namespace tilewright::kernels
