#include "kernel_sources/convolution/implicit_gemm/patch.hpp"

#include <numeric>

namespace tilewright::kernels::implicit_gemm {

Patch::Patch(const Geometry& geometry, int64_t box_rows, int64_t box_columns, int64_t tap_rows)
    : box{1, box_rows, box_columns}, step_taps{1, tap_rows, geometry.phases[2][0].taps} {
  for (int axis = 0; axis < 3; ++axis) {
    const AxisPhase& phase = geometry.phases[axis][0];
    const int64_t dilation = step_taps[axis] > 1 ? phase.dilation : 0;
    unit.push_back(std::gcd(phase.stride, dilation));
    pixel_step.push_back(phase.stride / unit.back());
    tap_step.push_back(dilation / unit.back());
  }
}

int64_t Patch::rows(int64_t box_rows) const {
  return (box_rows - 1) * pixel_step[1] + (step_taps[1] - 1) * tap_step[1] + 1;
}

int64_t Patch::lines() const {
  const int64_t halo = (step_taps[2] - 1) * tap_step[2] / pixel_step[2];
  return rows(box[1]) * (box[2] + halo) * pixel_step[2];
}

Geometry Patch::in_steps(Geometry geometry) const {
  for (int axis = 0; axis < 3; ++axis) geometry.phases[axis][0].taps /= step_taps[axis];
  return geometry;
}

}  // namespace tilewright::kernels::implicit_gemm
