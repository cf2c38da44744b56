// Short rows that pass through shared memory: the host's side of staging.kernel.
#pragma once

#include "kernel_sources/rows/line_plans.hpp"

namespace tilewright::kernels {

struct StagedRows {
  int64_t rows;
  int64_t length;
  int pack;        ///< the elements in 16 bytes
  bool are_dense;  ///< back to back, from an aligned address on

  Fit fit(const Target& target) const;
  std::vector<Config> configs(const Target& target) const;
  /// Defines the tiling, and sets the grid.
  void apply(Launch& launch, const Config& config, const Target& target) const;
};

/// Whether `operand` is its lines back to back, from an aligned address on.
bool has_dense_rows(const Operand& operand, const Axes& lines, const Axis& along, AxisField stride);

}  // namespace tilewright::kernels
