// The same as boxes_tma_store.cu, and each tile leaves a state for each of its rows. A *part* of a
// channel is one phase of one box.
//
// Parameters
//   address  STATES     [image][channel][part]
//   extent   PARTS      of a channel, in one image or in all
//   flag     PER_IMAGE  whether each image has its own states; a box then lies in one
//   require  !OUTPUT_IS_N_MAJOR
#include "convolution/sm90/loads.cu"
#include "convolution/sm90/output.cu"

// 0 for a row past the last, and for a tile that only completes a pair.
FN u64 state_address(const Tile& tile, i32 row) {
  if (tile.first_row + row >= GROUP_ROWS) return 0;
  i32 part = 0;
  UNROLL for (i32 axis = IMAGE; axis < AXES; ++axis) {
    const u32 boxes = CEIL_DIV(u32(output_extent(axis)), output_step(axis) * BOX(axis));
    const u32 box = u32(tile.origin[axis]) / BOX(axis);
    if (box >= boxes) return 0;
    if (axis > IMAGE || !PER_IMAGE) part = (part * boxes + box) * PHASES(axis) + tile.phase[axis];
  }
  part = part * FOLD + (FOLD == 1 ? 0 : u32(tile.first_row + row) / OUTPUT_CHANNELS);
  const i64 image = PER_IMAGE ? tile.origin[IMAGE] : 0;
  return STATES +
         16 * ((image * (GROUPS * OUTPUT_CHANNELS) + row_channel(tile, row)) * PARTS + part);
}

#include "gemm/sm90/moments.cu"

#include "gemm/sm90/tma_store.cu"
