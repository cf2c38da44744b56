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
  std::string sum = conv.bias ? "add(acc,bias)" : "acc";
  if (conv.residual) sum = "add(" + sum + ",residual)";
  const std::string known[] = {sum, "relu(" + sum + ")", "silu(" + sum + ")", "gelu(" + sum + ")"};
  const auto* activation = std::ranges::find(known, conv.epilogue.expression.text());
  // A kernel that cannot apply the epilogue does not compile.
  launch
      .define("ACTIVATION", activation == std::end(known) ? "unknown_epilogue"
                                                          : std::to_string(activation - known))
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
