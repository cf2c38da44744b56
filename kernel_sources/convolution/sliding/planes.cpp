// Large depthwise filters in any layout: banded products, between copies to and from planes.
#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "kernel_sources/configs.hpp"
#include "kernel_sources/convolution/sliding/banded.hpp"

namespace tilewright::kernels::sliding {
namespace {

constexpr int kBlockPixels = 8;

/// `image` as planes.kernel has it.
Operand as_planes(Operand image, DType dtype) {
  image.dtype = dtype;
  image.alignment = kFullAlignment;
  image.shape[2] = 1;
  image.shape[4] = round_up(image.shape[4], kBlockPixels);
  int64_t stride = 1;
  for (int axis = 4; axis >= 0; --axis) {
    image.strides[axis] = stride;
    stride *= image.shape[axis];
  }
  return image;
}

/// From planes to planes. An epilogue that needs other tensors is left to the copy back, in f32.
Convolution between_planes(Convolution conv) {
  const bool keeps_epilogue = conv.epilogue.is_channelwise();
  conv.input = as_planes(conv.input, conv.dtype());
  conv.output = as_planes(conv.output, keeps_epilogue ? conv.dtype() : DType::f32);
  conv.axes[2].input = conv.input.shape[4];
  conv.axes[2].output = conv.output.shape[4];
  if (!keeps_epilogue) conv.epilogue = {};
  conv.epilogue.outputs = {conv.output};
  return conv;
}

/// Gives `launch` its grid, and the parameters of planes.kernel.
void define_planes(Launch& launch, const Target& target, const Operand& image, const Place& planes,
                   int64_t block_channels) {
  constexpr int kThreads = 128;
  constexpr int kMostLanes = 4;
  const int threads = workgroup_size_near(kThreads, target);
  const int64_t packs = image.shape[1] / block_channels;
  const int64_t count =
      image.shape[0] * packs * image.shape[3] * ceil_div(image.shape[4], kBlockPixels);
  launch.grid(ceil_div(count, threads), threads)
      .address("PLANES", planes)
      .constant("ALL_PLANES", image.shape[1])
      .extent("HEIGHT", image.shape[3])
      .extent("WIDTH", image.shape[4])
      .constant("BLOCK_CHANNELS", block_channels)
      .constant("LANES", image.strides[1] == 1 ? core::power_of_two_factor(packs, kMostLanes) : 1)
      .extent("BLOCK_COUNT", count);
}

Launch copy_to(const Place& planes, const Convolution& conv, const Target& target,
               Binding binding) {
  Launch launch = convolution_launch("convolution/sliding/to_planes.kernel", conv, binding);
  define_planes(launch, target, conv.input, planes, widest_pack(conv.input, 1));
  return launch.address("INPUT", conv.input).extents("INPUT_STRIDE", conv.input.strides);
}

Launch copy_from(const Place& planes, DType dtype, const Convolution& conv, const Target& target,
                 Binding binding) {
  const Epilogue rest =
      conv.epilogue.is_channelwise() ? Epilogue{.outputs = {conv.output}} : conv.epilogue;
  const int run = rest.longest_run(kAlongChannels);
  Launch launch(kernel_text("convolution/sliding/from_planes.kernel"), binding,
                has_wide_indices(conv));
  define_planes(launch, target, conv.output, planes, run);
  rest.define(launch, {.run = run, .axes = kAlongChannels});
  return launch.constant("PLANE_DTYPE", dtype);
}

const ConvolutionVariant& bands_for(const Target& target) {
  return target.cuda_architecture() >= 80 ? native_bands() : portable_bands();
}

class RepackedBands final : public ConvolutionVariant {
 public:
  std::string_view name() const override { return "repacked_banded_depthwise"; }
  bool has_generic_form() const override { return true; }

  Fit fit(const Convolution& conv, const Target& target) const override {
    constexpr int64_t kFewestTaps = 64;
    constexpr int64_t kMostElements = 1 << 30;
    if (std::string obstacle = obstacle_to_sliding(conv); !obstacle.empty()) {
      return Fit::refused(std::move(obstacle));
    }
    const Convolution view = between_planes(conv);
    Fit fit = bands_for(target).fit(view, target);
    if (fit.level == Fit::Level::refused) return fit;
    if (conv.taps() < kFewestTaps) return Fit::refused("the filter has fewer than 64 taps");
    if (std::max(view.input.elements(), view.output.elements()) > kMostElements) {
      return Fit::refused("a copy would have over 2^30 elements");
    }
    if (configs(conv, target).empty()) return Fit::refused("the bands do not fit shared memory");
    return fit;
  }

  std::vector<Config> configs(const Convolution& conv, const Target& target) const override {
    std::vector<Config> configs = bands_for(target).configs(between_planes(conv), target);
    std::erase_if(configs, [&](const Config& config) { return !can_reuse(conv, target, config); });
    return first_of(std::move(configs), has_contiguous_rows(conv) ? 1 : 3);
  }

  bool can_reuse(const Convolution& conv, const Target& target,
                 const Config& config) const override {
    return bands_for(target).can_reuse(between_planes(conv), target, config);
  }

  Plan plan(const Convolution& conv, const Target& target, const Config& config,
            Binding binding) const override {
    const Convolution view = between_planes(conv);
    Plan plan = bands_for(target).plan(view, target, config, binding);
    const auto add_planes = [&](const Operand& image) {
      const Place planes = plan.add_scratch(image.elements() * size_of(image.dtype));
      plan.launches.front().redirect(image, planes);
      return planes;
    };
    const Place inputs = add_planes(view.input);
    const Place outputs = add_planes(view.output);
    plan.launches = {copy_to(inputs, conv, target, binding), plan.launches.front(),
                     copy_from(outputs, view.output.dtype, conv, target, binding)};
    return plan;
  }

  KernelTiling tiling(const Convolution& conv, const Target& target,
                      const Config& config) const override {
    return bands_for(target).tiling(between_planes(conv), target, config);
  }
};

}  // namespace
}  // namespace tilewright::kernels::sliding

namespace tilewright::kernels {

const Variant* repacked_banded_depthwise_convolution() { return new sliding::RepackedBands; }

}  // namespace tilewright::kernels
