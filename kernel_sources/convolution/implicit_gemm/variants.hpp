// The variants that compute a convolution on the portable GEMM.
#pragma once

#include "kernel_sources/library.hpp"

namespace tilewright::kernels {

/// In order of preference.
std::vector<const Variant*> gemm_convolutions();

}  // namespace tilewright::kernels
