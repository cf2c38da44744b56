#include "kernel_sources/scan/problem.hpp"

#include "kernel_sources/rows/arithmetic.hpp"
#include "kernel_sources/rows/line_inputs.hpp"

namespace tilewright::kernels {

void ScanProblem::define_operation(core::Launch& launch, core::Binding binding) const {
  launch.define("FOLD", operation == Operation::sum ? "FOLD_SUM" : "FOLD_PROD");
  if (!is_floating(output.dtype)) return;
  if (operation == Operation::sum) {
    launch.constant("WIDE_RANGE", has_wide_range(input.dtype, output.dtype));
  } else {
    launch.constant("LONG_PRODUCT", is_long_product(along.extent, tolerance(output), binding));
  }
}

int ScanProblem::state_words() const {
  return operation == Operation::sum ? sum_state_words(input.dtype, output.dtype)
                                     : product_state_words(output.dtype);
}

int ScanProblem::mailbox_words() const {
  const bool has_integers = operation == Operation::product || !is_floating(output.dtype);
  return state_words() + (has_integers ? 1 : 0);
}

void ScanProblem::draw_own_input(const core::Operand& operand, core::InputStyle style,
                                 uint64_t seed, std::span<double> values) const {
  LineInputs inputs(lines, {along}, operand.dtype, seed, values);
  const bool hostile = style == core::InputStyle::hostile;
  if (operation == Operation::sum) {
    inputs.draw_terms(output.dtype, hostile);
  } else {
    inputs.draw_factors(output.dtype, hostile);
  }
}

void ScanProblem::own_reference(std::span<const core::InputValues> inputs,
                                const core::Operand& /*operand*/, std::span<const int64_t> elements,
                                std::span<double> results) const {
  const Accumulator empty(operation == Operation::product, output.dtype);
  int64_t line = -1;
  int64_t start = 0;
  int64_t next = 0;
  Accumulator running = empty;
  for (size_t i = 0; i < elements.size(); ++i) {
    if (elements[i] / along.extent != line) {
      line = elements[i] / along.extent;
      start = offset_of(lines, &Axis::input_stride, line);
      next = 0;
      running = empty;
    }
    for (const int64_t last = elements[i] % along.extent; next <= last; ++next) {
      const double x = inputs[input.slot][start + next * along.input_stride];
      running.take(cast_element(x, input.dtype, output.dtype));
    }
    results[i] = running.value();
  }
}

}  // namespace tilewright::kernels
