// The results of a warpgroup's wgmma, and which of them belong to the output. The epilogue's
// channels go along M.
//
// Parameters
//   constant  N_WARPGROUPS, WGMMA_N  warpgroups side by side, and the columns of each
//   constant  TILE_N        how many of those columns are stored
//   function  row_channel   idx row_channel(tile, i32 row): the epilogue's channel, and a valid
//                           one also for rows past the last
//   function  ColumnCursor  walks the wgmma's columns in eights: ColumnCursor(u32 first), `column`,
//                           advance(), is_stored(), stored_column(), and keeps_pairs if columns 2i
//                           and 2i + 1 always stay such a pair
//   require   WGMMA_N % 8 == 0 && WGMMA_N <= 256 && TILE_N <= N_WARPGROUPS * WGMMA_N
#include "gemm/sm90/operands.cu"

// That share a tile.
CONST i32 CONSUMER_WARPS = 4 * M_WARPGROUPS * N_WARPGROUPS;
CONST i32 CONSUMER_THREADS = 32 * CONSUMER_WARPS;

// Broadcast, so that the compiler knows that all lanes agree.
FN i32 uniform_warp() { return shuffle(u32(subgroup_id()), 0); }

// Of one block of 64 rows. A lane has two rows, 8 apart, and two neighbouring columns of every
// eight.
using Accumulators = f32[WGMMA_N / 2];

// The first of this lane's two.
FN i32 row_in_block() { return subgroup_id() % 4 * 16 + lane_id() / 4; }

// The same number, but the compiler cannot hoist what is derived from it out of a loop. Worked out
// ahead for all tiles, the addresses of the accumulators would not fit the registers.
FN u32 opaque(u32 value) {
  asm volatile("" : "+r"(value));
  return value;
}
