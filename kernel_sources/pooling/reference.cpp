// The inputs that checks feed to pooling, and its results in float64.
#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "core/base/math.hpp"
#include "kernel_sources/pooling/problem.hpp"

namespace tilewright::kernels {
namespace {

using core::InputValues;
using Rule = PoolingAxis::Rule;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

using Span = PoolingSpan;
using Box = std::array<Span, PoolingProblem::kAxes>;

Span sliding_span(const PoolingAxis& axis, int64_t position, bool counts_padding) {
  const int64_t start = position * axis.stride - axis.padding;
  const int64_t first = start + core::round_up(std::max<int64_t>(-start, 0), axis.dilation);
  const int64_t end = std::min(start + axis.reach(), axis.input);
  const int64_t count = core::ceil_div(std::max<int64_t>(end - first, 0), axis.dilation);
  // What ceil_mode adds beyond the padding never counts.
  const int64_t padded = std::min(axis.window, axis.input + axis.padding_after - start);
  return {first, count, counts_padding ? padded : count};
}

Span adaptive_span(const PoolingAxis& axis, int64_t position) {
  const int64_t first = position * axis.input / axis.output;
  const int64_t count = core::ceil_div((position + 1) * axis.input, axis.output) - first;
  return {first, count, count};
}

Span ragged_span(const PoolingProblem& problem, std::span<const InputValues> inputs,
                 int64_t position) {
  const auto read = [&](const core::Operand& operand, int64_t element) {
    return static_cast<int64_t>(inputs[operand.slot][operand.offset_of(element)]);
  };
  constexpr Span kNoTaps{0, 0, 0};
  const PoolingAxis& axis = problem.axes().back();
  const core::Operand& offsets = problem.sequence_offsets();
  const int64_t sequence = read(problem.chunk_indices(), 2 * position);
  const int64_t chunk = read(problem.chunk_indices(), 2 * position + 1);
  if (sequence < 0 || sequence + 1 >= offsets.elements()) return kNoTaps;
  const int64_t begin = read(offsets, sequence);
  const int64_t end = read(offsets, sequence + 1);
  if (begin < 0 || end > axis.input || chunk < 0 || begin + chunk * axis.window >= end)
    return kNoTaps;
  const int64_t first = begin + chunk * axis.window;
  const int64_t count = std::min(axis.window, end - first);
  return {first, count, count};
}

Span span_of(const PoolingProblem& problem, std::span<const InputValues> inputs,
             const PoolingAxis& axis, int64_t position) {
  if (axis.rule == Rule::ragged) return ragged_span(problem, inputs, position);
  return window_span(axis, position, problem.counts_padding());
}

struct WindowResults {
  double sum = 0;
  double maximum = -kInfinity;
  int64_t index = 0;
};

WindowResults fold_window(const PoolingProblem& problem, const InputValues& values, int64_t plane,
                          const Box& box) {
  const auto& [depth, height, width] = problem.axes();
  const Dims& strides = problem.input().strides;
  WindowResults results;
  results.index = (box[0].first * height.input + box[1].first) * width.input + box[2].first;
  for (int64_t row = 0; row < box[0].count * box[1].count; ++row) {
    const int64_t z = box[0].first + row / box[1].count * depth.dilation;
    const int64_t y = box[1].first + row % box[1].count * height.dilation;
    for (int64_t tap = 0; tap < box[2].count; ++tap) {
      const int64_t x = box[2].first + tap * width.dilation;
      const double value = values[plane + z * strides[2] + y * strides[3] + x * strides[4]];
      results.sum += value;
      if (value > results.maximum || std::isnan(value)) {
        results.maximum = value;
        results.index = (z * height.input + y) * width.input + x;
      }
    }
  }
  return results;
}

/// Sequence lengths that sum to the axis and make as many chunks as the output has, where some do.
/// They depend on the shapes alone, as offsets and indices are drawn apart.
std::vector<int64_t> ragged_lengths(const PoolingAxis& axis, int64_t sequences) {
  std::vector<int64_t> lengths(sequences);
  int64_t chunks = axis.output;
  int64_t slack = std::max<int64_t>(axis.output * axis.window - axis.input, 0);
  for (int64_t i = 0; i < sequences && chunks > 0; ++i) {
    const int64_t left = std::min(sequences - i, chunks);
    const int64_t own_chunks = left == 1 ? chunks : core::ceil_div(chunks / left, 1 + i % 2);
    const int64_t own_slack = std::min(core::ceil_div(2 * slack, left + 1), axis.window - 1);
    lengths[i] = own_chunks * axis.window - own_slack;
    chunks -= own_chunks;
    slack -= own_slack;
  }
  return lengths;
}

void draw_chunk_map(const PoolingProblem& problem, const core::Operand& operand,
                    std::span<double> values) {
  const PoolingAxis& axis = problem.axes().back();
  const bool wants_offsets = operand.slot == problem.sequence_offsets().slot;
  int64_t element = wants_offsets ? 1 : 0;
  const auto append = [&](int64_t value) {
    const auto offset = static_cast<size_t>(operand.offset_of(element++));
    if (offset < values.size()) values[offset] = static_cast<double>(value);
  };
  std::ranges::fill(values, 0);
  const int64_t sequences = std::max<int64_t>(problem.sequence_offsets().elements() - 1, 0);
  int64_t sequence = 0;
  int64_t end = 0;
  for (const int64_t length : ragged_lengths(axis, sequences)) {
    end += length;
    if (wants_offsets) append(std::min(end, axis.input));
    for (int64_t chunk = 0; !wants_offsets && chunk * axis.window < length; ++chunk) {
      append(sequence);
      append(chunk);
    }
    ++sequence;
  }
}

double smallest_subnormal(DType dtype) {
  return std::ldexp(1.0, dtype == DType::f16 ? -24 : dtype == DType::bf16 ? -133 : -149);
}

/// Stretches of memory, some longer than a window's rows, each of one awkward sort.
void draw_for_maximum(DType dtype, std::mt19937_64& random, std::span<double> values) {
  const double tiny = smallest_subnormal(dtype);
  const std::vector<std::vector<double>> sorts = {
      {-kInfinity},
      {-kInfinity, -kInfinity, -kInfinity, -3},
      {0.0, -0.0, -1},
      {0.0, -0.0, tiny, 2 * tiny, -tiny},
      {-tiny, -2 * tiny, -3 * tiny},
      {-2, -1, 1, 2, 2},
      {-2, -1, 0.5, 1, 3, 7, kInfinity, -kInfinity, kNan},
  };
  for (size_t i = 0; i < values.size();) {
    const std::vector<double>& sort = sorts[random() % sorts.size()];
    const size_t longest = std::max<size_t>(values.size() >> (3 + random() % 8), 4);
    const size_t end = std::min(i + 1 + random() % longest, values.size());
    for (; i < end; ++i) values[i] = sort[random() % sort.size()];
  }
}

/// Values whose sum overflows the dtype, with NaN or infinity in about one window of thirty.
void draw_for_average(int64_t taps, double scale, std::mt19937_64& random,
                      std::span<double> values) {
  constexpr double kSpecials[] = {kNan, kInfinity, -kInfinity};
  std::uniform_real_distribution<double> large(20000 * scale, 60000 * scale);
  for (double& value : values) {
    value = random() % (30 * taps + 1) == 0 ? kSpecials[random() % 3] : large(random);
  }
}

}  // namespace

PoolingSpan window_span(const PoolingAxis& axis, int64_t position, bool counts_padding) {
  if (axis.rule == Rule::adaptive) return adaptive_span(axis, position);
  return sliding_span(axis, position, counts_padding);
}

void PoolingProblem::draw_own_input(const core::Operand& input, core::InputStyle style,
                                    uint64_t seed, std::span<double> values) const {
  std::mt19937_64 random(seed);
  if (input.slot != 0) {
    draw_chunk_map(*this, input, values);
    // Chunks just outside their sequences, and sequences that there are not.
    if (style == core::InputStyle::hostile && input.slot == chunk_indices().slot) {
      for (double& value : values) value += random() % 4 != 0 ? 0 : random() % 2 == 0 ? 1 : -1;
    }
  } else if (style == core::InputStyle::plain) {
    std::uniform_real_distribution<double> uniform(-1, 1);
    std::ranges::generate(values, [&] { return uniform(random); });
  } else if (fold_ == PoolingFold::maximum) {
    draw_for_maximum(input.dtype, random, values);
  } else {
    // A divisor of the caller's must not make the result overflow.
    const double scale = divisor_override_ ? 1 / static_cast<double>(taps()) : 1;
    draw_for_average(taps(), scale * (input.dtype == DType::f16 ? 1 : 0x1p112), random, values);
  }
}

void PoolingProblem::own_reference(std::span<const core::InputValues> inputs,
                                   const core::Operand& output, std::span<const int64_t> elements,
                                   std::span<double> results) const {
  const int64_t channels = input().shape[1];
  for (size_t i = 0; i < elements.size(); ++i) {
    int64_t number = elements[i];
    Box box{};
    double divisor = 1;
    for (int axis = kAxes - 1; axis >= 0; --axis) {
      box[axis] = span_of(*this, inputs, axes_[axis], number % axes_[axis].output);
      divisor *= static_cast<double>(box[axis].divisor);
      number /= axes_[axis].output;
    }
    if (divisor_override_) divisor = static_cast<double>(*divisor_override_);
    const int64_t plane =
        number / channels * input().strides[0] + number % channels * input().strides[1];
    const WindowResults window = fold_window(*this, inputs[0], plane, box);
    results[i] = fold_ == PoolingFold::average ? window.sum / divisor
                 : output.dtype == DType::i64  ? static_cast<double>(window.index)
                                               : window.maximum;
  }
}

}  // namespace tilewright::kernels
