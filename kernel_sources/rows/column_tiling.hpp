// How a workgroup shares a slab of columns: the host's side of columns.kernel.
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
  /// Whether `config` has a tiling that is right for the shape, and that the target runs.
  static bool is_in(const Config& config, const ColumnShape& shape, const Target& target);
  /// The nearest to a slab of `slab_bytes` that the shape has use for and the target can run.
  static ColumnTiling near(ColumnShape shape, int slab_bytes, int threads, int packs,
                           const Target& target);

  Config config() const;
  Config config(std::string_view name, int64_t value) const;
  int slab() const { return lanes * pack; }
  int tile_rows() const { return threads / lanes * packs; }
  int64_t slabs(const ColumnShape& shape) const { return ceil_div(shape.columns, slab()); }
  int64_t tiles(const ColumnShape& shape) const;
  /// A split that fills the device, as far as the scratch for its partial results stays small.
  Split split(const ColumnShape& shape, int state_bytes, int per_unit, const Target& target) const;
  int64_t partial_count(const ColumnShape& shape, const Split& split) const;
  /// Defines the tiling, and sets the grid.
  void apply(Launch& launch, const ColumnShape& shape, const Split& split, Binding binding) const;
};

/// Tilings for a workgroup that walks down the whole of its slab, best guess first.
std::vector<Config> whole_slab_configs(const ColumnShape& shape, const Target& target);
/// Tilings for slabs that are split over several workgroups; none if they are too short.
std::vector<Config> split_slab_configs(const ColumnShape& shape, const Target& target);
/// Whether such a configuration, tuned on another shape, serves this one.
bool can_split_slabs(const Config& config, const ColumnShape& shape, const Target& target);
/// Good if slabs of `slab_bytes` give most compute units a workgroup, or are short anyway.
Fit whole_slab_fit(const ColumnShape& shape, int slab_bytes, const Target& target);

}  // namespace tilewright::kernels
