// The variant that serves every convolution.
#include "kernel_sources/convolution/variant.hpp"

namespace tilewright::kernels {
namespace {

constexpr int kThreads = 128;
constexpr int kMostUnrolledProducts = 256;

class Direct final : public ConvolutionVariant {
  std::string_view name() const override { return "direct"; }
  bool has_generic_form() const override { return true; }

  Fit fit(const Convolution&, const Target&) const override { return Fit::possible(); }

  std::vector<Config> configs(const Convolution& conv, const Target&) const override {
    std::vector<Config> result;
    for (const int channels : {4, 8, 1}) {
      if (channels <= conv.output_channels) result.push_back({{"channels", channels}});
    }
    return result;
  }

  Plan plan(const Convolution& conv, const Target&, const Config& config,
            Binding binding) const override {
    const int channels = config["channels"];
    const int64_t threads =
        conv.batch * conv.groups * ceil_div(conv.output_channels, channels) * conv.output_pixels();
    const bool unroll = binding == Binding::specialized &&
                        conv.reference_cost() * channels <= kMostUnrolledProducts;
    const WeightStrides weight = conv.weight_strides();

    Launch launch = convolution_launch("convolution/direct/direct.kernel", conv, binding);
    launch.grid(ceil_div(threads, kThreads), kThreads)
        .constant("RANK", conv.spatial_rank())
        .constant("CHANNELS", channels)
        .constant("BACKWARD", conv.backward)
        .constant("UNROLL_TAPS", unroll)
        .extent("CHANNELS_INNERMOST", conv.output.strides[1] == 1)
        .extent("BATCH", conv.batch)
        .extent("GROUPS", conv.groups)
        .extent("INPUT_CHANNELS", conv.input_channels)
        .extent("OUTPUT_CHANNELS", conv.output_channels)
        .extent("TAPS", conv.taps())
        .extents("INPUT_EXTENT", conv.along_axes(&ConvolutionAxis::input))
        .extents("OUTPUT_EXTENT", conv.along_axes(&ConvolutionAxis::output))
        .extents("FILTER", conv.along_axes(&ConvolutionAxis::filter))
        .extents("STRIDE", conv.along_axes(&ConvolutionAxis::stride))
        .extents("DILATION", conv.along_axes(&ConvolutionAxis::dilation))
        .extents("PAD", conv.along_axes(&ConvolutionAxis::pad_before))
        .address("INPUT", conv.input)
        .extents("INPUT_STRIDE", conv.input.strides)
        .address("WEIGHT", conv.weight)
        .extent("WEIGHT_GROUP_STRIDE", weight.group)
        .extent("WEIGHT_OUTPUT_STRIDE", weight.output_channel)
        .extent("WEIGHT_INPUT_STRIDE", weight.input_channel)
        .extents("TAP_STRIDE", weight.taps);
    conv.epilogue.define(launch);
    return {.launches = {launch}};
  }

  KernelTiling tiling(const Convolution& conv, const Target&, const Config& config) const override {
    return {.pixels = kThreads,
            .input_channels = conv.input_channels,
            .output_channels = config["channels"]};
  }
};

}  // namespace

const Variant* direct_convolution() {
  static const auto* variant = new Direct;
  return variant;
}

}  // namespace tilewright::kernels
