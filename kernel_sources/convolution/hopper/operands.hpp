#pragma once

#include "kernel_sources/convolution/hopper/geometry.hpp"

namespace tilewright::kernels::hopper {

/// A tensor that the copy engine can read: the caller's, or a repacked copy.
struct Source {
  Place place;
  Dims shape, strides;  ///< in elements, innermost first
};

struct Sources {
  Source input;    ///< channel, width, height, depth, image; if planar: pixel, channel, image
  Source weights;  ///< channel, tap, row
};

/// Adds to `plan` what repacking the tensors need, if any.
Sources prepare_sources(const Geometry& geometry, Plan& plan);

}  // namespace tilewright::kernels::hopper
