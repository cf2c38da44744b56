// What the sliding-window convolution variants share.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "kernel_sources/convolution/variant.hpp"
#include "kernel_sources/windows/strips.hpp"

namespace tilewright::kernels::sliding {

/// Why `conv` is not a plain pass of a filter over three axes; empty if it is. Backward-input
/// without a stride is one, with the filter flipped.
std::string obstacle_to_sliding(const Convolution& conv);

/// Why the kernels that build on warp_matrix.cu cannot run `conv`, whatever its geometry.
std::string obstacle_to_warp_products(const Convolution& conv, const Target& target);
inline constexpr int kWarp = 32;
/// How many workgroups of so many `warps` fit one of NVIDIA's compute units, and at least 1.
int64_t fitting_workgroups(const Target& target, int64_t warps, int64_t registers, int64_t bytes);

/// The forward pass along depth, height and width.
std::array<SlidingAxis, 3> sliding_axes(const Convolution& conv);

inline bool is_depthwise(const Convolution& conv) {
  return conv.input_channels == 1 && conv.output_channels == 1;
}

inline bool has_contiguous_rows(const Convolution& conv) {
  return conv.input.strides[4] <= 1 && conv.output.strides[4] <= 1;
}

/// Whether matrix units would mostly multiply zeros, or there are none to use.
bool suits_scalar_units(const Convolution& conv, const Target& target);

/// `conv` with its pixels in one row, if it is pointwise and its tensors allow.
Convolution with_joined_pixels(Convolution conv);
/// `conv` with the batch as its height, if it has no height: a tile's rows then share their
/// weights.
Convolution with_batch_as_height(Convolution conv);

/// `conv` as a kernel of this binding has to take it. At other sizes, contiguous rows start and end
/// anywhere, so a generic kernel can count on no alignment of theirs.
Convolution as_bound(Convolution conv, Binding binding);

/// The part of the filter and the input channels that one unrolled step of a kernel covers.
struct FilterStep {
  int64_t channels = 1;
  bool all_layers = true;
  bool all_rows = true;

  /// Gives `launch` the parameters of filter.kernel.
  void define(Launch& launch, const Convolution& conv) const;
};

/// Whether the target's compiler is quick over unrolled code of so many `products` and `accesses`
/// to global memory. A Vulkan driver inlines the branches of every access before it folds any.
bool compiles_quickly(const Target& target, int64_t products, int64_t accesses);

/// A launch of `kernel` with the parameters of weights.kernel, which do not depend on the images.
Launch weights_launch(std::string_view kernel, const Convolution& conv, Binding binding);
/// The same with those of tensors.kernel too.
Launch sliding_launch(std::string_view kernel, const Convolution& conv, Binding binding);

/// `allow_registers`, for a kernel that in its generic form must not depend on its grid.
void allow_registers(Launch& launch, const Target& target, int64_t registers, Binding binding);

inline constexpr AxisRange kAlongChannels = {1, 1};
inline constexpr AxisRange kAlongRow = {4, 4};
inline constexpr AxisRange kAcrossRows = {3, 4};
/// Every sliding kernel starts its accumulators from the bias.
void define_epilogue(Launch& launch, const Convolution& conv, int64_t run, AxisRange axes);

/// How many registers the epilogue holds for each output channel until the end. It does not count a
/// first operand, which most often is the bias.
inline int64_t later_channel_operands(const Convolution& conv) {
  return std::max<int64_t>(std::ssize(conv.epilogue.channel_operands) - 1, 0);
}

/// The tile of a kernel that takes `step`.
StripTile strip_tile(const Convolution& conv, const FilterStep& step, int rows, int columns);

/// The largest divisor of `count` that is at most `limit`, and at least 1.
int64_t largest_divisor(int64_t count, int64_t limit);

/// The size of each of the fewest equal parts, of at most `limit`, that `count` splits into.
inline int64_t equal_part(int64_t count, int64_t limit) {
  return ceil_div(count, ceil_div(count, limit));
}

}  // namespace tilewright::kernels::sliding
