// A convolution as the box kernel sees it.
#pragma once

#include <array>

#include "kernel_sources/convolution/variant.hpp"
#include "kernel_sources/gemm/sm90/tma.hpp"

namespace tilewright::kernels::hopper {

namespace sm90 = gemm::sm90;

enum Axis { kImage, kDepth, kHeight, kWidth, kAxes };
using PerAxis = std::array<int64_t, kAxes>;

constexpr int64_t product(const PerAxis& values) {
  return values[kImage] * values[kDepth] * values[kHeight] * values[kWidth];
}

struct Geometry {
  explicit Geometry(const Convolution& problem);

  Convolution conv;  ///< if it is pointwise, with its pixels as one axis
  /// The width has one phase: a backward convolution's are folded into rows of A.
  std::array<std::vector<AxisPhase>, kAxes> phases;
  int64_t fold = 1;
  PerAxis outputs{};  ///< of the longest phase
  PerAxis taps{};     ///< of the phase that has most
  int element_bytes;
  bool planar_output;  ///< whether it is stored along its pixels
  /// Whether TMA can read the tensor as it lies, with channels innermost.
  bool input_is_ready, weights_are_ready;
  /// Or, for a pointwise convolution, with pixels innermost.
  bool input_is_planar;

  int64_t rows() const { return conv.output_channels * fold; }
  int64_t packed_taps() const;
};

}  // namespace tilewright::kernels::hopper
