#include "kernel_sources/expanded_conv/problem.hpp"

#include "core/tensor/coordinates.hpp"
#include "kernel_sources/gemm/checking.hpp"

namespace tilewright::kernels {

double ExpandedConv::flops() const {
  return 2 * (static_cast<double>(input.elements()) * static_cast<double>(hidden()) +
              static_cast<double>(epilogue.outputs[0].elements()) * static_cast<double>(taps()));
}

void ExpandedConv::draw_input(const core::Operand& operand, core::InputStyle style, uint64_t seed,
                              std::span<double> values) const {
  const bool is_hidden = operand.slot == hidden_weight.slot;
  gemm::draw_factors(is_hidden || operand.slot == weight.slot, is_hidden ? channels() : taps(),
                     style, seed, values);
}

double ExpandedConv::hidden_sum(std::span<const core::InputValues> inputs, int64_t image,
                                int64_t channel, int64_t y, int64_t x) const {
  const int64_t pixel = image * input.strides[0] + y * input.strides[2] + x * input.strides[3];
  const int64_t filter = channel * hidden_weight.strides[0];
  double sum = hidden_bias_of(inputs, channel);
  for (int64_t c = 0; c < channels(); ++c) {
    sum += inputs[input.slot][pixel + c * input.strides[1]] *
           inputs[hidden_weight.slot][filter + c * hidden_weight.strides[1]];
  }
  return sum;
}

void ExpandedConv::reference(std::span<const core::InputValues> inputs, const core::Operand& output,
                             std::span<const int64_t> elements, std::span<double> results) const {
  const EpilogueReference finish(epilogue, inputs, output);
  const core::TypedExpression activation(hidden_activation, std::vector{DType::f32});
  for (size_t i = 0; i < elements.size(); ++i) {
    const Dims at = core::coordinates_of(elements[i], output.shape);
    double sum = 0;
    for (int64_t tap = 0; tap < taps(); ++tap) {
      const int64_t y = at[2] * height.step - height.padding + tap / width.taps;
      const int64_t x = at[3] * width.step - width.padding + tap % width.taps;
      if (y < 0 || y >= height.input || x < 0 || x >= width.input) continue;
      const core::TypedExpression::Number value = hidden_sum(inputs, at[0], at[1], y, x);
      sum += core::to_double(activation.evaluate({&value, 1}).front()) *
             inputs[weight.slot][weight.offset_of(at[1] * taps() + tap)];
    }
    results[i] = finish.value(sum, elements[i], at[1]);
  }
}

}  // namespace tilewright::kernels
