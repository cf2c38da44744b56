#pragma once

#include "kernel_sources/convolution/sm90/geometry.hpp"

namespace tilewright::kernels::hopper {

/// What TMA reads: the caller's tensors, or repacked copies.
struct Sources {
  sm90::TmaTensor
      input;  ///< channel, width, height, depth, image; if planar: pixel, channel, image
  sm90::TmaTensor weights;  ///< channel, tap, row; if transposed, the reverse
};

/// Adds to `plan` what repacking the tensors need, if any.
Sources prepare_sources(const Geometry& geometry, Binding binding, Plan& plan);

}  // namespace tilewright::kernels::hopper
