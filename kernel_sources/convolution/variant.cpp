#include "kernel_sources/convolution/variant.hpp"

#include <algorithm>

namespace tilewright::kernels {

bool has_wide_indices(const Convolution& conv) {
  const bool far_positions = std::ranges::any_of(conv.axes, [](const ConvolutionAxis& axis) {
    return std::max({axis.pad_before, axis.pad_after, axis.stride, axis.dilation}) >= (1 << 24);
  });
  return far_positions || core::needs_wide_indices(conv);
}

Launch convolution_launch(std::string_view path, const Convolution& conv, Binding binding) {
  Launch launch(kernel_text(path), binding, has_wide_indices(conv));
  launch.constant("DTYPE", conv.dtype());
  return launch;
}

void define_epilogue(Launch& launch, const Convolution& conv) {
  launch.constant("ACTIVATION", static_cast<int>(conv.activation))
      .constant("HAS_BIAS", conv.bias.has_value())
      .constant("HAS_RESIDUAL", conv.residual.has_value())
      .address("OUTPUT", conv.output)
      .extents("OUTPUT_STRIDE", conv.output.strides);
  if (conv.bias) launch.address("BIAS", *conv.bias).extent("BIAS_STRIDE", conv.bias->strides[0]);
  if (conv.residual) {
    launch.address("RESIDUAL", *conv.residual).extents("RESIDUAL_STRIDE", conv.residual->strides);
  }
}

}  // namespace tilewright::kernels
