#include <tilewright/tiling.hpp>

#include <bit>

#include "core/base/math.hpp"
#include "kernel_sources/convolution/variant.hpp"
#include "ops/call/operator_state.hpp"
#include "ops/call/request.hpp"
#include "ops/runtime/runtime_state.hpp"
#include "ops/syntax/refusal.hpp"

namespace tilewright {
namespace {

using kernels::Convolution;
using kernels::ConvolutionAxis;
using Fields = std::vector<std::pair<std::string, int64_t>>;

template <class Measure>
ConvolutionTiling::Axes last_axes(const Convolution& conv, Measure measure) {
  const auto axes = std::span(conv.axes).last(3);
  return {std::invoke(measure, axes[0]), std::invoke(measure, axes[1]),
          std::invoke(measure, axes[2])};
}

template <class Measure>
ConvolutionTiling::Sides sides(const Convolution& conv, Measure before, Measure after) {
  const ConvolutionTiling::Axes first = last_axes(conv, before);
  const ConvolutionTiling::Axes last = last_axes(conv, after);
  return {first.depth, last.depth, first.height, last.height, first.width, last.width};
}

int64_t gradient_padding_before(const ConvolutionAxis& axis) {
  return (axis.filter - 1) * axis.dilation - axis.pad_before;
}

int64_t gradient_padding_after(const ConvolutionAxis& axis) {
  const int64_t spread_gradient = (axis.input - 1) * axis.stride + 1;
  return axis.output + axis.pad_before - spread_gradient;
}

/// With inputs and outputs named as the kernel sees them.
ConvolutionTiling describe(const Convolution& conv, const kernels::KernelTiling& kernel) {
  const int64_t c0 = kernel.channel_step;
  const auto blocks = [&](int64_t channels) { return core::ceil_div(channels, c0); };
  return {.batch = conv.batch,
          .input_channels = conv.groups * conv.input_channels,
          .output_channels = conv.groups * conv.output_channels,
          .groups = conv.groups,
          .input = last_axes(conv, &ConvolutionAxis::input),
          .output = last_axes(conv, &ConvolutionAxis::output),
          .filter = last_axes(conv, &ConvolutionAxis::filter),
          .stride = last_axes(conv, &ConvolutionAxis::stride),
          .dilation = last_axes(conv, &ConvolutionAxis::dilation),
          .padding = sides(conv, &ConvolutionAxis::pad_before, &ConvolutionAxis::pad_after),
          .c0 = c0,
          .c0_log2 = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(c0))) - 1,
          .input_blocks = conv.groups * blocks(conv.input_channels),
          .output_blocks = conv.groups * blocks(conv.output_channels),
          .workgroup = {kernel.pixels, kernel.input_channels, kernel.output_channels,
                        blocks(kernel.input_channels), blocks(kernel.output_channels), kernel.rows,
                        kernel.depth, kernel.batch},
          .base_m = kernel.base_m,
          .base_n = kernel.base_n,
          .base_k = kernel.base_k,
          .steps_m = kernel.steps_m,
          .steps_n = kernel.steps_n,
          .input_steps_k = kernel.input_steps_k,
          .weight_steps_k = kernel.weight_steps_k,
          .shared_buffers = {kernel.input_shared_buffers, kernel.weight_shared_buffers},
          .register_buffers = {kernel.input_register_buffers, kernel.weight_register_buffers,
                               kernel.accumulator_buffers}};
}

/// A backward kernel reads the forward output's gradient, and writes the forward input's.
void turn_forward(ConvolutionTiling& tiling, const Convolution& conv) {
  std::swap(tiling.input, tiling.output);
  std::swap(tiling.input_channels, tiling.output_channels);
  std::swap(tiling.input_blocks, tiling.output_blocks);
  std::swap(tiling.workgroup.input_channels, tiling.workgroup.output_channels);
  std::swap(tiling.workgroup.input_blocks, tiling.workgroup.output_blocks);
  tiling.grad_output_padding = sides(conv, gradient_padding_before, gradient_padding_after);
}

void add(Fields& fields, const std::string& name, const ConvolutionTiling::Axes& axes) {
  fields.insert(fields.end(), {{name + "_depth", axes.depth},
                               {name + "_height", axes.height},
                               {name + "_width", axes.width}});
}

void add(Fields& fields, const std::string& name, const ConvolutionTiling::Sides& sides) {
  fields.insert(fields.end(), {{name + "_front", sides.front},
                               {name + "_back", sides.back},
                               {name + "_top", sides.top},
                               {name + "_bottom", sides.bottom},
                               {name + "_left", sides.left},
                               {name + "_right", sides.right}});
}

void add(Fields& fields, const std::string& name, const ConvolutionTiling::Buffers& buffers) {
  fields.insert(fields.end(), {{name + "_input", buffers.input},
                               {name + "_weight", buffers.weight},
                               {name + "_accumulator", buffers.accumulator}});
}

void add(Fields& fields, const std::string& name, const ConvolutionTiling::Share& share) {
  fields.insert(fields.end(), {{name + "_m", share.m},
                               {name + "_input_channels", share.input_channels},
                               {name + "_output_channels", share.output_channels},
                               {name + "_input_blocks", share.input_blocks},
                               {name + "_output_blocks", share.output_blocks},
                               {name + "_rows", share.rows},
                               {name + "_depth", share.depth},
                               {name + "_batch", share.batch}});
}

}  // namespace

ConvolutionTiling convolution_tiling(const Runtime& runtime, Device device,
                                     const ProblemLine& problem) {
  const core::Request request = ops::make_request(problem);
  const auto* conv = dynamic_cast<const Convolution*>(request.problem.get());
  if (conv == nullptr) {
    ops::refuse("{}: only a convolution whose output is not empty has a tiling", problem.text());
  }
  core::Device& server = *(device.is_host() ? Device::best() : device).internal();
  const core::Candidate choice = runtime.internal().current_choice(request, server);
  // A plugin's variant does not tell how it cuts up its work.
  const auto* variant = dynamic_cast<const kernels::ConvolutionVariant*>(choice.variant);
  ConvolutionTiling tiling =
      describe(*conv, variant != nullptr ? variant->tiling(*conv, server.target(), choice.config)
                                         : kernels::KernelTiling{});
  if (conv->backward) turn_forward(tiling, *conv);
  tiling.variant = choice.variant->name();
  tiling.config = choice.config.text();
  return tiling;
}

ConvolutionTiling convolution_tiling(const Operator& convolution, const TensorList& inputs) {
  const ProblemLine problem = convolution.problem(inputs);
  const ops::OperatorState& state = convolution.internal();
  return convolution_tiling(state.runtime(), state.serving_device(state.slots(inputs, {})),
                            problem);
}

Fields fields_of(const ConvolutionTiling& tiling) {
  Fields fields = {{"batch", tiling.batch},
                   {"input_channels", tiling.input_channels},
                   {"output_channels", tiling.output_channels},
                   {"groups", tiling.groups}};
  add(fields, "input", tiling.input);
  add(fields, "output", tiling.output);
  add(fields, "filter", tiling.filter);
  add(fields, "stride", tiling.stride);
  add(fields, "dilation", tiling.dilation);
  add(fields, "padding", tiling.padding);
  add(fields, "grad_output_padding", tiling.grad_output_padding);
  fields.insert(fields.end(), {{"c0", tiling.c0},
                               {"c0_log2", tiling.c0_log2},
                               {"input_blocks", tiling.input_blocks},
                               {"output_blocks", tiling.output_blocks}});
  add(fields, "workgroup", tiling.workgroup);
  fields.insert(fields.end(), {{"base_m", tiling.base_m},
                               {"base_n", tiling.base_n},
                               {"base_k", tiling.base_k},
                               {"steps_m", tiling.steps_m},
                               {"steps_n", tiling.steps_n},
                               {"input_steps_k", tiling.input_steps_k},
                               {"weight_steps_k", tiling.weight_steps_k}});
  add(fields, "shared_buffers", tiling.shared_buffers);
  add(fields, "register_buffers", tiling.register_buffers);
  return fields;
}

}  // namespace tilewright
