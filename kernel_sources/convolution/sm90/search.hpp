#pragma once

#include "kernel_sources/convolution/sm90/shape.hpp"

namespace tilewright::kernels::hopper {

/// The shapes that a model of the device expects most of, the best first and no two much alike.
std::vector<Shape> promising_shapes(const Convolution& conv, const Target& target);

}  // namespace tilewright::kernels::hopper
