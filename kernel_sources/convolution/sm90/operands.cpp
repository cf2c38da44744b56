#include "kernel_sources/convolution/sm90/operands.hpp"

#include <utility>

#include "kernel_sources/convolution/sm90/channels_last.hpp"

namespace tilewright::kernels::hopper {
namespace {

using sm90::TmaTensor;

constexpr int kThreads = 256;
constexpr int kSectorBytes = 32;

TmaTensor weights_as_they_lie(const Convolution& conv) {
  const Dims& strides = conv.weight.strides;
  const int64_t tap_stride = strides[4] != 0   ? strides[4]
                             : strides[3] != 0 ? strides[3]
                                               : strides[2];
  return {conv.weight,
          {conv.weight.shape[1], conv.taps(), conv.weight.shape[0]},
          {1, tap_stride, strides[0]}};
}

int64_t define_weight_repack(Launch& launch, const Geometry& geometry, const TmaTensor& packed) {
  const Convolution& conv = geometry.conv;
  const WeightStrides strides = conv.weight_strides();
  const ConvolutionAxis& width = conv.axes.back();
  const AxisPhase& folded = geometry.phases[kWidth].front();
  launch.constant("BACKWARD", conv.backward)
      .constant("OUTPUT_IS_N_MAJOR", geometry.planar_output)
      .constant("GROUPS", conv.groups)
      .constant("INPUT_CHANNELS", conv.input_channels)
      .constant("OUTPUT_CHANNELS", conv.output_channels)
      .constant("FOLD", geometry.fold)
      .constant("FIRST_OFFSET", folded.first_input)
      .constant("OFFSET_STEP", folded.dilation)
      .constant("WIDTH_PAD", width.pad_before)
      .constant("WIDTH_STRIDE", width.stride)
      .constant("WIDTH_DILATION", width.dilation)
      .constant("FILTER_WIDTH", width.filter)
      .constant("FILTER_HEIGHT", conv.axes[1].filter)
      .constant("PACKED_WIDTH", geometry.packed_width())
      .constant("PACKED_TAPS", geometry.packed_taps())
      .constant("WEIGHT_GROUP_STRIDE", strides.group)
      .constant("WEIGHT_OUTPUT_STRIDE", strides.output_channel)
      .constant("WEIGHT_INPUT_STRIDE", strides.input_channel)
      .constants("TAP_STRIDE", strides.taps)
      .address("WEIGHT", conv.weight)
      .address("PACKED_WEIGHT", packed.place);
  return ceil_div(packed.shape.product() * geometry.element_bytes / 16, kThreads);
}

// Either of the two may be null.
Launch repack(const Geometry& geometry, Binding binding, const TmaTensor* input,
              const TmaTensor* weights) {
  const auto is_large = [](const TmaTensor* source) {
    return source != nullptr && source->shape.product() > (1 << 30);
  };
  Launch launch(kernel_text("convolution/sm90/repack.kernel"), binding,
                core::needs_wide_indices(geometry.conv) || is_large(input) || is_large(weights));
  const int64_t for_weights =
      weights != nullptr ? define_weight_repack(launch, geometry, *weights) : 0;
  int64_t threads = 0;
  if (input != nullptr) {
    threads = define_channels_last(launch, binding, geometry.conv.input,
                                   {input->place, input->shape[0], 16 / geometry.element_bytes});
  }
  return launch.grid(for_weights + ceil_div(threads, kThreads), kThreads)
      .constant("DTYPE", geometry.conv.dtype())
      .constant("REPACK_INPUT", input != nullptr)
      .constant("WEIGHT_WORKGROUPS", for_weights);
}

}  // namespace

Sources prepare_sources(const Geometry& geometry, Binding binding, Plan& plan) {
  const Convolution& conv = geometry.conv;
  const auto padded = [&](int64_t channels) {
    return round_up(channels, kSectorBytes / geometry.element_bytes);
  };
  Sources sources{geometry.input_is_planar ? TmaTensor::of(conv.input, {4, 1, 0})
                                           : TmaTensor::of(conv.input, {1, 4, 3, 2, 0}),
                  weights_as_they_lie(conv)};
  const TmaTensor* input = nullptr;
  const TmaTensor* weights = nullptr;
  if (!geometry.input_is_ready && !geometry.input_is_planar) {
    Dims shape = sources.input.shape;
    shape[0] = padded(shape[0]);
    sources.input =
        TmaTensor::dense(plan.add_scratch(shape.product() * geometry.element_bytes), shape);
    input = &sources.input;
  }
  if (!geometry.weights_are_ready) {
    const Dims shape = {padded(conv.input_channels), geometry.packed_taps(),
                        conv.groups * geometry.rows()};
    const int64_t bytes = shape.product() * geometry.element_bytes;
    sources.weights = TmaTensor::dense(
        conv.constant_weight ? plan.add_packed(bytes) : plan.add_scratch(bytes), shape);
    weights = &sources.weights;
  }
  // Weights that may change share the input's launch.
  if (weights != nullptr && conv.constant_weight) {
    // No size bears on it, so all forms of a layer share the packed weights.
    plan.packing.push_back(
        repack(geometry, Binding::specialized, nullptr, std::exchange(weights, nullptr)));
  }
  if (input != nullptr || weights != nullptr)
    plan.launches.push_back(repack(geometry, binding, input, weights));
  return sources;
}

}  // namespace tilewright::kernels::hopper
