// The variant that runs a small convolution of contiguous tensors on Hopper, with no repacking.
#include <algorithm>
#include <utility>

#include "kernel_sources/convolution/sm90/planes/layout.hpp"

namespace tilewright::kernels {
namespace {

using namespace hopper;

/// Of one multiprocessor. No tile's loads overlap another's products, so a second wave costs more
/// than repacking does.
constexpr double kFlopsOfOneWave = 20e6;

class HopperPlanes final : public ConvolutionVariant {
  std::string_view name() const override { return "hopper_planes"; }

  Fit fit(const Convolution& conv, const Target& target) const override {
    if (std::string obstacle = obstacle_to_boxes(conv, target); !obstacle.empty()) {
      return Fit::refused(std::move(obstacle));
    }
    if (size_of(conv.dtype()) != 2) return Fit::refused("it needs f16 or bf16");
    if (conv.backward) return Fit::refused("it only goes forward");
    if (conv.input.strides[1] == 1) return Fit::refused("the input is channels-last");
    if (conv.taps() > kMostStageWgmmas) return Fit::refused("the filter has too many taps");
    const TensorSpec& weight = conv.weight;
    if (!weight.is_contiguous() || weight.alignment != kFullAlignment ||
        conv.input_channels * conv.taps() % 8 != 0) {
      return Fit::refused("the weights' rows are not contiguous and aligned");
    }
    const double share = conv.flops() / target.compute_units;
    if (share > 4 * kFlopsOfOneWave) return Fit::refused("the problem is large enough to repack");
    return Fit::good_if(share <= kFlopsOfOneWave && conv.input_channels >= 16 &&
                        conv.output_channels >= 32 && !Geometry(conv, 1).input_is_planar);
  }

  std::vector<Config> configs(const Convolution& conv, const Target& target) const override {
    std::vector<Config> result;
    for (const PlanesShape& shape : promising_planes(conv, target))
      result.push_back(shape.config());
    return result;
  }

  Plan plan(const Convolution& conv, const Target& target, const Config& config,
            Binding binding) const override {
    const Geometry geometry(conv, 1);
    const PlanesLayout layout(geometry, target, PlanesShape::from(config));
    Launch launch = convolution_launch("convolution/sm90/planes/planes.cu", conv, binding);
    layout.define(launch);
    return {.launches = {std::move(launch)}};
  }

  KernelTiling tiling(const Convolution& conv, const Target& target,
                      const Config& config) const override {
    const Geometry geometry(conv, 1);
    const PlanesLayout layout(geometry, target, PlanesShape::from(config));
    const Shape& shape = layout.shape;
    return {.channel_step = layout.steps * kStepChannels,
            .pixels = product(shape.box),
            .input_channels = std::min(conv.input_channels, layout.split_channels),
            .output_channels = shape.tiling.tile_m(),
            .rows = shape.box[kHeight],
            .base_m = layout.gemm.wgmma_n,
            .base_n = sm90::kWgmmaM,
            .base_k = kStepChannels,
            .steps_m = shape.tiling.n_warpgroups,
            .steps_n = shape.tiling.m_warpgroups,
            .input_steps_k = layout.split_channels / kStepChannels,
            .weight_steps_k = layout.steps,
            .weight_shared_buffers = layout.gemm.a_stages,
            .weight_register_buffers = 2};
  }
};

}  // namespace

const Variant* hopper_planes_convolution() {
  static const auto* variant = new HopperPlanes;
  return variant;
}

}  // namespace tilewright::kernels
