// What the checker needs to know of any problem that is a sum of products.
#pragma once

#include <span>

#include "core/plan/problem.hpp"

namespace tilewright::kernels::gemm {

constexpr double kTf32Tolerance = 2e-3;

/// Values for an input. Weights are scaled so that a sum of `terms` is about 1. A non-finite
/// operand may spread to nearby outputs, so even hostile inputs are finite.
void draw_factors(bool is_weight, int64_t terms, core::InputStyle style, uint64_t seed,
                  std::span<double> values);

}  // namespace tilewright::kernels::gemm
