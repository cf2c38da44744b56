// A convolution's tiles and loads. A is the weights, with a row for each output channel, and B the
// input, with a row for each pixel of a *box*. One TMA load brings a box with its *halo*, the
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
//   flag      A_IS_K_MAJOR        0 if the weights are read with their rows innermost
//   flag      B_IS_K_MAJOR        0 if a 1x1 filter's input is read with its pixels innermost
//   flag      A_IS_RESIDENT       as in gemm/sm90/main_loop.cu
//   constant  B_ROWS              the pixels of one load
//   tensor_map  A_MAP, B_MAP      (channel, tap, row) or the reverse, and (channel, width, height,
//                                 depth, image)
//   require   B_ROWS == LOADED(0) * LOADED(1) * LOADED(2) * LOADED(3)
#include "gemm/sm90/operands.cu"
#include "gemm/sm90/schedule.cu"

enum Axis { IMAGE, DEPTH, HEIGHT, WIDTH, AXES };

CONST i32 GROUP_ROWS = OUTPUT_CHANNELS * FOLD;
CONST i32 CHANNEL_BLOCKS = CEIL_DIV(INPUT_CHANNELS, TILE_K);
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

struct Load {
  i32 origin[AXES];  // in the input
  i32 taps[AXES];    // how many it feeds
  i32 first_tap[AXES];
  i32 channel;
};

// The loads along one axis. TMA fills the padding with zeros, and loads wholly in it are skipped,
// unless tiles share their loads of A.
template <int axis, class Visit>
FN void for_each_offset(const Tile& tile, Load& load, Visit visit) {
  const i32 entry = tile.phase_entry<axis>();
  const i32 taps = PHASE_TAPS(entry);
  NO_UNROLL for (i32 i = 0; i < min(taps, LOADS(axis)); ++i) {
    const i32 origin =
        tile.origin[axis] * STRIDE(axis) + PHASE_FIRST_INPUT(entry) + i * DILATION(axis);
    const bool is_padding =
        origin >= input_extent(axis) || origin + (LOADED(axis) - 1) * STRIDE(axis) < 0;
    if (is_padding && !A_IS_RESIDENT && !MULTICASTS_A) continue;
    load.origin[axis] = origin;
    load.taps[axis] = LOADED(axis) == BOX(axis) ? 1 : CEIL_DIV(u32(taps - i), LOADS(axis));
    load.first_tap[axis] = PHASE_FIRST_TAP(entry) + i * TAP_STEP(axis);
    visit();
  }
}

// Split-K: the workgroups of a cluster take a tile's loads in turn.
template <class Visit>
FN void for_each_b(const Tile& tile, Visit visit) {
  Load load;
  load.origin[IMAGE] = tile.origin[IMAGE];
  i32 block = split_rank();
  for_each_offset<DEPTH>(tile, load, [&] {
    for_each_offset<HEIGHT>(tile, load, [&] {
      for_each_offset<WIDTH>(tile, load, [&] {
        NO_UNROLL for (; block < CHANNEL_BLOCKS; block += SPLITS) {
          load.channel = block * TILE_K;
          visit(load);
        }
        block -= CHANNEL_BLOCKS;
      });
    });
  });
}

// In a load's pixels, from one of its taps to the next.
FN constexpr i32 tap_shift(i32 axis) { return LOADS(axis) * DILATION(axis) / STRIDE(axis); }

// Visits each tap that the load feeds, by its number in the weights.
template <class Visit>
FN void for_each_a(const Load& load, Visit visit) {
  NO_UNROLL for (i32 j = 0; j < load.taps[HEIGHT]; ++j) {
    const i32 y = load.first_tap[HEIGHT] + j * LOADS(HEIGHT) * TAP_STEP(HEIGHT);
    NO_UNROLL for (i32 i = 0; i < load.taps[WIDTH]; ++i) {
      const i32 x = load.first_tap[WIDTH] + i * LOADS(WIDTH) * TAP_STEP(WIDTH);
      visit((load.first_tap[DEPTH] * FILTER(HEIGHT) + y) * FILTER(WIDTH) + x,
            j * tap_shift(HEIGHT) * LOADED(WIDTH) + i * tap_shift(WIDTH));
    }
  }
}

FN void load_a(u32 to, u32 barrier, const Tile& tile, const Load& load, i32 tap) {
  const u64 map = argument_address(A_MAP);
  if (A_IS_K_MAJOR) {
    return tma_load<MULTICASTS_A>(to, barrier, map, load.channel, tap,
                                  tile.group * GROUP_ROWS + tile.first_row);
  }
  UNROLL for (i32 panel = 0; panel < TILE_M / PANEL_ROWS; ++panel) {
    tma_load<MULTICASTS_A>(to + panel * PANEL_BYTES, barrier, map,
                           tile.first_row + panel * PANEL_ROWS, tap,
                           tile.group * INPUT_CHANNELS + load.channel);
  }
}

FN void load_b(u32 to, u32 barrier, const Tile& tile, const Load& load) {
  const u64 map = argument_address(B_MAP);
  const i32 channel = tile.group * INPUT_CHANNELS + load.channel;
  const i32* at = load.origin;
  if (B_IS_K_MAJOR) {
    tma_load<MULTICASTS_B, EVICTS_B>(to, barrier, map, channel, at[WIDTH], at[HEIGHT], at[DEPTH],
                                     at[IMAGE]);
  } else {
    tma_load_matrix<false, B_ROWS, MULTICASTS_B>(to, barrier, map, at[WIDTH], channel, at[IMAGE]);
  }
}
