// B for an input that lies in planes: the *patch*, which is all of the box's loads for all of the
// workgroup's channels. It lies in shared memory as TMA would have brought it from a channels-last
// tensor, but threads bring it, and transpose it on the way:
//
//   [block of TILE_K channels][load along depth, height, width][pixel of the load][channel]
//
// Parameters
//   constant  SPLIT_CHANNELS   the input channels of one workgroup
//   constant  BLOCK_LINES      from one block to the next
//   constant  INPUT_RUN        the pixels in one access; runs are whole and aligned
//   address   INPUT            the tensor
//   extent    INPUT_STRIDE(i)  of its five axes
//   require   SPLIT_CHANNELS % TILE_K == 0 && BOX(0) * BOX(1) == 1
//   require   BLOCK_LINES >= LOADS(1) * LOADS(2) * LOADS(3) * LOADED(2) * LOADED(3)
#include "convolution/offsets.kernel"
#include "convolution/sm90/tiles.cu"
#include "convolution/sm90/transpose.kernel"
#include "ptx/memory.cu"

CONST i32 LOAD_LINES = LOADED(HEIGHT) * LOADED(WIDTH);
CONST i32 LINE_PACKS = LINE_BYTES / 16;

// The input that a box reads along an axis. Each has one phase.
FN constexpr i32 reach(i32 axis) {
  return (BOX(axis) - 1) * STRIDE(axis) + (FILTER(axis) - 1) * DILATION(axis) + 1;
}
FN i32 first_input(const Tile& tile, i32 axis) {
  return tile.origin[axis] * STRIDE(axis) + PHASE_FIRST_INPUT(axis);
}

// The pixels of a row's first run that lie before the patch.
CONST i32 LEAD = PHASE_FIRST_INPUT(WIDTH) & (INPUT_RUN - 1);
CONST i32 ROW_RUNS = CEIL_DIV(LEAD + reach(WIDTH), INPUT_RUN);
CONST i32 PATCH_ROWS = LOADS(DEPTH) * LOADS(HEIGHT) * LOADED(HEIGHT);
CONST i32 PIXEL_PACKS = SPLIT_CHANNELS / PACK;
// Neighbouring lanes that take other packs of the same run. That spreads their stores over the
// banks, and still leaves a warp a sector of each channel to load.
CONST i32 PACK_LANES = MIN_OF(PIXEL_PACKS & -PIXEL_PACKS, MIN_OF(2 * INPUT_RUN, 8));
CONST i32 PIECES = PATCH_ROWS * ROW_RUNS * PIXEL_PACKS;

// The channel of a pack's element. A lane of the wgmma holds terms 2q, 2q + 1, 2q + 8 and 2q + 9 of
// sixteen, and weights.cu gives it four neighbouring channels.
FN constexpr i32 channel_of(i32 pack, i32 element) {
  return pack / 2 * 16 + pack % 2 * 2 + element / 2 * 4 + element % 2;
}

// Where B starts for that tap of the filter, and those sixteen of the workgroup's channels.
FN constexpr i32 tap_offset(i32 tap) {
  const i32 x = tap % FILTER(WIDTH), y = tap / FILTER(WIDTH) % FILTER(HEIGHT);
  const i32 z = tap / FILTER(WIDTH) / FILTER(HEIGHT);
  const i32 load = (z * LOADS(HEIGHT) + y % LOADS(HEIGHT)) * LOADS(WIDTH) + x % LOADS(WIDTH);
  return (load * LOAD_LINES + y / LOADS(HEIGHT) * tap_shift(HEIGHT) * LOADED(WIDTH) +
          x / LOADS(WIDTH) * tap_shift(WIDTH)) *
         LINE_BYTES;
}
FN u32 pack_offset(u32 pack) {
  return pack / LINE_PACKS * BLOCK_LINES * LINE_BYTES + pack % LINE_PACKS * 16;
}

// One pack of channels, for a run of pixels.
struct Piece {
  u64 source;
  i32 channels;           // from the pack's first on, and 0 in the padding
  u32 places[INPUT_RUN];  // of each pixel's pack in shared memory; 0 if the patch has none
  u32x4 runs[PACK];

  FN void locate(const Tile& tile, u32 patch, u32 number) {
    const bool exists = number < PIECES;
    const i32 lane = take(number, PACK_LANES);
    const i32 column = take(number, ROW_RUNS) * INPUT_RUN - LEAD;
    const i32 row = take(number, LOADED(HEIGHT));
    const i32 load = take(number, LOADS(HEIGHT)), layer = take(number, LOADS(DEPTH));
    const u32 pack = number * PACK_LANES + lane;

    const i32 down = load * DILATION(HEIGHT) + row * STRIDE(HEIGHT);
    const idx z = first_input(tile, DEPTH) + layer * DILATION(DEPTH);
    const idx y = first_input(tile, HEIGHT) + down, x = first_input(tile, WIDTH) + column;
    const i32 channel = split_rank() * SPLIT_CHANNELS + channel_of(pack, 0);
    const bool is_read = exists && down < reach(HEIGHT) && in_range(z, input_extent(DEPTH)) &&
                         in_range(y, input_extent(HEIGHT)) && in_range(x, input_extent(WIDTH));
    channels = is_read ? INPUT_CHANNELS - channel : 0;
    source = element_address(DTYPE, INPUT,
                             OFFSET_OF(INPUT_STRIDE, idx(tile.origin[IMAGE]),
                                       idx(tile.group * INPUT_CHANNELS + channel), z, y, x));

    const i32 first_line =
        (layer * LOADS(HEIGHT) + load) * LOADS(WIDTH) * LOAD_LINES + row * LOADED(WIDTH);
    const u32 first_place = patch + pack_offset(pack) + first_line * LINE_BYTES;
    // Under a stride, a row's pixels are dealt out to the loads.
    UNROLL for (i32 i = 0; i < INPUT_RUN; ++i) {
      places[i] = 0;
      UNROLL for (i32 across = 0; across < LOADS(WIDTH); ++across) {
        const u32 along = column + i - across * DILATION(WIDTH);
        const u32 line = across * LOAD_LINES + along / STRIDE(WIDTH);
        if (exists && along % STRIDE(WIDTH) == 0 && along < LOADED(WIDTH) * STRIDE(WIDTH))
          places[i] = swizzled(first_place + line * LINE_BYTES);
      }
    }
  }

  FN void load() {
    UNROLL for (i32 i = 0; i < PACK; ++i) {
      runs[i] = u32x4(0u);
      if (channels > (INPUT_CHANNELS % 16 == 0 ? 0 : channel_of(0, i)))
        runs[i] = load_pack(DTYPE, source, channel_of(0, i) * INPUT_STRIDE(1), INPUT_RUN);
    }
  }

  FN void store() {
    UNROLL for (i32 i = 0; i < INPUT_RUN; ++i)
      st_shared_if(places[i] != 0, places[i], gather_column(runs, i));
  }
};

// A thread has up to 64 registers of pieces in flight.
CONST i32 MOST_PIECES = 16 / MAX_OF(INPUT_RUN, 4);
CONST i32 THREAD_PIECES = CEIL_DIV(PIECES, WORKGROUP_SIZE);
CONST i32 BATCHES = CEIL_DIV(THREAD_PIECES, MOST_PIECES);
CONST i32 BATCH_PIECES = CEIL_DIV(THREAD_PIECES, BATCHES);

// The pieces that a thread has in flight at once.
struct Batch {
  Piece pieces[BATCH_PIECES];

  FN Batch(const Tile& tile, u32 patch, i32 number) {
    UNROLL for (i32 i = 0; i < BATCH_PIECES; ++i)
      pieces[i].locate(tile, patch, (number * BATCH_PIECES + i) * WORKGROUP_SIZE + thread_id());
  }

  // Has the addresses worked out by now, which the compiler would put off until they are needed.
  FN void settle() {
    UNROLL for (Piece& piece : pieces) {
      asm volatile("" : "+l"(piece.source), "+r"(piece.channels));
      UNROLL for (u32& place : piece.places)
        asm volatile("" : "+r"(place));
    }
  }

  FN void load() {
    UNROLL for (Piece& piece : pieces)
      piece.load();
  }

  FN void store() {
    UNROLL for (Piece& piece : pieces)
      piece.store();
  }
};
