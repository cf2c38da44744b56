// The input that a box of pixels reaches in one step. patch_input.kernel has the terms used here.
#pragma once

#include "kernel_sources/convolution/implicit_gemm/layout.hpp"

namespace tilewright::kernels::implicit_gemm {

struct Patch {
  /// A step takes `tap_rows` rows of the filter: one, or all.
  Patch(const Geometry& geometry, int64_t box_rows, int64_t box_columns, int64_t tap_rows);

  int64_t taps() const { return step_taps.product(); }
  /// Under that many rows of the box.
  int64_t rows(int64_t box_rows) const;
  int64_t lines() const;
  /// `geometry` with one tap for each step.
  Geometry in_steps(Geometry geometry) const;

  Dims box, step_taps, unit, pixel_step, tap_step;
};

}  // namespace tilewright::kernels::implicit_gemm
