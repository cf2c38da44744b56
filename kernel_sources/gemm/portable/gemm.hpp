// The portable GEMM, and its sm80 form, as a plan sees them. A user fills in a Gemm, starts a
// launch of a kernel that defines its operands and its output, and calls add_launches.
#pragma once

#include "kernel_sources/epilogue/epilogue.hpp"
#include "kernel_sources/library.hpp"

namespace tilewright::kernels::gemm {

enum class Engine {
  matrix,     ///< gemm/portable/matrix.kernel
  pipelined,  ///< gemm/sm80/multistage.cu: matrix units too, fed by cp.async
  registers,  ///< gemm/portable/registers.kernel
};

enum class Loaders {
  standard,  ///< a_loader.kernel and b_loader.kernel
  custom,    ///< the user's own, under the portable main loop
  none,      ///< gemm/portable/unstaged.kernel
};

/// The elements in 16 bytes.
inline int pack_of(DType dtype) { return static_cast<int>(kFullAlignment / size_of(dtype)); }

/// A workgroup's tile. Its parts are subgroups on matrix units, and threads otherwise. With the
/// standard loaders, all but `buffers` are powers of two.
struct Tile {
  static Tile from(const Config& config);
  Config config() const;
  int threads(Engine engine, const Target& target) const;

  int m, n, k;
  int parts_m, parts_n;
  int buffers;
};

/// What a loader moves to shared memory in one step.
struct OperandTile {
  /// `vector` elements of the contiguous axis are loaded at once.
  OperandTile(DType dtype, int64_t rows, int64_t terms, bool is_k_major, int vector);

  bool is_k_major;
  int vector;
  int64_t elements;
  int64_t line_packs;
  int64_t packs;       ///< the room that it takes
  int lanes_down = 0;  ///< as A_LANES_DOWN
  /// For the cost model: how many elements share the work of finding an address, and how many are
  /// read into matrix tiles by the subgroups that cover the tile once.
  int address_run = 8;
  int64_t matrix_reads;
};

/// A batch of GEMMs, cut into tiles.
struct Gemm {
  int threads() const { return tile.threads(engine, target); }
  core::MatrixShape matrix_shape() const { return target.matrix_shape(dtype).value(); }
  /// Of one split.
  int64_t tiles() const { return batch * ceil_div(m, tile.m) * ceil_div(n, tile.n); }
  int64_t shared_bytes() const;
  /// Whether the splits of a tile are added up in the same launch, by the last of them.
  bool joins_splits() const;

  /// Completes `main`, and adds it to the plan. If the splits need a second launch, `add_splits`
  /// follows, whose kernel includes gemm/portable/add_splits.kernel.
  void add_launches(Plan& plan, Launch main, Launch add_splits) const;

  const Target& target;
  DType dtype;
  Engine engine;
  Tile tile;
  int splits;

  int64_t batch, m, n;
  int64_t steps;      ///< along K, in the GEMM that has most
  double mean_steps;  ///< over the batch
  bool unrolls_steps = false;

  Loaders loaders = Loaders::standard;
  OperandTile a, b;
  int64_t own_shared_bytes = 0;  ///< what the user's kernel declares besides
  double packing_bytes = 0;      ///< what an earlier launch moves to prepare the operands

  const Epilogue& epilogue;
  bool output_is_n_major;
  /// The outputs that a thread stores at once, and the axes of the epilogue's tensors that they
  /// lie along.
  int run;
  AxisRange run_axes;
};

/// For a kernel that uses a_loader.kernel without the rest.
void define_a_loader(Launch& launch, const OperandTile& a);

}  // namespace tilewright::kernels::gemm
