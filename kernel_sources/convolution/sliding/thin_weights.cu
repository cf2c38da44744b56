// The filter of thin.cu as the B operand of its mma. K counts through the filter's rows, and within
// one through its *terms*, which are in the order of the staged input: pixels, and then channels.
//
// If channels come in whole units of eight, a row's terms are just those under its taps. Otherwise
// they are all the elements of the words that the row touches, and some have no weight.
//
// Parameters
//   constant  N_TILES       the mma tiles of eight output channels in one pass
//   constant  PIXEL_PITCH   the elements of a staged pixel
//   constant  SKIPPED       the elements of a staged line that lie before its first window
//   constant  ROW_TERMS     of one row of the filter
//   constant  TAP_DISTANCE  in pixels, along a row
//   address   PACKED        the fragments, as `Fragments` has them
//   require   SIZE_OF(DTYPE) == 2 && GROUPS == 1
//   require   is_power_of_two(N_TILES) && ROW_TERMS % 2 == 0
#include "convolution/sliding/warp_matrix.cu"
#include "convolution/sliding/weights.kernel"

CONST bool HAS_UNITS = INPUT_CHANNELS % 8 == 0;
CONST i32 TERMS = FILTER(0) * FILTER(1) * ROW_TERMS;
CONST i32 K_STEPS = CEIL_DIV(TERMS, 16);
CONST i32 PASS_CHANNELS = 8 * N_TILES;
CONST i32 PASSES = CEIL_DIV(OUTPUT_CHANNELS, PASS_CHANNELS);

// The columns of the tiles are shuffled, so that a lane's accumulators are LANE_RUN neighbouring
// channels and its quad's four times as many. Outputs then leave in wide stores, with no exchange.
CONST i32 LANE_RUN = MIN_OF(2 * N_TILES, 8);
FN i32 channel_in_pass(i32 n_tile, i32 member) {
  return n_tile / 4 * 32 + member * LANE_RUN + n_tile % 4 * 2;
}

// A lane reads its words of this many tiles at once.
CONST i32 READ_TILES = MIN_OF(N_TILES, 2);
struct Fragments {
  u32 words[PASSES][K_STEPS][N_TILES / READ_TILES][32][2 * READ_TILES];
};
