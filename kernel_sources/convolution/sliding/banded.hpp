// What the variants share that take a depthwise filter's rows as banded matrices.
#pragma once

#include <string>

#include "kernel_sources/convolution/sliding/view.hpp"

namespace tilewright::kernels::sliding {

/// Why `conv` is not a large depthwise filter over contiguous rows of 16-bit elements.
std::string obstacle_to_bands(const Convolution& conv);

/// Whether the bands are full enough, and their input quick enough to stage, to beat a row window.
bool suits_bands(const Convolution& conv);

/// The columns that are staged before a tile's first, so that staged packs are aligned.
inline int64_t band_lead(const SlidingAxis& width) { return round_up(width.padding, 8); }

/// The blocks of `k` staged columns that `n` neighbouring outputs read.
inline int64_t band_blocks(const SlidingAxis& width, int64_t n, int64_t k) {
  return ceil_div(band_lead(width) - width.padding + width.reach(n), k);
}

/// On `mma.sync`, and on the portable matrix tile. Rows of other sizes are aligned in other ways,
/// so neither offers a generic form. Both plan one, for a caller that keeps rows to whole packs.
const ConvolutionVariant& native_bands();
const ConvolutionVariant& portable_bands();

}  // namespace tilewright::kernels::sliding
