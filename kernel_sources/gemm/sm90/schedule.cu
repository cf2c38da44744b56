// Which tiles a workgroup takes. The workgroups of a cluster either split K, and so share each
// tile, or are a *pair*: they take tiles 2i and 2i + 1, which have the same loads of one operand.
//
// Parameters
//   extent    TILE_COUNT  of the whole launch
//   extent    WORKGROUPS  the grid
//   flag      PERSISTENT  whether a workgroup goes on to further tiles
//   extent    REVERSES    whether the tiles are taken last first
//   flag      MULTICASTS_A, MULTICASTS_B  which operand a pair shares, if any
//   require   PERSISTENT ? SPLITS == 1 : WORKGROUPS == TILE_COUNT * SPLITS
//   require   if PAIR > 1: CLUSTER_SIZE == PAIR && TILE_COUNT % PAIR == 0 && WORKGROUPS % PAIR == 0
#include "common/types.kernel"
#include "ptx/cluster.cu"

CONST i32 PAIR_ALONG_M = 1 + MULTICASTS_B;
CONST i32 PAIR_ALONG_N = 1 + MULTICASTS_A;
CONST i32 PAIR = PAIR_ALONG_M * PAIR_ALONG_N;
CONST i32 SPLITS = CLUSTER_SIZE / PAIR;
#define ROUND_TILES (u32(WORKGROUPS) / SPLITS)

FN i32 split_rank() { return cluster_rank() % u32(SPLITS); }

// Takes the innermost coordinate off a row-major number.
FN i32 take(u32& number, u32 extent) {
  const u32 coordinate = number % extent;
  number /= extent;
  return coordinate;
}

FN u32 turn_of(u32 round) { return u32(workgroup_id()) / SPLITS + round * ROUND_TILES; }
FN bool has_round(u32 round) { return PERSISTENT ? turn_of(round) < TILE_COUNT : round == 0; }
// Of the workgroup's tile in a round that it has.
FN u32 tile_number(u32 round) {
  return REVERSES ? u32(TILE_COUNT) - 1 - turn_of(round) : turn_of(round);
}

// The user's Tile is made from its number.
template <class Tile, class Visit>
FN void for_each_tile(Visit visit, u32 first_round = 0, u32 round_step = 1) {
  if constexpr (PERSISTENT) {
    NO_UNROLL for (u32 round = first_round; has_round(round); round += round_step)
      visit(Tile(tile_number(round)));
  } else {
    visit(Tile(tile_number(0)));
  }
}
