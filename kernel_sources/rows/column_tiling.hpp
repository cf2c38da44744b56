// How a workgroup shares a strip of columns: the host's side of columns.kernel.
#pragma once

#include "kernel_sources/rows/line_plans.hpp"

namespace tilewright::kernels {

/// A problem's lines as columns, in packs of `pack` neighbours.
struct ColumnShape {
  int64_t columns = 0;
  int64_t rows = 0;
  int64_t run = 0;  ///< how many columns lie side by side before there is a gap
  int pack = 1;
  int element_bytes = 0;
  int state_words = 0;
  int band_buffers = 1;
  bool has_light_fold = false;  ///< it leaves registers for the largest workgroups

  int64_t bytes() const { return columns * rows * element_bytes; }
};

/// The widest pack of neighbouring lines that `operand` keeps aligned in every row of `along`.
int aligned_column_pack(const Operand& operand, const Axes& lines, const Axes& along,
                        AxisField stride, int most);

/// `threads` threads stand in layers of `lanes`, and each loads `packs` rows of a tile.
struct ColumnTiling {
  int pack = 1;
  int lanes = 1;
  int threads = 1;
  int packs = 1;

  static ColumnTiling of(const Config& config);
  /// The nearest to a strip of `strip_bytes` that the shape has use for and the target can run.
  static ColumnTiling near(ColumnShape shape, int strip_bytes, int threads, int packs,
                           const Target& target);

  Config config() const;
  Config config(std::string_view name, int64_t value) const;
  int strip() const { return lanes * pack; }
  int tile_rows() const { return threads / lanes * packs; }
  int64_t strips(const ColumnShape& shape) const { return ceil_div(shape.columns, strip()); }
  int64_t tiles(const ColumnShape& shape) const;
  /// A split that fills the device, as far as the scratch for its partial results stays small.
  Split split(const ColumnShape& shape, int state_bytes, int per_unit, const Target& target) const;
  int64_t partial_count(const ColumnShape& shape, const Split& split) const;
  /// Defines the tiling, and sets the grid.
  void apply(Launch& launch, const ColumnShape& shape, const Split& split, Binding binding) const;
};

/// Tilings for a workgroup that walks down the whole of its strip, best guess first.
std::vector<Config> whole_strip_configs(const ColumnShape& shape, const Target& target);
/// Tilings for strips that are split over several workgroups; none if they are too short.
std::vector<Config> split_strip_configs(const ColumnShape& shape, const Target& target);
/// Good if strips of `strip_bytes` give most compute units a workgroup, or are short anyway.
Fit whole_strip_fit(const ColumnShape& shape, int strip_bytes, const Target& target);

}  // namespace tilewright::kernels
