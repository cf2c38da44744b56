#include "kernel_sources/squeeze_excite/problem.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernel_sources/rows/line_inputs.hpp"

namespace tilewright::kernels {
namespace {

/// Joins the neighbouring spatial axes that are one run in all of the tensors.
void join_spatial_axes(const std::vector<TensorSpec*>& tensors) {
  for (int outer = tensors[0]->rank() - 2; outer >= 2; --outer) {
    const auto continues = [&](const TensorSpec* tensor) {
      return tensor->shape[outer] == 1 || tensor->shape[outer + 1] == 1 ||
             tensor->strides[outer] == tensor->strides[outer + 1] * tensor->shape[outer + 1];
    };
    if (!std::ranges::all_of(tensors, continues)) continue;
    for (TensorSpec* tensor : tensors) {
      const TensorSpec old = *tensor;
      const int dropped = old.shape[outer + 1] == 1 ? outer + 1 : outer;
      tensor->shape = tensor->strides = {};
      for (int axis = 0; axis < old.rank(); ++axis) {
        if (axis == dropped) continue;
        tensor->shape.push_back(old.shape[axis]);
        tensor->strides.push_back(old.strides[axis]);
      }
      tensor->shape[outer] = old.shape[outer] * old.shape[outer + 1];
    }
  }
}

TwoLayerCall with_joined_axes(TwoLayerCall call) {
  std::vector<TensorSpec*> walked_together;
  for (NamedSpec& operand : call.operands) walked_together.push_back(&operand.spec);
  for (TensorSpec& output : call.outputs) walked_together.push_back(&output);
  join_spatial_axes(walked_together);
  join_spatial_axes({&call.input});
  return call;
}

}  // namespace

SqueezeExcite::SqueezeExcite(TwoLayerCall call)
    : TwoLayerProblem(with_joined_axes(std::move(call))) {}

double SqueezeExcite::flops() const {
  return static_cast<double>(input.elements() + 4 * images() * weight.elements());
}

// Means and both layers' sums come out near 1, and differ from channel to channel.
void SqueezeExcite::draw_input(const core::Operand& operand, core::InputStyle /*style*/,
                               uint64_t seed, std::span<double> values) const {
  const bool is_input = operand.slot == input.slot;
  Axes lines, along;
  for (int axis = 0; axis < operand.rank(); ++axis) {
    (is_input && axis < 2 ? lines : along).push_back({operand.shape[axis], operand.strides[axis]});
  }
  LineInputs inputs(lines, along, operand.dtype, seed, values);
  const int64_t terms = operand.slot == hidden_weight.slot ? channels()
                        : operand.slot == weight.slot      ? hidden()
                                                           : 1;
  const double bound = 2 / std::sqrt(static_cast<double>(terms));
  inputs.draw_uniform(is_input ? 0 : -bound, bound);
  if (is_input) inputs.vary_lines();
}

std::vector<double> SqueezeExcite::hidden_layer(std::span<const core::InputValues> inputs,
                                                int64_t image) const {
  const int64_t pixels = input_pixels(), run = input.shape.back();
  std::vector<double> sums(hidden());
  for (int64_t c = 0; c < channels(); ++c) {
    double total = 0;
    for (int64_t first = 0; first < pixels; first += run) {
      const int64_t start = input.offset_of((image * channels() + c) * pixels + first);
      for (int64_t i = 0; i < run; ++i)
        total += inputs[input.slot][start + i * input.strides.back()];
    }
    for (int64_t r = 0; r < hidden(); ++r) {
      sums[r] += total / static_cast<double>(pixels) *
                 inputs[hidden_weight.slot][hidden_weight.offset_of(r * channels() + c)];
    }
  }
  const core::TypedExpression activation(hidden_activation, std::vector{DType::f32});
  for (int64_t r = 0; r < hidden(); ++r) {
    const core::TypedExpression::Number sum = sums[r] + hidden_bias_of(inputs, r);
    sums[r] = core::to_double(activation.evaluate({&sum, 1}).front());
  }
  return sums;
}

void SqueezeExcite::reference(std::span<const core::InputValues> inputs,
                              const core::Operand& output, std::span<const int64_t> elements,
                              std::span<double> results) const {
  const EpilogueReference finish(epilogue, inputs, output);
  std::vector<double> activations;
  int64_t image = -1, plane = -1;
  double sum = 0;
  for (size_t i = 0; i < elements.size(); ++i) {
    if (std::exchange(plane, elements[i] / output_pixels()) != elements[i] / output_pixels()) {
      if (image != plane / channels()) activations = hidden_layer(inputs, plane / channels());
      image = plane / channels();
      sum = 0;
      for (int64_t r = 0; r < hidden(); ++r) {
        sum += activations[r] *
               inputs[weight.slot][weight.offset_of(r * channels() + plane % channels())];
      }
    }
    results[i] = finish.value(sum, elements[i], plane % channels());
  }
}

// An image's hidden layer serves all samples that lie in it, and those are many.
int64_t SqueezeExcite::reference_cost() const {
  constexpr int64_t kSamples = 256;
  return hidden() +
         channels() * (input_pixels() + hidden()) * std::min(images(), kSamples) / kSamples;
}

}  // namespace tilewright::kernels
