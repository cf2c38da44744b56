// The host's side of stages.cu.
#pragma once

#include <algorithm>

#include "kernel_sources/convolution/weight_gradient/problem.hpp"
#include "kernel_sources/gemm/sm90/gemm.hpp"

namespace tilewright::kernels::weight_gradient::hopper {

constexpr int kSwizzlePeriod = 1024;
constexpr int64_t kMostCoordinate = 1 << 30;

inline bool is_beyond_tma(const WeightGradient& problem) {
  return std::ranges::max(problem.input.shape) > kMostCoordinate ||
         std::ranges::max(problem.gradient.shape) > kMostCoordinate ||
         std::ranges::any_of(problem.axes, &ConvolutionAxis::reaches_far);
}

inline int64_t stages_that_fit(int64_t stage_bytes, const Target& target) {
  constexpr int kBarrierBytes = 1024;
  constexpr int64_t kMostStages = 8;
  const int64_t room = target.dynamic_shared_bytes - kBarrierBytes - kSwizzlePeriod;
  return std::min(room / stage_bytes, kMostStages);
}

/// What a warpgroup's registers hold, beside the others' and the producer's.
constexpr int widest_wgmma(int warpgroups) { return warpgroups > 2 ? 192 : 256; }

/// B is MN-major.
inline void define_stages(Launch& launch, int64_t workgroups, int warpgroups, int64_t shared_bytes,
                          DType dtype, bool a_is_k_major, int wgmma_n) {
  launch.grid(workgroups, 128 * warpgroups + 32)
      .resident_workgroups(1)
      .dynamic_shared(static_cast<int>(shared_bytes) + kSwizzlePeriod);
  gemm::sm90::define_wgmma(
      launch, {.dtype = dtype, .a_is_k_major = a_is_k_major, .b_is_k_major = false, .epilogue = {}},
      wgmma_n);
}

}  // namespace tilewright::kernels::weight_gradient::hopper
