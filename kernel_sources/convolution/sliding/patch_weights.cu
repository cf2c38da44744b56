// A filter as the A operand of the mma in patches.cu. Its K axis counts units of four input
// channels, through a pixel's units and then through the taps; an mma takes one unit from each quad
// member.
//
// Parameters
//   constant  QUAD_CHANNELS   the neighbouring output channels that a quad takes
//   flag      PACKS_WEIGHTS   whether a launch of its own lays the fragments out
//   address   PACKED          if PACKS_WEIGHTS: where it leaves them
//   require   SIZE_OF(DTYPE) == 2
#include "convolution/sliding/warp_matrix.cu"
#include "convolution/sliding/weights.kernel"

CONST i32 PIXEL_UNITS = CEIL_DIV(INPUT_CHANNELS, 4);
CONST i32 UNITS = FILTER(0) * FILTER(1) * FILTER(2) * PIXEL_UNITS;
CONST i32 K_STEPS = CEIL_DIV(UNITS, 4);
// A warp takes a block of output channels, and each of its quads QUAD_CHANNELS neighbouring ones.
CONST i32 BLOCKS = CEIL_DIV(OUTPUT_CHANNELS, 8 * QUAD_CHANNELS);
CONST i32 M_TILES = CEIL_DIV(QUAD_CHANNELS, 2);

struct Unit {
  i32 z;
  i32 y;
  i32 x;
  i32 part;
  bool exists;
};

FN Unit own_unit(i32 step) {
  u32 number = 4 * step + quad_member();
  u32 tap = min(number, u32(UNITS - 1)) / PIXEL_UNITS;
  return {i32(tap / (FILTER(1) * FILTER(2))), i32(tap / FILTER(2) % FILTER(1)),
          i32(tap % FILTER(2)), i32(number % PIXEL_UNITS), number < UNITS};
}

// Within its group.
FN i32 own_channel(i32 block, i32 i) { return (8 * block + quad_id()) * QUAD_CHANNELS + i; }

FN u32x4 gather_weights(idx group, i32 block, i32 step, i32 m_tile) {
  Unit unit = own_unit(step);
  u64 first =
      element_address(DTYPE, WEIGHT,
                      group * WEIGHT_GROUP_STRIDE + own_channel(block, 0) * WEIGHT_OUTPUT_STRIDE +
                          4 * unit.part * WEIGHT_INPUT_STRIDE + stored_tap_offset(0, unit.z) +
                          stored_tap_offset(1, unit.y) + stored_tap_offset(2, unit.x));
  u32x4 fragment = u32x4(0u);
  UNROLL for (i32 i = 2 * m_tile; i < MIN_OF(2 * m_tile + 2, QUAD_CHANNELS); ++i) {
    UNROLL for (i32 source = 0; source < 4; ++source) {
      u32 bits = 0;
      if (unit.exists && own_channel(block, i) < OUTPUT_CHANNELS &&
          4 * unit.part + source < INPUT_CHANNELS) {
        bits =
            load_pack(DTYPE, first, i * WEIGHT_OUTPUT_STRIDE + source * WEIGHT_INPUT_STRIDE, 1)[0];
      }
      fragment[source / 2 * 2 + i % 2] |= bits << source % 2 * 16;
    }
  }
  return fragment;
}

#if PACKS_WEIGHTS
FN u64 packed_fragment(idx group, i32 block, i32 step, i32 m_tile) {
  i64 number = ((i64(group) * BLOCKS + block) * K_STEPS + step) * M_TILES + m_tile;
  return PACKED + 16 * (32 * number + lane_id());
}
#endif
