#include "kernel_sources/pooling/gradient/problem.hpp"

#include <array>
#include <cmath>
#include <random>
#include <vector>

#include "core/base/math.hpp"
#include "core/tensor/coordinates.hpp"

namespace tilewright::kernels {
namespace {

constexpr int kAxes = PoolingProblem::kAxes;

struct Covering {
  int64_t position, divisor;
};

/// By trying every window, so as to share no arithmetic with the kernel.
std::vector<Covering> windows_with_tap(const PoolingProblem& forward, int index, int64_t tap) {
  const PoolingAxis& axis = forward.axes()[index];
  std::vector<Covering> found;
  for (int64_t position = 0; position < axis.output; ++position) {
    const PoolingSpan span = window_span(axis, position, forward.counts_padding());
    const int64_t distance = tap - span.first;
    if (distance >= 0 && distance < span.count * axis.dilation && distance % axis.dilation == 0) {
      found.push_back({position, span.divisor});
    }
  }
  return found;
}

int64_t offset_at(const TensorSpec& tensor, const Dims& coordinates) {
  int64_t offset = 0;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    offset += coordinates[axis] * tensor.strides[axis];
  }
  return offset;
}

double gather(const PoolingGradient& problem, std::span<const core::InputValues> inputs,
              const Dims& at) {
  const PoolingProblem& forward = problem.forward;
  const Dims& shape = problem.output.shape;
  const auto index = static_cast<double>((at[2] * shape[3] + at[3]) * shape[4] + at[4]);
  const std::vector<Covering> rows = windows_with_tap(forward, 1, at[3]);
  const std::vector<Covering> columns = windows_with_tap(forward, 2, at[4]);
  double sum = 0;
  for (const Covering& z : windows_with_tap(forward, 0, at[2])) {
    for (const Covering& y : rows) {
      for (const Covering& x : columns) {
        const Dims window = {at[0], at[1], z.position, y.position, x.position};
        const double value = inputs[problem.gradient.slot][offset_at(problem.gradient, window)];
        if (!problem.indices) {
          const int64_t divisor = z.divisor * y.divisor * x.divisor;
          sum += value / static_cast<double>(forward.divisor_override().value_or(divisor));
        } else if (inputs[problem.indices->slot][offset_at(*problem.indices, window)] == index) {
          sum += value;
        }
      }
    }
  }
  return sum;
}

/// A random tap of each window. Where a large tensor repeats, most of them name none.
void draw_indices(const PoolingGradient& problem, std::mt19937_64& random,
                  std::span<double> values) {
  const core::Operand& indices = *problem.indices;
  std::ranges::fill(values, 0);
  for (int64_t element = 0; element < indices.elements(); ++element) {
    const Dims at = core::coordinates_of(element, indices.shape);
    if (at[0] * indices.strides[0] >= std::ssize(values)) break;
    if (offset_at(indices, at) >= std::ssize(values)) continue;
    int64_t index = 0;
    for (int i = 0; i < kAxes; ++i) {
      const PoolingAxis& axis = problem.forward.axes()[i];
      const PoolingSpan span = window_span(axis, at[2 + i], /*counts_padding=*/false);
      const auto tap = static_cast<int64_t>(random() % std::max<int64_t>(span.count, 1));
      index = index * axis.input + span.first + tap * axis.dilation;
    }
    values[offset_at(indices, at)] = static_cast<double>(index);
  }
}

}  // namespace

int64_t most_covering(const PoolingAxis& axis) {
  const int64_t count = axis.rule == PoolingAxis::Rule::adaptive
                            ? core::ceil_div(axis.output, axis.input) + 1
                            : core::ceil_div(axis.reach(), axis.stride);
  return std::min(count, axis.output);
}

PoolingGradient::PoolingGradient(const PoolingProblem& forward) : forward(forward) {
  gradient = add_input("grad_output", forward.output());
  if (forward.has_indices()) indices = add_input("indices", forward.indices());
  output = add_output("output", forward.input());
}

void PoolingGradient::draw_input(const core::Operand& input, core::InputStyle style, uint64_t seed,
                                 std::span<double> values) const {
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> uniform(-1, 1);
  const bool is_gradient = input.slot == gradient.slot;
  if (is_gradient) {
    std::ranges::generate(values, [&] { return uniform(random); });
  } else {
    draw_indices(*this, random, values);
  }
  if (style == core::InputStyle::plain) return;

  // What is not finite must reach only its own window's taps. A wrong index must reach nothing.
  using Faults = std::array<double, 3>;
  const Faults faults = is_gradient ? Faults{NAN, HUGE_VAL, -HUGE_VAL} : Faults{-1, 3, 0x1p32};
  for (double& value : values) {
    if (random() % 50 == 0) value += faults[random() % faults.size()];
  }
}

void PoolingGradient::reference(std::span<const core::InputValues> inputs,
                                const core::Operand& /*result*/, std::span<const int64_t> elements,
                                std::span<double> results) const {
  for (size_t i = 0; i < elements.size(); ++i) {
    results[i] = gather(*this, inputs, core::coordinates_of(elements[i], output.shape));
  }
}

int64_t PoolingGradient::reference_cost() const {
  int64_t tried = 0;
  int64_t gathered = 1;
  for (const PoolingAxis& axis : forward.axes()) {
    tried += axis.output;
    gathered *= most_covering(axis);
  }
  return tried + gathered;
}

}  // namespace tilewright::kernels
