#include "kernel_sources/softmax/problem.hpp"

#include <cmath>
#include <limits>

#include "core/tensor/element.hpp"
#include "kernel_sources/rows/line_inputs.hpp"

namespace tilewright::kernels {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

}  // namespace

void SoftmaxProblem::define_operation(core::Launch& launch, core::Binding /*binding*/) const {
  launch.constant("IS_LOG", form == Form::log_softmax);
}

void SoftmaxProblem::draw_own_input(const core::Operand& operand, core::InputStyle style,
                                    uint64_t seed, std::span<double> values) const {
  LineInputs inputs(lines, {along}, operand.dtype, seed, values);
  inputs.draw_uniform(-4, 4);
  if (style == core::InputStyle::plain) return;
  inputs.add_large_offsets();
  // A huge result would excuse any error in the others.
  inputs.add_masks(form == Form::softmax);
  inputs.sprinkle({std::nan(""), kInfinity, -kInfinity, -0.0});
}

void SoftmaxProblem::own_reference(std::span<const core::InputValues> inputs,
                                   const core::Operand& /*operand*/,
                                   std::span<const int64_t> elements,
                                   std::span<double> results) const {
  int64_t line = -1;
  int64_t start = 0;
  double largest = 0;
  double sum = 0;
  const auto value_at = [&](int64_t position) {
    const double x = inputs[input.slot][start + position * along.input_stride];
    return output.dtype == input.dtype ? x : core::round_to(output.dtype, x);
  };
  for (size_t i = 0; i < elements.size(); ++i) {
    if (elements[i] / along.extent != line) {
      line = elements[i] / along.extent;
      start = offset_of(lines, &Axis::input_stride, line);
      largest = -kInfinity;
      sum = 0;
      for (int64_t p = 0; p < along.extent; ++p) largest = std::max(largest, value_at(p));
      for (int64_t p = 0; p < along.extent; ++p) sum += std::exp(value_at(p) - largest);
    }
    const double shifted = value_at(elements[i] % along.extent) - largest;
    results[i] = form == Form::softmax ? std::exp(shifted) / sum : shifted - std::log(sum);
  }
}

}  // namespace tilewright::kernels
