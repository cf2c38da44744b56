// How the operands of C (M x N) = A (M x K) * B (K x N) lie in a stage, swizzled as TMA writes them
// and wgmma reads them. A *row* of an operand is one index of M, or of N.
//
//   K-major:    a line of LINE_BYTES for each row
//   otherwise:  panels of 64 rows, each with a line of 128 bytes for each of the TILE_K terms
//
// Parameters
//   dtype     DTYPE         of both operands; f32 is multiplied as TF32
//   constant  M_WARPGROUPS  that share a tile's rows
//   constant  M_BLOCKS      of 64 rows, for each of them
//   constant  LINE_BYTES    of K, in a stage
//   flag      EVICTS_B      whether L2 should let go of B first
//   require   LINE_BYTES == 32 || LINE_BYTES == 64 || LINE_BYTES == 128; the swizzles that exist
#include "common/types.kernel"
#include "ptx/tma.cu"
#include "ptx/wgmma.cu"

CONST i32 TILE_M = 64 * M_BLOCKS * M_WARPGROUPS;
CONST i32 TILE_K = LINE_BYTES / SIZE_OF(DTYPE);
CONST i32 PANEL_ROWS = 64;
CONST i32 PANEL_BYTES = TILE_K * 128;
CONST i32 WGMMA_K_BYTES = 32;

extern __shared__ char dynamic_shared[];

// The swizzle repeats every 1024 bytes.
FN char* aligned_shared() { return dynamic_shared + (-shared_address(dynamic_shared) & 1023); }

// Where a pack of a K-major operand really lies, for threads that write one themselves.
FN u32 swizzled(u32 address) { return address ^ (address >> 3 & (LINE_BYTES - 16)); }

// Loads ROW_COUNT rows of a batch of plain matrices. The map's axes are (term, row, batch...) if it
// is K-major, and else (row, term, batch...).
template <bool IS_K_MAJOR, int ROW_COUNT, bool MULTICAST, bool EVICT_FIRST = false, class... Index>
FN void tma_load_matrix(u32 to, u32 barrier, u64 map, i32 row, i32 term, Index... batch) {
  if (IS_K_MAJOR) return tma_load<MULTICAST, EVICT_FIRST>(to, barrier, map, term, row, batch...);
  UNROLL for (i32 panel = 0; panel < ROW_COUNT / PANEL_ROWS; ++panel) {
    tma_load<MULTICAST, EVICT_FIRST>(to + panel * PANEL_BYTES, barrier, map,
                                     row + panel * PANEL_ROWS, term, batch...);
  }
}

// For the wgmma that starts `k_bytes` into the stage's K.
template <bool IS_K_MAJOR>
FN u64 operand_descriptor(u32 first_row, i32 k_bytes) {
  return IS_K_MAJOR ? wgmma_descriptor(first_row, LINE_BYTES) + k_bytes / 16
                    : wgmma_descriptor(first_row, 128, PANEL_BYTES) + k_bytes / 2 * 128 / 16;
}
