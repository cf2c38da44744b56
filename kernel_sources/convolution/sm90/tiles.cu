// A convolution's tiles. A is the weights, with a row for each output channel, and B the
// input, with a row for each pixel of a *box*. One load brings a box with its *halo*, the
// further pixels that its taps reach, for TILE_K channels. Each tap is then a shift of B's rows:
//
//   0  1  2  3 | 4  5     A box of 2 x 4 under a 3 x 3 filter is loaded as 4 x 6.
//   6  7  8  9 |10 11     The wgmma's columns are rows 0 to 9 of B for the first tap, 1 to 10
//   -----------+          for the second, and 6 to 15 for the fourth. Columns 4 and 5 are
//  12 13 14 15  16 17     multiplied with the rest, and not stored.
//  18 19 20 21  22 23
//
// Lists go by Axis. For phases, see AxisPhase in convolution/problem.hpp.
//
// Parameters
//   constant  GROUPS, INPUT_CHANNELS, OUTPUT_CHANNELS  groups, and the channels of one
//   extent    INPUT_EXTENT(axis), OUTPUT_EXTENT(axis)  of the tensors
//   constant  HAS_AXIS(axis)      0 where both are 1, also in a generic kernel
//   constant  FILTER(axis)        the taps that the weights' tensor map has
//   constant  PHASES(axis)        how many the axis has
//   constant  FOLD                how many neighbouring pixels are rows of A; see output.cu
//   constant  STRIDE(axis), DILATION(axis), TAP_STEP(axis)  what an axis's phases have in common
//   constant  PHASE_TAPS(entry), PHASE_FIRST_INPUT(entry), PHASE_FIRST_TAP(entry)  and what they
//                                 do not: all phases of the first axis, then of the second...
//   constant  BOX(axis)           a tile's pixels
//   constant  LOADED(axis)        those and the halo
//   constant  LOADS(axis)         how many loads an axis's taps need; load i has every LOADS-th tap
#include "gemm/sm90/operands.cu"
#include "gemm/sm90/schedule.cu"

enum Axis { IMAGE, DEPTH, HEIGHT, WIDTH, AXES };

CONST i32 GROUP_ROWS = OUTPUT_CHANNELS * FOLD;
CONST i32 TILE_PHASES = PHASES(DEPTH) * PHASES(HEIGHT) * PHASES(WIDTH);

// How far apart the pixels of a box lie in the output.
FN constexpr i32 output_step(i32 axis) { return (axis == WIDTH ? FOLD : 1) * PHASES(axis); }

FN i32 input_extent(i32 axis) { return HAS_AXIS(axis) ? INPUT_EXTENT(axis) : 1; }
FN i32 output_extent(i32 axis) { return HAS_AXIS(axis) ? OUTPUT_EXTENT(axis) : 1; }

// A generic kernel saves a division there.
FN constexpr bool is_outermost(i32 axis) {
  return (axis <= IMAGE || !HAS_AXIS(IMAGE)) && (axis <= DEPTH || !HAS_AXIS(DEPTH)) &&
         (axis <= HEIGHT || !HAS_AXIS(HEIGHT));
}

struct Tile {
  i32 group, first_row;
  i32 origin[AXES];  // in the outputs of its phase
  i32 phase[AXES];

  FN explicit Tile(u32 number) {
    // Phases differ in length, so each workgroup takes them in turn.
    const u32 round = PERSISTENT ? number / ROUND_TILES : 0;
    const i32 m_in_pair = take(number, PAIR_ALONG_M), n_in_pair = take(number, PAIR_ALONG_N);
    u32 phases = (take(number, TILE_PHASES) + round) % TILE_PHASES;
    first_row =
        (take(number, CEIL_DIV(GROUP_ROWS, PAIR_ALONG_M * TILE_M)) * PAIR_ALONG_M + m_in_pair) *
        TILE_M;
    group = take(number, GROUPS);
    // The last box of a pair may lie past the end.
    number = number * PAIR_ALONG_N + n_in_pair;
    UNROLL for (i32 axis = WIDTH; axis >= IMAGE; --axis) {
      const u32 boxes = CEIL_DIV(u32(output_extent(axis)), output_step(axis) * BOX(axis));
      origin[axis] = (is_outermost(axis) ? number : take(number, boxes)) * BOX(axis);
      if (is_outermost(axis)) number = 0;
      phase[axis] = take(phases, PHASES(axis));
    }
  }

  template <int axis>
  FN i32 phase_entry() const {
    return 1 + (axis > DEPTH ? PHASES(DEPTH) : 0) + (axis > HEIGHT ? PHASES(HEIGHT) : 0) +
           phase[axis];
  }
};

// In a load's pixels, from one of its taps to the next.
FN constexpr i32 tap_shift(i32 axis) { return LOADS(axis) * DILATION(axis) / STRIDE(axis); }
