#include "kernel_sources/convolution/weight_gradient/problem.hpp"

#include <algorithm>

#include "core/tensor/coordinates.hpp"
#include "kernel_sources/gemm/checking.hpp"

namespace tilewright::kernels {
namespace {

constexpr int kWidthAxis = 4;  ///< of the tensors

/// Calls `visit(image, z, y)` for each row of grad_output.
template <class Visit>
void for_each_row(const WeightGradient& problem, Visit visit) {
  for (int64_t image = 0; image < problem.batch; ++image) {
    for (int64_t z = 0; z < problem.axes[0].output; ++z) {
      for (int64_t y = 0; y < problem.axes[1].output; ++y) visit(image, z, y);
    }
  }
}

int64_t row_offset(const TensorSpec& tensor, int64_t image, int64_t channel, int64_t z, int64_t y) {
  const Dims& strides = tensor.strides;
  return image * strides[0] + channel * strides[1] + z * strides[2] + y * strides[3];
}

double bias_sum(const WeightGradient& problem, const core::InputValues& gradient, int64_t channel) {
  double sum = 0;
  for_each_row(problem, [&](int64_t image, int64_t z, int64_t y) {
    const int64_t row = row_offset(problem.gradient, image, channel, z, y);
    for (int64_t x = 0; x < problem.axes.back().output; ++x) {
      sum += gradient[row + x * problem.gradient.strides[kWidthAxis]];
    }
  });
  return sum;
}

double weight_sum(const WeightGradient& problem, std::span<const core::InputValues> inputs,
                  const Dims& at) {
  // Where the tap of that output falls on the input; -1 in the padding.
  const auto source = [&](int index, int64_t output) {
    const ConvolutionAxis& axis = problem.axes[index];
    const int64_t position = output * axis.stride + at[2 + index] * axis.dilation - axis.pad_before;
    return position >= 0 && position < axis.input ? position : -1;
  };
  const int64_t channel = at[0] / problem.output_channels * problem.input_channels + at[1];
  const core::InputValues& gradient = inputs[problem.gradient.slot];
  const core::InputValues& input = inputs[problem.input.slot];
  double sum = 0;
  for_each_row(problem, [&](int64_t image, int64_t z, int64_t y) {
    if (source(0, z) < 0 || source(1, y) < 0) return;
    const int64_t gradient_row = row_offset(problem.gradient, image, at[0], z, y);
    const int64_t input_row = row_offset(problem.input, image, channel, source(0, z), source(1, y));
    for (int64_t x = 0; x < problem.axes.back().output; ++x) {
      if (source(2, x) < 0) continue;
      sum += gradient[gradient_row + x * problem.gradient.strides[kWidthAxis]] *
             input[input_row + source(2, x) * problem.input.strides[kWidthAxis]];
    }
  });
  return sum;
}

}  // namespace

WeightGradient::WeightGradient(const WeightGradientCall& call)
    : groups(call.groups), allow_tf32(call.allow_tf32) {
  const int rank = call.stride.size();
  gradient = add_input("grad_output", with_all_axes(call.grad_output, rank));
  input = add_input("input", with_all_axes(call.input, rank));
  output = add_output("output", with_all_axes(call.output, rank));
  if (call.grad_bias) grad_bias = add_output("grad_bias", *call.grad_bias);

  batch = input.shape[0];
  input_channels = output.shape[1];
  output_channels = output.shape[0] / groups;
  for (int given = 0; given < rank; ++given) {
    const int index = kAxes - rank + given;
    axes[index] = {input.shape[2 + index], gradient.shape[2 + index], output.shape[2 + index],
                   call.stride[given],     call.dilation[given],      call.pad_before[given],
                   call.pad_after[given]};
    if (axes[index].filter == 1) axes[index].dilation = 1;
  }
  if (is_pointwise() && batch > 0) merge_pixels();
}

void WeightGradient::merge_pixels() {
  for (const int outer : {3, 2, 0}) {
    const auto continues = [&](const TensorSpec& tensor) {
      return tensor.shape[outer] == 1 || tensor.shape[kWidthAxis] == 1 ||
             tensor.strides[outer] == tensor.shape[kWidthAxis] * tensor.strides[kWidthAxis];
    };
    if (!continues(gradient) || !continues(input)) break;
    for (TensorSpec* tensor : {&gradient, &input}) {
      if (tensor->shape[kWidthAxis] == 1) tensor->strides[kWidthAxis] = tensor->strides[outer];
      tensor->shape[kWidthAxis] *= tensor->shape[outer];
      tensor->shape[outer] = 1;
      tensor->strides[outer] = 0;
    }
  }
  batch = input.shape[0];
  for (int index = 0; index < kAxes; ++index) {
    axes[index].input = axes[index].output = input.shape[2 + index];
  }
}

Dims WeightGradient::along_axes(int64_t ConvolutionAxis::* field) const {
  return {axes[0].*field, axes[1].*field, axes[2].*field};
}

bool WeightGradient::is_pointwise() const {
  return std::ranges::all_of(axes, &ConvolutionAxis::is_pointwise);
}

double WeightGradient::flops() const {
  return 2 * static_cast<double>(terms()) * static_cast<double>(output.elements());
}

void WeightGradient::draw_input(const core::Operand& operand, core::InputStyle style, uint64_t seed,
                                std::span<double> values) const {
  gemm::draw_factors(operand.slot == gradient.slot, reference_cost(), style, seed, values);
}

void WeightGradient::reference(std::span<const core::InputValues> inputs,
                               const core::Operand& result, std::span<const int64_t> elements,
                               std::span<double> results) const {
  for (size_t i = 0; i < elements.size(); ++i) {
    results[i] = result.slot == output.slot
                     ? weight_sum(*this, inputs, core::coordinates_of(elements[i], output.shape))
                     : bias_sum(*this, inputs[gradient.slot], elements[i]);
  }
}

double WeightGradient::tolerance(const core::Operand& result) const {
  const bool has_tf32 = dtype() == DType::f32 && allow_tf32 && result.slot == output.slot;
  return has_tf32 ? gemm::kTf32Tolerance : Problem::tolerance(result);
}

}  // namespace tilewright::kernels
