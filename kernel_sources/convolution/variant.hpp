// What the convolution variants share.
#pragma once

#include "kernel_sources/convolution/problem.hpp"
#include "kernel_sources/library.hpp"

namespace tilewright::kernels {

/// How a configuration cuts up the work. What a variant has no use for stays 1.
struct KernelTiling {
  int64_t channel_step = 1;  ///< input channels in one K step
  /// One workgroup's share.
  int64_t pixels = 1, input_channels = 1, output_channels = 1, rows = 1, depth = 1, batch = 1;
  /// The innermost matrix tile. M counts pixels and N output channels.
  int64_t base_m = 1, base_n = 1, base_k = 1;
  /// How many of those a staged tile holds.
  int64_t steps_m = 1, steps_n = 1, input_steps_k = 1, weight_steps_k = 1;
  int64_t input_shared_buffers = 1, weight_shared_buffers = 1;
  int64_t input_register_buffers = 1, weight_register_buffers = 1, accumulator_buffers = 1;
};

class ConvolutionVariant : public core::VariantOf<Convolution> {
 public:
  virtual KernelTiling tiling(const Convolution& conv, const Target& target,
                              const Config& config) const = 0;
};

/// Whether the tensors or the padding need 64-bit indices.
bool has_wide_indices(const Convolution& conv);

/// A launch of `path` with DTYPE defined, and indices that are wide enough.
Launch convolution_launch(std::string_view path, const Convolution& conv, Binding binding);

}  // namespace tilewright::kernels
