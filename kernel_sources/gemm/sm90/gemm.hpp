// Hopper's GEMM as a plan sees it. A user describes its
// tiles as a Work, and has a Gemm complete the launch of a kernel that defines their loads and
// their destinations.
#pragma once

#include <string>
#include <vector>

#include "kernel_sources/epilogue/epilogue.hpp"
#include "kernel_sources/library.hpp"

namespace tilewright::kernels::gemm::sm90 {

constexpr int kWgmmaM = 64;
constexpr int kWgmmaKBytes = 32;
constexpr int kPanelRows = 64;  ///< of an operand that is not K-major

enum class Schedule {
  single,      ///< a workgroup, or a cluster, for each tile
  persistent,  ///< a workgroup for each multiprocessor, which goes from tile to tile
  ping_pong,   ///< the same, and its two warpgroups take tiles in turn; needs Store::tma
  compact,     ///< as `single`, in half a multiprocessor: the next launch can set up in the other
};

/// The way out of the accumulators, and so which kernel.
enum class Store {
  staged,          ///< warp_specialized.cu
  tma,             ///< tma_store.cu
  reduce_scatter,  ///< reduce_scatter.cu
};

/// How tiles share their loads.
enum class Sharing {
  none,
  resident_a,   ///< as in main_loop.cu
  multicast_a,  ///< as in schedule.cu; these two need Store::tma
  multicast_b,
};

struct Tiling {
  /// Users name the tile's extents and its lines in their own words. `add_to` writes the rest.
  static Tiling from(const Config& config, int tile_m, int line_bytes);
  void add_to(Config& config) const;
  /// Not in a configuration that an earlier release has stored.
  static bool is_in(const Config& config);

  int tile_m() const { return kWgmmaM * m_blocks * m_warpgroups; }
  /// That share a tile.
  int warpgroups() const { return m_warpgroups * n_warpgroups; }
  bool a_is_resident() const { return sharing == Sharing::resident_a; }
  bool stores_by_tma() const { return store == Store::tma; }
  int pair_along_m() const { return sharing == Sharing::multicast_b ? 2 : 1; }
  int pair_along_n() const { return sharing == Sharing::multicast_a ? 2 : 1; }
  int pair() const { return pair_along_m() * pair_along_n(); }

  int m_warpgroups = 1, n_warpgroups = 1;  ///< at most two in all
  int line_bytes = 128;                    ///< of K, in a stage: 32, 64 or 128
  int split = 1;                           ///< split-K: the workgroups of a cluster
  Schedule schedule = Schedule::single;
  Sharing sharing = Sharing::none;
  Store store = Store::staged;
  int m_blocks = 1;  ///< of a warpgroup; 2 needs Store::tma
};

/// The arrangements of warpgroups for a GEMM with that many rows, with no split or schedule yet
/// but for ping-pong.
std::vector<Tiling> arrangements(int64_t rows, int line_bytes, bool may_store_by_tma);

/// Whether tma_store.cu can serve an epilogue whose channels lie along that axis of its tensors.
bool can_store_by_tma(const Epilogue& epilogue, int channel_axis);

/// Whether a network's layer should take its tiles last first. Most kernels write a tensor front to
/// back, which leaves its end in L2. A layer that reads at least as much as it writes starts there,
/// and in turn leaves the front of its own output for the next.
bool reads_last_first(const Target& target, const TensorSpec& input, const TensorSpec& output);

/// The tiles of a launch. The defaults are those of a plain GEMM.
struct Work {
  DType dtype;
  int64_t m_tiles, n_tiles, batch = 1;  ///< GEMMs in all, and the tiles of each
  /// Tiles differ in cost with this period, of which a persistent grid is a multiple.
  int64_t tile_period = 1;
  bool reverses = false;    ///< see `reads_last_first`
  bool is_generic = false;  ///< no constant of its kernel may then depend on the number of tiles
  /// If not 0, tiles that far apart take the same loads of A.
  int64_t a_period = 0;
  bool a_is_constant = false;  ///< the plan then needs `settle_constant_weights`

  int64_t k_blocks;  ///< of `line_bytes`
  /// For each of those. Each load of A is multiplied once, with the last load of B.
  int64_t a_loads = 1, b_loads = 1;
  double live_share = 1;  ///< of the loads, on average: the others are skipped
  bool a_is_k_major = true, b_is_k_major = true;
  /// If not 0, A passes through registers, and a row of it has that many bytes in a stage.
  int64_t a_row_bytes = 0;

  /// The rows in a load of B, the columns that are multiplied, and those of them that are stored.
  int64_t b_rows, multiplied_n, tile_n;

  const Epilogue& epilogue;
  bool output_is_n_major;
  int64_t interleaved_rows = 1;  ///< as in staging.cu
  /// The most outputs that may be stored at once, and the axes of the epilogue's tensors that they
  /// lie along.
  int64_t longest_run;
  AxisRange run_axes;
  /// For a generic kernel whose runs lie along an extent that varies, and so may not be aligned.
  bool has_ragged_runs = false;
  /// As in slabs.cu, and 0 if TMA cannot store the tiles.
  int box_channels = 0;
  /// For the cost model: if a staged line is not contiguous in the output, the size of its parts;
  /// and whether each column has to be tested before it is staged.
  int64_t scattered_bytes = 0;
  bool has_column_gaps = false;
  int64_t rows, moved_bytes;  ///< also for that: of one GEMM, and of the whole problem
};

/// The grid, and how shared memory is shared out.
struct Gemm {
  Gemm(const Target& target, const Tiling& tiling, const Work& work);

  int64_t shared_bytes() const;
  /// A user has a kernel for each Store: `stem`, and that name with an ending.
  std::string kernel_path(std::string_view stem) const;
  /// All but the tensor maps.
  void define(Launch& launch) const;
  /// The same for a kernel that has a main loop of its own.
  void define_without_main_loop(Launch& launch) const;
  /// For tma_store.cu. `axes` are those of the epilogue's tensors, the channels first. A tile has
  /// `box` elements along the next four, `steps` apart.
  void define_epilogue_maps(Launch& launch, const Dims& axes, const Dims& box,
                            const Dims& steps) const;

  const Target& target;
  Tiling tiling;
  Work work;

  bool fits = false;
  int64_t tiles;  ///< with those that only complete a pair
  int64_t wgmma_n;
  bool is_persistent;
  int players;  ///< 2 in ping-pong, and else 1
  int64_t workgroups;

  int64_t a_stage_bytes, b_stage_bytes;
  int64_t a_stages = 0, b_stages = 0;

  bool stages_f32 = false;
  int64_t run = 1;
  int64_t staging_pitch = 0, staging_bytes = 0;
  int64_t box_lines = 0, slabs = 0;  ///< with Store::tma; its slabs are the staging

 private:
  bool is_valid() const;
  int64_t shared_budget() const;
  void lay_out_staging();
  bool lay_out_slabs();
  bool lay_out_inbox();
  bool lay_out_pipelines(int64_t least_stages);
};

/// The parameters of ptx/wgmma.cu, for `n` columns. Of `work` it reads the dtype and the majors.
void define_wgmma(Launch& launch, const Work& work, int64_t n);

}  // namespace tilewright::kernels::gemm::sm90
