// Which tiles a workgroup takes. For split-K, the workgroups of a cluster share each tile.
//
// Parameters
//   constant  TILE_COUNT  of the whole launch
//   constant  WORKGROUPS  the grid
//   flag      PERSISTENT  whether a workgroup goes on to further tiles
//   require   PERSISTENT ? CLUSTER_SIZE == 1 : WORKGROUPS == TILE_COUNT * CLUSTER_SIZE
#include "common/types.kernel"
#include "ptx/cluster.cu"

CONST i32 CLUSTERS = WORKGROUPS / CLUSTER_SIZE;

// Takes the innermost coordinate off a row-major number.
FN i32 take(u32& number, u32 extent) {
  const u32 coordinate = number % extent;
  number /= extent;
  return coordinate;
}

// The user's Tile is made from its number.
template <class Tile, class Visit>
FN void for_each_tile(Visit visit) {
  const u32 first = u32(workgroup_id()) / CLUSTER_SIZE;
  if constexpr (PERSISTENT) {
    NO_UNROLL for (u32 number = first; number < TILE_COUNT; number += CLUSTERS)
      visit(Tile(number));
  } else {
    visit(Tile(first));
  }
}
