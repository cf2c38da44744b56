// A configuration of planes.cu, and how it shares out its work and its shared memory.
#pragma once

#include "kernel_sources/convolution/sm90/shape.hpp"

namespace tilewright::kernels::hopper {

constexpr int64_t kStepChannels = 16;
/// The steps of a stage times the taps. More would not fit one box of TMA's.
constexpr int64_t kMostStageWgmmas = 63;

struct PlanesShape {
  static PlanesShape from(const Config& config);
  Config config() const;

  Shape shape;
  int64_t steps;  ///< in a stage of weights
};

/// It refers to `geometry`. The names are those of patch.cu and weights.cu.
struct PlanesLayout {
  PlanesLayout(const Geometry& geometry, const Target& target, const PlanesShape& planes);

  bool fits() const;
  void define(Launch& launch) const;

  const Geometry& geometry;
  Shape shape;
  int64_t steps;
  BoxLoads box_loads;
  int64_t split_channels, block_lines, input_run;
  sm90::Gemm gemm;

 private:
  sm90::Work work() const;
};

/// As `promising_shapes`.
std::vector<PlanesShape> promising_planes(const Convolution& conv, const Target& target);

}  // namespace tilewright::kernels::hopper
