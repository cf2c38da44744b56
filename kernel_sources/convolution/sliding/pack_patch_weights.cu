// Writes the filter out as fragments, one for each warp, which patches.cu then loads whole.
#include "convolution/sliding/patch_weights.cu"

KERNEL {
  idx rest = idx(workgroup_id()) * SUBGROUPS + subgroup_id();
  i32 m_tile = take_coordinate(rest, M_TILES);
  i32 step = take_coordinate(rest, K_STEPS);
  i32 block = take_coordinate(rest, BLOCKS);
  if (rest >= GROUPS) return;
  UNROLL for (i32 i = 0; i < M_TILES; ++i) {
    if (i != m_tile) continue;
    store_u32x4(packed_fragment(rest, block, step, i), gather_weights(rest, block, step, i));
  }
}
