#include "kernel_sources/convolution/variant.hpp"

#include <algorithm>

namespace tilewright::kernels {

bool has_wide_indices(const Convolution& conv) {
  return std::ranges::any_of(conv.axes, &ConvolutionAxis::reaches_far) ||
         core::needs_wide_indices(conv);
}

Launch convolution_launch(std::string_view path, const Convolution& conv, Binding binding) {
  Launch launch(kernel_text(path), binding, has_wide_indices(conv));
  launch.constant("DTYPE", conv.dtype());
  return launch;
}

}  // namespace tilewright::kernels
