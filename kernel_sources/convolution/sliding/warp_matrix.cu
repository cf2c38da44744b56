// How a warp holds the fragments of mma.sync, on sm_80 and later. A quad is four neighbouring
// lanes. A lane has elements 2 * quad_member() and the next of row quad_id() in each 8 x 8 block.
#include "common/elements.kernel"
#include "ptx/memory.cu"
#include "ptx/mma_sync.cu"

FN i32 quad_id() { return lane_id() >> 2; }
FN i32 quad_member() { return lane_id() & 3; }

// Word i of member j becomes word j of member i.
FN u32x4 transposed_in_quad(u32x4 words) {
  UNROLL for (i32 bit = 1; bit <= 2; bit *= 2) {
    bool is_upper = (lane_id() & bit) != 0;
    UNROLL for (i32 low = 0; low < 4; ++low) {
      if ((low & bit) != 0) continue;
      u32 received = shuffle_xor(is_upper ? words[low] : words[low + bit], bit);
      words[low] = is_upper ? received : words[low];
      words[low + bit] = is_upper ? words[low + bit] : received;
    }
  }
  return words;
}
