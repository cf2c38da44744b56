// About how long Hopper's GEMM takes.
#pragma once

#include <vector>

#include "kernel_sources/gemm/sm90/gemm.hpp"

namespace tilewright::kernels::gemm::sm90 {

struct Estimate {
  double cycles;  ///< good for ranking the tilings of one problem, and for no more
  Tiling tiling;
};

/// The part of the device that clusters of this size fill, since none spans two of its GPCs.
int64_t usable_units(const Target& target, int split);

/// Of one that fits.
double estimate_cycles(const Gemm& gemm);

/// For `tiling` with each split and schedule that fits and may pay.
std::vector<Estimate> estimate_splits(const Target& target, Tiling tiling, const Work& work);

}  // namespace tilewright::kernels::gemm::sm90
