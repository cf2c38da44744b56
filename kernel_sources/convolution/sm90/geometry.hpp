// A convolution as the box kernel sees it.
#pragma once

#include <array>
#include <vector>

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
  /// `fold` is one of `folds_of(problem)`.
  Geometry(const Convolution& problem, int64_t fold);

  Convolution conv;    ///< if it is pointwise, with its pixels as one axis
  bool batch_is_flat;  ///< whether that axis runs through all images
  /// With a fold, the width has one phase.
  std::array<std::vector<AxisPhase>, kAxes> phases;
  int64_t fold;       ///< how many neighbouring output pixels are rows of A
  PerAxis outputs{};  ///< of the longest phase
  PerAxis taps{};     ///< of the phase that has most
  int element_bytes;
  int64_t moved_bytes;
  bool planar_output;  ///< whether it is stored along its pixels
  /// Whether TMA can read the tensor as it lies, with channels innermost.
  bool input_is_ready, weights_are_ready;
  /// Or, for a pointwise convolution, with pixels innermost.
  bool input_is_planar;
  /// Going backward, with the rows of A innermost.
  bool weights_are_transposed;

  int64_t rows() const { return conv.output_channels * fold; }
  /// The taps that A has, in a row of the filter and in all.
  int64_t packed_width() const { return fold > 1 ? taps[kWidth] : conv.axes.back().filter; }
  int64_t packed_taps() const;
  /// How far apart the pixels of a box lie in the output.
  int64_t output_step(int axis) const {
    return (axis == kWidth ? fold : 1) * std::ssize(phases[axis]);
  }
  /// Whether its extents may be other than 1 for this kind of problem.
  bool has_axis(int axis) const;
  /// No block of channels may span two groups, or one group's NaN would reach the other.
  bool takes_lines_of(int bytes) const;
};

/// Why the problem cannot be cut into boxes for the wgmma; empty if it can.
std::string obstacle_to_boxes(const Convolution& conv, const Target& target);

/// The folds that are worth ranking. They do not depend on the batch or the spatial extents.
std::vector<int64_t> folds_of(const Convolution& conv);

}  // namespace tilewright::kernels::hopper
