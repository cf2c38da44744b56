#include "kernel_sources/gemm/checking.hpp"

#include <cmath>
#include <random>

namespace tilewright::kernels::gemm {

void draw_factors(bool is_weight, int64_t terms, core::InputStyle style, uint64_t seed,
                  std::span<double> values) {
  const double scale = is_weight ? 3 / std::sqrt(static_cast<double>(terms)) : 1;
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> uniform(-scale, scale);
  for (double& value : values) {
    value = uniform(random);
    // Sparse and of one sign, as after a ReLU.
    if (style == core::InputStyle::hostile && !is_weight) value = value < 0 ? -0.0 : 64 * value;
  }
}

}  // namespace tilewright::kernels::gemm
