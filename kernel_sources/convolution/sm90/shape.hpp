// A configuration of the box convolution, and the work that it gives Hopper's GEMM.
#pragma once

#include "kernel_sources/convolution/sm90/geometry.hpp"
#include "kernel_sources/gemm/sm90/gemm.hpp"

namespace tilewright::kernels::hopper {

/// The least extent that covers `total` in as few tiles as `most` does.
constexpr int64_t balanced(int64_t total, int64_t most) {
  return ceil_div(total, ceil_div(total, std::clamp<int64_t>(most, 1, total)));
}

/// Which axes' taps share one load.
enum class Halo { none, height, both };

struct Shape {
  static Shape from(const Config& config);
  Config config() const;

  sm90::Tiling tiling;
  PerAxis box{};
  Halo halo = Halo::none;
  int64_t fold = 1;
};

/// How TMA brings a box's input. The names are those of tiles.cu.
struct BoxLoads {
  BoxLoads(const Geometry& geometry, const Shape& shape);

  PerAxis loaded{}, loads{};
  bool is_within_tma_limits = true;
};

/// It refers to `geometry`.
sm90::Work work_of(const Geometry& geometry, const Shape& shape, const BoxLoads& box_loads,
                   Binding binding = Binding::specialized);

/// The parameters of tiles.cu.
void define_tiles(Launch& launch, const Geometry& geometry, const Shape& shape,
                  const BoxLoads& box_loads);

}  // namespace tilewright::kernels::hopper
