// The host's side of windows/tiles.kernel and windows/strips.kernel.
#pragma once

#include "kernel_sources/library.hpp"

namespace tilewright::kernels {

/// Windows that slide along one axis.
struct SlidingAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t taps = 1;
  int64_t step = 1;
  int64_t padding = 0;  ///< before the input; not negative
  int64_t dilation = 1;

  /// The inputs from the first tap of `count` neighbouring windows to their last.
  int64_t reach(int64_t count = 1) const { return (count - 1) * step + (taps - 1) * dilation + 1; }
};

/// The most elements, up to 16 bytes, of an aligned pack along `axis` that divides the axis.
int widest_pack(const TensorSpec& spec, int axis);

/// A thread's tile of `rows` x `columns` outputs, over the last two axes of two tensors.
struct StripTile {
  TensorSpec input;
  TensorSpec output;
  SlidingAxis height;
  SlidingAxis width;
  int rows = 1;
  int columns = 1;  ///< a power of two, of at most 16 bytes
  /// Whether loads are as wide as aligned rows would allow. The kernel then has to check the rows.
  bool expects_aligned_rows = false;

  /// Why no tile of this geometry makes a kernel of a sane size; empty if some do.
  std::string obstacle() const;
  int max_columns() const { return kFullAlignment / size_of(input.dtype); }
  /// The fewest columns, up to `limit`, with which loads are as wide as the input allows.
  int columns_for_widest_loads(int limit) const;
  /// The elements in one load.
  int vector() const;
  /// The input rows that a tile loads.
  int64_t slots() const;
  /// About how many registers one of them takes.
  int64_t strip_words() const;

  int64_t column_tiles() const { return ceil_div(width.output, columns); }
  int64_t row_tiles() const { return ceil_div(height.output, rows); }
  /// The part of the tiles' outputs that exist.
  double utilization() const;

  void define_geometry(Launch& launch) const;
  /// With `packed_words`, a kernel that fills the strips itself gets whole words from the first
  /// tap.
  void define(Launch& launch, bool packed_words = false) const;
};

}  // namespace tilewright::kernels
