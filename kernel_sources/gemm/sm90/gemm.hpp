// Hopper's GEMM (warp_specialized.cu) as a plan sees it. A user describes its tiles as a Work, and
// has a Gemm complete the launch of a kernel that defines their loads and their destinations.
#pragma once

#include "kernel_sources/epilogue/epilogue.hpp"
#include "kernel_sources/library.hpp"

namespace tilewright::kernels::gemm::sm90 {

constexpr int kWgmmaM = 64;
constexpr int kWgmmaKBytes = 32;
constexpr int kPanelRows = 64;  ///< of an operand that is not K-major

struct Tiling {
  int tile_m() const { return kWgmmaM * m_warpgroups; }
  int warpgroups() const { return m_warpgroups * n_warpgroups; }

  int m_warpgroups = 1, n_warpgroups = 1;  ///< the consumers: at most two in all
  int line_bytes = 128;                    ///< of K, in a stage: 32, 64 or 128
  int split = 1;                           ///< split-K: the workgroups of a cluster
};

/// The tiles of a launch. The defaults are those of a plain GEMM.
struct Work {
  DType dtype;
  int64_t tiles;
  /// Tiles differ in cost with this period, of which a persistent grid is a multiple.
  int64_t tile_period = 1;

  int64_t k_blocks;  ///< of `line_bytes`
  /// For each of those. Each load of A is multiplied once, with the last load of B.
  int64_t a_loads = 1, b_loads = 1;
  double live_share = 1;  ///< of the loads, on average: the others are skipped
  bool a_is_k_major = true, b_is_k_major = true;

  /// The rows in a load of B, the columns that are multiplied, and those of them that are stored.
  int64_t b_rows, multiplied_n, tile_n;

  const Epilogue& epilogue;
  bool output_is_n_major;
  int64_t interleaved_rows = 1;  ///< as in staging.cu
  /// The most outputs that may be stored at once, and the axes of the epilogue's tensors that they
  /// lie along.
  int64_t longest_run;
  AxisRange run_axes;
  /// For the cost model: if a staged line is not contiguous in the output, the size of its parts;
  /// and whether each column has to be tested before it is staged.
  int64_t scattered_bytes = 0;
  bool has_column_gaps = false;
};

/// The grid, and how shared memory is shared out.
struct Gemm {
  Gemm(const Target& target, const Tiling& tiling, const Work& work);

  int64_t shared_bytes() const;
  /// All but the tensor maps.
  void define(Launch& launch) const;

  const Target& target;
  Tiling tiling;
  Work work;

  bool fits = false;
  int64_t wgmma_n;
  bool is_persistent;
  int64_t workgroups;

  int64_t a_stage_bytes, b_stage_bytes;
  int64_t a_stages = 0, b_stages = 0;

  bool stages_f32 = false;
  int64_t run = 1;
  int64_t staging_pitch = 0, staging_bytes = 0;

 private:
  void lay_out_staging();
  bool lay_out_pipelines();
};

}  // namespace tilewright::kernels::gemm::sm90
