// How TMA brings a tile's weights, and its box with the halo.
//
// Parameters
//   flag        A_IS_K_MAJOR   0 if the weights are read with their rows innermost
//   flag        B_IS_K_MAJOR   0 if a 1x1 filter's input is read with its pixels innermost
//   flag        A_IS_RESIDENT  as in gemm/sm90/main_loop.cu
//   constant    B_ROWS         the pixels of one load
//   tensor_map  A_MAP, B_MAP   (channel, tap, row) or the reverse, and (channel, width, height,
//                              depth, image)
//   require     B_ROWS == LOADED(0) * LOADED(1) * LOADED(2) * LOADED(3)
#include "convolution/sm90/tiles.cu"

CONST i32 CHANNEL_BLOCKS = CEIL_DIV(INPUT_CHANNELS, TILE_K);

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
