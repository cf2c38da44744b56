#include "kernel_sources/rows/line_inputs.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tilewright::kernels {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

}  // namespace

LineInputs::LineInputs(Axes lines, Axes along, DType dtype, uint64_t seed, std::span<double> values)
    : lines_(std::move(lines)),
      along_(std::move(along)),
      length_(std::max<int64_t>(count_of(along_), 1)),
      dtype_(dtype),
      random_(seed),
      values_(values) {}

double LineInputs::uniform(double low, double high) {
  return low + (high - low) * static_cast<double>(random_() >> 11) * 0x1p-53;
}

int64_t LineInputs::below(int64_t count) { return static_cast<int64_t>(random_() % count); }

double LineInputs::pick(std::initializer_list<double> choices) {
  return choices.begin()[below(std::ssize(choices))];
}

double LineInputs::smallest_subnormal() const {
  return dtype_ == DType::f16 ? 0x1p-24 : dtype_ == DType::bf16 ? 0x1p-133 : 0x1p-149;
}

template <class Change>
void LineInputs::change_lines(double share, Change change) {
  const int64_t size = std::ssize(values_);
  if (count_of(along_) == 0 || size == 0) return;
  std::vector<double*> line;
  for (int64_t number = 0; number < std::min(count_of(lines_), size / length_); ++number) {
    if (!happens(share)) continue;
    line.clear();
    const int64_t start = offset_of(lines_, &Axis::input_stride, number);
    for (int64_t i = 0; i < length_; ++i) {
      line.push_back(&values_[(start + offset_of(along_, &Axis::input_stride, i)) % size]);
    }
    change(line);
  }
}

void LineInputs::draw_uniform(double low, double high) {
  for (double& value : values_) value = uniform(low, high);
}

void LineInputs::draw_integers(bool wide) {
  // A double holds 53 bits, so half of the i64 reach the top bits and half the lowest.
  const int bits = !wide || is_floating(dtype_) ? 7 : 8 * size_of(dtype_) - 1;
  const double bound = std::ldexp(1, bits);
  for (double& value : values_) {
    value = uniform(-bound, bound) * (bits > 53 && happens(0.5) ? 0x1p-20 : 1);
    if (dtype_ == DType::boolean) value = happens(0.5) ? 1 : 0;
  }
}

void LineInputs::draw_terms(DType cast, bool hostile) {
  if (!is_floating(cast)) return draw_integers(hostile);
  if (!is_floating(dtype_)) {
    for (double& value : values_) value = pick({0, 0, 1, 3});
    return;
  }
  const auto length = static_cast<double>(length_);
  const double distinct = std::min(length, static_cast<double>(values_.size()));
  const double mean = std::min(0.75, 4 / std::sqrt(distinct));
  const double scale = std::min(1.0, 8192 / (length * mean));
  draw_uniform(scale * (mean - 1), scale * (mean + 1));
  if (hostile) sprinkle({kNan, kInfinity, -kInfinity, 0.0, -0.0});
}

void LineInputs::draw_factors(DType cast, bool hostile) {
  if (is_floating(cast)) {
    draw_sparse_factors();
  } else {
    // Odd factors never wrap around to zero.
    draw_integers(hostile);
    for (double& value : values_) value = 2 * std::floor(std::fmod(value, 0x1p52) / 2) + 1;
  }
  if (!hostile) return;
  if (!is_floating(dtype_) || !is_floating(cast)) return sprinkle({0, 2});
  add_drift_and_excursions();
  sprinkle({kNan, kInfinity, -kInfinity, 0.0, -0.0});
}

void LineInputs::add_drift_and_excursions() {
  const double spread = 0.5 / std::sqrt(static_cast<double>(length_));
  const double far = dtype_ == DType::f16 ? 0x1p14 : 0x1p100;
  const int64_t steps = std::min<int64_t>(dtype_ == DType::f16 ? 12 : 3, length_ / 2);
  change_lines(1, [&](std::span<double*> line) {
    for (double* value : line) *value = pick({-1, 1}) * std::exp(uniform(-spread, spread));
    if (happens(0.5)) return;
    // Down first: huge running products would excuse any error in the others.
    const int64_t first = below(length_ - 2 * steps + 1);
    const int64_t gap = below(length_ - 2 * steps - first + 1);
    for (int64_t i = first; i < first + steps; ++i) {
      *line[i] = 1 / far;
      *line[i + steps + gap] = far;
    }
  });
}

void LineInputs::draw_sparse_factors() {
  // A broadcast or a period raises each factor to this power.
  double repeats = 1;
  for (const Axis& axis : along_) {
    if (axis.input_stride == 0) repeats *= static_cast<double>(axis.extent);
  }
  const double distinct = static_cast<double>(length_) / repeats;
  repeats *= std::ceil(distinct / static_cast<double>(values_.size()));
  const double share = repeats > 16 ? 0 : 16 / distinct;
  for (double& value : values_) {
    value = pick({-1, 1}) * (happens(share) ? std::exp(uniform(-0.3, 0.3) / repeats) : 1);
  }
}

void LineInputs::draw_truths(double share) {
  // Each has bits in only one part of its element.
  const auto nonzero = [&] {
    if (dtype_ == DType::boolean) return 1.0;
    if (dtype_ == DType::i32) return pick({1, -1, 0x1p16, -0x1p31});
    if (dtype_ == DType::i64) return pick({1, -1, 0x1p32, -0x1p63});
    return pick({1, -2, smallest_subnormal(), -smallest_subnormal(), kInfinity, kNan});
  };
  for (double& value : values_) value = happens(share) ? pick({0.0, -0.0}) : nonzero();
}

void LineInputs::vary_lines() {
  change_lines(1, [&](std::span<double*> line) {
    const double centre = uniform(-3, 3);
    const double spread = uniform(0.5, 4);
    for (double* value : line) *value = centre + uniform(-spread, spread);
  });
}

void LineInputs::add_large_offsets() {
  const double largest = dtype_ == DType::f32 ? 1e6 : dtype_ == DType::f16 ? 500 : 60;
  change_lines(0.6, [&](std::span<double*> line) {
    const double offset = pick({-1, 1}) * uniform(0.5, 1) * largest;
    for (double* value : line) *value = offset + uniform(-2, 2);
  });
}

void LineInputs::add_ties() {
  const double tiny = smallest_subnormal();
  change_lines(0.7, [&](std::span<double*> line) {
    const double sign = pick({-1, 1});
    const int64_t sort = below(4);
    for (double* value : line) {
      if (sort == 0) *value = pick({-2, -1, 0, 1, 2});
      if (sort == 1) *value = pick({0.0, -0.0, sign});
      if (sort == 2) *value = pick({0, tiny, -tiny, 2 * tiny, -2 * tiny});
      if (sort == 3) *value = sign * kInfinity;
    }
  });
}

void LineInputs::add_masks(bool also_finite) {
  const double lowest = dtype_ == DType::f16 ? -65504 : -0x1.fep127;
  change_lines(0.4, [&](std::span<double*> line) {
    const double mask = pick({-kInfinity, -kInfinity, also_finite ? lowest : -kInfinity});
    const int64_t sort = below(4);
    const int64_t border = below(length_);
    for (int64_t i = 0; i < length_; ++i) {
      const bool is_masked[] = {true, i<border, i> border, happens(0.5)};
      if (is_masked[sort]) *line[i] = mask;
    }
  });
}

void LineInputs::add_uniform_lines(double value) {
  change_lines(0.4, [&](std::span<double*> line) {
    for (double* element : line) *element = value;
    const double place = pick({-1, 0, static_cast<double>(length_ - 1), uniform(0, 1) * length_});
    if (place >= 0) *line[static_cast<size_t>(place)] = value == 0 ? 1 : 0;
  });
}

void LineInputs::rescale(std::initializer_list<double> factors) {
  if (dtype_ != DType::f32 && dtype_ != DType::bf16) return;
  const double factor = pick(factors);
  for (double& value : values_) value *= factor;
}

void LineInputs::sprinkle(std::initializer_list<double> specials) {
  const double share = 0.35 / static_cast<double>(length_);
  for (double& value : values_) {
    if (happens(share)) value = pick(specials);
  }
}

}  // namespace tilewright::kernels
