// Whether a compute unit has room for a GEMM's workgroup, and about how long the GEMM takes.
#pragma once

#include "kernel_sources/gemm/portable/gemm.hpp"

namespace tilewright::kernels::gemm {

/// The most elements in a scratch matrix, so that 32-bit indices reach them all.
constexpr double kMostScratchElements = 1 << 30;

bool fits(const Gemm& gemm);
/// Good for ranking the tilings of one problem on one engine, and for no more.
double cycles_of(const Gemm& gemm);

}  // namespace tilewright::kernels::gemm
