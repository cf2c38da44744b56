// The weight gradient on Hopper. A workgroup holds the sums of some taps and channels in wgmma's
// accumulators, and goes through its split of grad_output in *boxes* of pixels. For each, TMA
// brings the box and the input around it, as a *line* of channels for each pixel. So the terms go
// down the lines, both operands are MN-major, and every tap reads the same lines at its own shift:
//
//   A: grad_output    one panel of 64 output channels for each warpgroup along them
//   B: the input      one wgmma takes several panels: neighbouring taps, which overlap in shared
//                     memory, or else further channels
//
// wgmma wants its terms in *octets* of eight neighbouring lines. Those are eight pixels of a row,
// or one pixel of eight images: that suits any width and stride.
//
// A planar grad_output needs no shift, so it is read as it lies: K-major, with a line for each row
// of the box and each channel. An input of few channels comes *folded* by fold.kernel: its width
// has one tap, and the taps are among its channels.
//
// Narrow groups are taken together in *blocks*. A block is multiplied as if it were dense, and only
// its diagonal is stored. Axes count width, height, depth and batch, where the filter has one tap.
//
// Parameters
//   flag      BATCH_INNERMOST    whether the maps and the lines have the batch before the width
//   flag      IS_PLANAR          whether grad_output's map has the width before the channels
//   constant  BOX(axis)          the pixels of grad_output in a box
//   extent    BOXES(axis)        how many cover it
//   extent    STRIDE(axis), DILATION(axis), PAD(axis)  of the forward convolution
//   extent    TAPS_ALONG(axis)   the filter's extents
//   constant  TILE_TAPS(axis)    a workgroup's taps
//   constant  WARPGROUP_TAPS(axis), PANEL_TAPS(axis)  the taps from one of those to the next
//   constant  PIXEL_LINES(axis), TAP_LINES(axis)  the input's lines from one of those to the next
//   constant  K_WARPGROUPS, TAP_WARPGROUPS  the consumers along the output channels and the taps
//   constant  LINE_CHANNELS      in a line of the input
//   constant  CHANNEL_PANELS     how many such sets of channels a workgroup has
//   constant  INPUT_LINES        that one load of the input brings
//   constant  STAGE_COUNT        the pipeline's depth
//   extent    BLOCK_GROUPS       the groups in a block
//   extent    BLOCK_C            its input channels, folded or not
//   flag      IS_FOLDED          whether the input is
//   constant  PITCH, CELL_PIXELS  if IS_FOLDED: as in fold.kernel
//   constant  PASSES             3 if f32 has been split into high and low parts, and else 1
//   extent    GRADIENT_LOW, INPUT_LOW  the channels at which the low parts start
//   require   WORKGROUP_SIZE == 128 * K_WARPGROUPS * TAP_WARPGROUPS + 32
//   require   BOX(BATCH_INNERMOST ? 3 : 0) % 8 == 0 && TERMS % 16 == 0
//   require   PIXEL_LINES(BATCH_INNERMOST ? 3 : 0) == 1
//   require   WGMMA_N % LINE_CHANNELS == 0 && STAGE_COUNT >= 2
//   require   if IS_PLANAR: !BATCH_INNERMOST && BOX(0) >= 16 && 64 % BOX(0) == 0
#include "convolution/weight_gradient/sm90/stages.cu"
#include "convolution/weight_gradient/sums.kernel"

CONST i32 AXES = 4;
CONST i32 TERMS = BOX(0) * BOX(1) * BOX(2) * BOX(3);
CONST i32 PANELS = WGMMA_N / LINE_CHANNELS;
CONST i32 A_LINE_BYTES = IS_PLANAR ? 2 * BOX(0) : 128;
CONST i32 B_LINE_BYTES = 2 * LINE_CHANNELS;
CONST i32 A_PANEL_BYTES = TERMS * 128;
CONST i32 B_PANEL_BYTES = CEIL_DIV(INPUT_LINES * B_LINE_BYTES, 1024) * 1024;
CONST i32 B_START = K_WARPGROUPS * A_PANEL_BYTES;

using Stages = Pipeline<STAGE_COUNT, B_START + CHANNEL_PANELS * B_PANEL_BYTES>;

#define BLOCK_K (BLOCK_GROUPS * OUTPUT_CHANNELS)
// How far a move by `taps(axis)` shifts the input.
#define SHIFT_BYTES(taps) \
  ((taps(0) * TAP_LINES(0) + taps(1) * TAP_LINES(1) + taps(2) * TAP_LINES(2)) * B_LINE_BYTES)

// The workgroups of a split are neighbours, so that their loads meet in L2.
struct Tile {
  idx first_c, first_tap[AXES], first_k, block, split, first_box, end_box;

  FN Tile() {
    CONST i32 TILE_C = CHANNEL_PANELS * LINE_CHANNELS;
    CONST i32 TILE_K = 64 * K_WARPGROUPS;
    idx number = workgroup_id();
    first_c = take_coordinate(number, CEIL_DIV(BLOCK_C, TILE_C)) * TILE_C;
    UNROLL for (i32 axis = 0; axis < AXES; ++axis) {
      first_tap[axis] =
          take_coordinate(number, CEIL_DIV(TAPS_ALONG(axis), TILE_TAPS(axis))) * TILE_TAPS(axis);
    }
    first_k = take_coordinate(number, CEIL_DIV(BLOCK_K, TILE_K)) * TILE_K;
    block = take_coordinate(number, CEIL_DIV(GROUPS, BLOCK_GROUPS));
    split = number;
    const idx boxes = PASSES * BOXES(0) * BOXES(1) * BOXES(2) * BOXES(3);
    first_box = first_of_split(boxes, split);
    end_box = first_of_split(boxes, split + 1);
  }
};

FN void load_box(u32 to, u32 barrier, u64 map, i32 channel, const i32 (&at)[AXES]) {
  if (BATCH_INNERMOST) return tma_load(to, barrier, map, channel, at[3], at[0], at[1], at[2]);
  tma_load(to, barrier, map, channel, at[0], at[1], at[2], at[3]);
}

FN void load_gradient(u32 to, u32 barrier, i32 channel, const i32 (&at)[AXES]) {
  const u64 map = argument_address(GRADIENT_MAP);
  if (IS_PLANAR) return tma_load(to, barrier, map, at[0], channel, at[1], at[2], at[3]);
  load_box(to, barrier, map, channel, at);
}

// The passes over a box multiply high by high, high by low, and low by high.
FN void produce(const Tile& tile, Stages stages) {
  NO_UNROLL for (idx box = tile.first_box; box < tile.end_box; ++box) {
    idx number = box;
    const idx pass = take_coordinate(number, PASSES);
    i32 pixel[AXES], source[AXES];
    UNROLL for (i32 axis = 0; axis < AXES; ++axis) {
      pixel[axis] = take_coordinate(number, BOXES(axis)) * BOX(axis);
      source[axis] = pixel[axis] * STRIDE(axis) + tile.first_tap[axis] * DILATION(axis) - PAD(axis);
    }
    const i32 k = tile.block * BLOCK_K + tile.first_k + (pass == 2 ? GRADIENT_LOW : 0);
    const i32 c = tile.block * BLOCK_C + tile.first_c + (pass == 1 ? INPUT_LOW : 0);
    stages.wait_empty();
    mbarrier_arrive_expect_tx(stages.full(), B_START + CHANNEL_PANELS * INPUT_LINES * B_LINE_BYTES);
    UNROLL for (i32 i = 0; i < K_WARPGROUPS; ++i)
      load_gradient(stages.address() + i * A_PANEL_BYTES, stages.full(), k + 64 * i, pixel);
    UNROLL for (i32 i = 0; i < CHANNEL_PANELS; ++i) {
      load_box(stages.address() + B_START + i * B_PANEL_BYTES, stages.full(),
               argument_address(INPUT_MAP), c + LINE_CHANNELS * i, source);
    }
    stages.advance();
  }
}

// The input's line under a term of the box, for the first tap.
FN i32 line_of(i32 term) {
  i32 line = 0;
  UNROLL for (i32 i = 0; i < AXES; ++i) {
    const i32 axis = BATCH_INNERMOST ? (i + 3) % AXES : i;
    line += term % BOX(axis) * PIXEL_LINES(axis);
    term /= BOX(axis);
  }
  return line;
}

FN void multiply_box(Accumulators& accumulators, u32 a_start, u32 b_start) {
  CONST i32 PANEL_STEP =
      CHANNEL_PANELS > 1 || PANELS == 1 ? B_PANEL_BYTES : SHIFT_BYTES(PANEL_TAPS);
  const u64 a = wgmma_descriptor(a_start, A_LINE_BYTES);
  const u64 b = wgmma_descriptor(b_start, B_LINE_BYTES, PANEL_STEP);
  UNROLL for (i32 term = 0; term < TERMS; term += 16) {
    const i32 column = IS_PLANAR ? term % BOX(0) : 0;
    const i32 a_offset = (term - column) * 128 + 2 * column;
    const i32 octet_step = (line_of(term + 8) - line_of(term)) * B_LINE_BYTES;
    wgmma(accumulators, a + a_offset / 16,
          with_octet_step(b + line_of(term) * B_LINE_BYTES / 16, B_LINE_BYTES, octet_step));
  }
}

// Channels `c` and `c + 1`, if they exist.
FN void store_pair(idx split, idx k, idx tap, idx c, const f32* pair) {
#if IS_FOLDED
  UNROLL for (i32 i = 0; i < 2; ++i) {
    idx pixel = (c + i) % PITCH;
    const idx channel = take_coordinate(pixel, INPUT_CHANNELS);
    const idx column = (c + i) / PITCH * CELL_PIXELS + pixel;
    if (pixel < CELL_PIXELS && column < FILTER(2)) {
      store_sum(split, k, tap * FILTER(2) + column, channel, pair[i]);
    }
  }
#else
  if (INPUT_CHANNELS % 2 == 0) {
    if (in_range(c, INPUT_CHANNELS)) store_sum_pair(split, k, tap, c, pair[0], pair[1]);
  } else {
    if (in_range(c, INPUT_CHANNELS)) store_sum(split, k, tap, c, pair[0]);
    if (in_range(c + 1, INPUT_CHANNELS)) store_sum(split, k, tap, c + 1, pair[1]);
  }
#endif
}

// A lane has rows `row` and `row + 8` of the tile, and two neighbouring columns of every eight.
FN void store_accumulators(const Tile& tile, const Accumulators& accumulators, i32 row,
                           i32 tap_warpgroup) {
  UNROLL for (i32 panel = 0; panel < PANELS; ++panel) {
    idx tap = 0;
    bool has_tap = true;
    UNROLL for (i32 axis = 2; axis >= 0; --axis) {
      const idx along =
          tile.first_tap[axis] + tap_warpgroup * WARPGROUP_TAPS(axis) + panel * PANEL_TAPS(axis);
      has_tap &= along < TAPS_ALONG(axis);
      tap = tap * TAPS_ALONG(axis) + along;
    }
    UNROLL for (i32 half = 0; half < 2; ++half) {
      const idx in_block = tile.first_k + row + 8 * half;
      const idx k = tile.block * BLOCK_K + in_block;
      if (!has_tap || in_block >= BLOCK_K || k >= ALL_OUTPUT_CHANNELS) continue;
      const idx first_c = tile.first_c + (CHANNEL_PANELS > 1 ? panel * LINE_CHANNELS : 0) +
                          2 * (lane_id() % 4) -
                          quotient(in_block, OUTPUT_CHANNELS) * INPUT_CHANNELS;
      UNROLL for (i32 column = 0; column < LINE_CHANNELS; column += 8) {
        store_pair(tile.split, k, tap, first_c + column,
                   &accumulators[(panel * LINE_CHANNELS + column) / 2 + 2 * half]);
      }
    }
  }
}

EARLY_KERNEL {
  const i32 warp = uniform_warp();
  const Tile tile;
  const Stages stages = start_stages<Stages>(warp);
  if (warp == CONSUMER_WARPS) {
    if (elect_one()) produce(tile, stages);
    return;
  }
  const i32 k_warpgroup = warp / 4 % K_WARPGROUPS;
  const i32 tap_warpgroup = warp / 4 / K_WARPGROUPS;
  Accumulators accumulators = {};
  consume(stages, tile.end_box - tile.first_box, accumulators, [&](u32 stage) {
    multiply_box(accumulators, stage + k_warpgroup * A_PANEL_BYTES,
                 stage + B_START + tap_warpgroup * SHIFT_BYTES(WARPGROUP_TAPS));
  });
  store_accumulators(tile, accumulators, 64 * k_warpgroup + warp % 4 * 16 + lane_id() / 4,
                     tap_warpgroup);
}
