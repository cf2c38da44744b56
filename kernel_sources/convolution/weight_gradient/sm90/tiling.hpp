// How boxes.cu cuts up a weight gradient. That file explains the words.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "kernel_sources/convolution/weight_gradient/sm90/stages.hpp"
#include "kernel_sources/convolution/weight_gradient/variant.hpp"

namespace tilewright::kernels::weight_gradient::hopper {

constexpr int kAxes = 4;  ///< width, height, depth and batch
constexpr int kBatch = 3;
using PerAxis = std::array<int64_t, kAxes>;

/// As fold.kernel has them.
struct Cells {
  int64_t pixels, pitch;
  int64_t in_line, in_row;
};

/// The problem as the kernel sees it.
struct Layer {
  explicit Layer(const WeightGradient& problem);

  int64_t block_k() const { return block_groups * problem.output_channels; }
  int64_t block_c() const {
    return folded ? folded->in_line * folded->pitch : block_groups * problem.input_channels;
  }
  int64_t blocks() const { return ceil_div(problem.groups, block_groups); }
  int passes() const { return problem.dtype() == DType::f32 ? 3 : 1; }

  const WeightGradient& problem;
  std::array<ConvolutionAxis, kAxes> axes;
  int64_t block_groups = 1;  ///< so many that each block starts on 16 bytes
  std::optional<Cells> folded;
  bool is_planar;  ///< whether grad_output is read K-major
};

/// What a configuration says.
struct Choice {
  static Choice from(const Config& config);
  Config config() const;

  int k_warpgroups = 1, tap_warpgroups = 1;
  int line_channels = 64;
  int panels = 1;
  /// The axis along which the panels are taps, or kBatch if they are channels. And that along which
  /// the warpgroups' taps lie.
  int panel_axis = kBatch, warpgroup_axis = 0;
  bool batch_innermost = false;
  PerAxis box = {1, 1, 1, 1};
  int64_t splits = 1;
};

struct Tiling : Choice {
  Tiling(const Layer& layer, const Target& target, const Choice& choice);

  int warpgroups() const { return k_warpgroups * tap_warpgroups; }
  int wgmma_n() const { return panels * line_channels; }
  int channel_panels() const { return panel_axis == kBatch ? panels : 1; }
  /// The axes in the order of the lines.
  PerAxis order() const { return batch_innermost ? PerAxis{3, 0, 1, 2} : PerAxis{0, 1, 2, 3}; }

  bool fits = false;
  PerAxis boxes, tile_taps, warpgroup_taps, panel_taps;
  /// The input's box: its lines along each axis, and the pixels between two of them.
  PerAxis input_box, input_steps;
  PerAxis pixel_lines, tap_lines;
  int64_t terms = 1, input_lines = 1, all_boxes = 1;
  int64_t tiles = 1;  ///< of one split
  int64_t stage_bytes = 0, stages = 0;
};

/// The most promising first.
std::vector<Config> search(const Layer& layer, const Target& target);

}  // namespace tilewright::kernels::weight_gradient::hopper
