// About how long Hopper's GEMM takes.
#pragma once

#include <vector>

#include "kernel_sources/gemm/sm90/gemm.hpp"

namespace tilewright::kernels::gemm::sm90 {

struct Estimate {
  double cycles;  ///< good for ranking the tilings of one problem, and for no more
  Tiling tiling;
};

/// For `tiling` with each split and schedule that fits and may pay.
std::vector<Estimate> estimate_splits(const Target& target, Tiling tiling, const Work& work);

}  // namespace tilewright::kernels::gemm::sm90
