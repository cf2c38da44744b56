// A convolution as the box kernel sees it, and the shapes that follow from a configuration.
#pragma once

#include <array>

#include "kernel_sources/convolution/variant.hpp"

namespace tilewright::kernels::hopper {

enum Axis { kImage, kDepth, kHeight, kWidth, kAxes };
using PerAxis = std::array<int64_t, kAxes>;

constexpr int64_t product(const PerAxis& values) {
  return values[kImage] * values[kDepth] * values[kHeight] * values[kWidth];
}

constexpr int kMostBoxExtent = 256;  // the copy engine's limit, in input elements
constexpr int kMostColumns = 256;    // of one wgmma
constexpr int kPanelPixels = 64;

struct Geometry {
  explicit Geometry(const Convolution& problem);

  Convolution conv;  ///< if it is pointwise, with its pixels as one axis
  /// The width has one phase: a backward convolution's are folded into rows of the product.
  std::array<std::vector<AxisPhase>, kAxes> phases;
  int64_t fold = 1;
  PerAxis outputs{};  ///< of the longest phase
  PerAxis taps{};     ///< of the phase that has most
  int element_bytes;
  bool planar_output;
  /// Whether the copy engine can read the tensor as it lies, with channels innermost.
  bool input_is_ready, weights_are_ready;
  /// Or, for a pointwise convolution, with pixels innermost.
  bool input_is_planar;

  int64_t rows() const { return conv.output_channels * fold; }
  int64_t packed_taps() const;
};

/// Which axes' taps share one load.
enum class Halo { none, height, both };

struct Shape {
  int row_warpgroups = 1, column_warpgroups = 1;
  PerAxis box{};
  Halo halo = Halo::none;
  int line_bytes = 128;  ///< of channels, in one step of the sum
  int split = 1;         ///< workgroups that share a tile's sum

  static Shape from(const Config& config);
  Config config() const;
};

/// All that the kernel and the cost model need to know of a shape.
struct Layout {
  Layout(const Geometry& geometry, const Target& target, const Shape& shape);

  bool feasible = false;
  PerAxis loaded{}, loads{}, shift{}, tiles{};
  int64_t columns = 0;  ///< of one warpgroup
  int64_t tile_rows = 0, row_tiles = 0, channel_blocks = 0;
  int64_t tile_count = 0, workgroups = 0;
  bool persistent = false;

  bool stage_sums = false;
  int64_t vector = 1;  ///< elements in one store to the output
  int64_t staging_pitch = 0, staging_bytes = 0;

  int64_t input_stage_bytes = 0, weight_stage_bytes = 0;
  int64_t input_stages = 0, weight_stages = 0;

  int64_t ring_bytes() const {
    return input_stages * input_stage_bytes + weight_stages * weight_stage_bytes;
  }
  int64_t staging_offset() const { return persistent ? ring_bytes() : 0; }
  int64_t shared_bytes() const;

 private:
  bool lay_out_loads(const Geometry& geometry, const Shape& shape);
  void lay_out_staging(const Geometry& geometry, const Shape& shape);
  bool lay_out_rings(const Geometry& geometry, const Target& target, const Shape& shape);
};

}  // namespace tilewright::kernels::hopper
