#include "kernel_sources/scan/problem.hpp"

#include <cmath>
#include <limits>

#include "kernel_sources/rows/line_inputs.hpp"

namespace tilewright::kernels {

void ScanProblem::define_operation(core::Launch& launch) const {
  launch.constant("IS_PRODUCT", operation == Operation::product);
}

void ScanProblem::draw_input(const core::Operand& operand, core::InputStyle style, uint64_t seed,
                             std::span<double> values) const {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  LineInputs inputs(lines, {along}, operand.dtype, seed, values);
  if (operation == Operation::sum) {
    inputs.draw_terms();
  } else {
    inputs.draw_factors();
  }
  if (style == core::InputStyle::hostile) {
    inputs.sprinkle({std::nan(""), kInfinity, -kInfinity, 0.0, -0.0});
  }
}

void ScanProblem::reference(std::span<const core::InputValues> inputs,
                            const core::Operand& /*operand*/, std::span<const int64_t> elements,
                            std::span<double> results) const {
  const bool is_sum = operation == Operation::sum;
  int64_t line = -1;
  int64_t start = 0;
  int64_t next = 0;
  double running = 0;
  for (size_t i = 0; i < elements.size(); ++i) {
    if (elements[i] / along.extent != line) {
      line = elements[i] / along.extent;
      start = offset_of(lines, &Axis::input_stride, line);
      next = 0;
      running = is_sum ? 0 : 1;
    }
    for (const int64_t last = elements[i] % along.extent; next <= last; ++next) {
      const double x = inputs[input.slot][start + next * along.input_stride];
      running = is_sum ? running + x : running * x;
    }
    results[i] = running;
  }
}

}  // namespace tilewright::kernels
