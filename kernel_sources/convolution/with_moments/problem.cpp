#include "kernel_sources/convolution/with_moments/problem.hpp"

#include <numeric>

#include "core/tensor/element.hpp"

namespace tilewright::kernels {

ConvolutionWithMoments::ConvolutionWithMoments(const ConvolutionCall& call, TensorSpec result,
                                               int64_t width)
    : conv(call) {
  for (const Operand& operand : conv.operands()) {
    operand.is_output ? add_output(operand.name, operand) : add_input(operand.name, operand);
  }
  const bool per_image = result.rank() == 3;
  if (!per_image) {
    result.shape = {2, 1, result.shape[1]};
    result.strides = {result.strides[0], 0, result.strides[1]};
  }
  moments = {conv.output, add_output("moments", result), per_image, width};
}

void ConvolutionWithMoments::draw_input(const Operand& operand, core::InputStyle style,
                                        uint64_t seed, std::span<double> values) const {
  conv.draw_input(operand, style, seed, values);
  // Means that dwarf the spread.
  if (style != core::InputStyle::hostile || operand.name != "bias") return;
  for (double& value : values) value *= 128;
}

void ConvolutionWithMoments::reference(std::span<const core::InputValues> inputs,
                                       const Operand& result, std::span<const int64_t> elements,
                                       std::span<double> results) const {
  if (result.slot != moments.result.slot) return conv.reference(inputs, result, elements, results);
  const Operand& output = conv.output;
  std::vector<int64_t> all(output.elements());
  std::iota(all.begin(), all.end(), 0);
  std::vector<double> values(all.size());
  conv.reference(inputs, output, all, values);
  std::vector<std::byte> stored(output.span_bytes());
  for (const int64_t element : all) {
    core::write_element(output.dtype, &stored[output.offset_of(element) * size_of(output.dtype)],
                        values[element]);
  }
  const std::vector<Expected> expected =
      summarize([&](int64_t offset, int64_t /*count*/) { return &stored[offset]; });
  for (size_t i = 0; i < elements.size(); ++i) results[i] = expected[elements[i]].value;
}

}  // namespace tilewright::kernels
