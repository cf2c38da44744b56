// A dense convolution whose whole filter fits shared memory, on tensor cores: first and last
// layers, and others with few channels. Rows of the input are copied as they lie, channels
// innermost, and the windows under 16 pixels are the A operand where they are.
//
// A workgroup takes tiles of ROWS x COLUMNS outputs in turn. An *item* is what a warp computes at a
// time: 2 * M_TILES *octets* of eight neighbouring pixels, in one pass over the output channels.
// The octets lie one below the other, or side by side in a tile of one row.
//
// Parameters
//   constant  M_TILES         the mma tiles of 16 pixels in an item
//   constant  LINE_PACKS      the packs of 16 bytes that a row of the input is staged in
//   constant  LINE_PITCH      the packs from one such line to the next
//   constant  STAGES          2 if the next tile is copied during this one's products
//   extent    TILE_COUNT      in all images
//   extent    WORKGROUPS      in the grid
//   extent    COPIES_PACKS    1 if every staged pack is an aligned one of the input, or outside it
//   constant  STORAGE_BYTES   the dynamic shared memory
//   require   ROWS == 1 ? COLUMNS % (16 * M_TILES) == 0 : ROWS % (2 * M_TILES) == 0
//   require   COLUMNS % 8 == 0 && COLUMN_STEP * PIXEL_PITCH % 2 == 0
//   require   LANE_RUN % EPILOGUE_RUN == 0; runs go along the channels
#include "convolution/offsets.kernel"
#include "convolution/sliding/tensors.kernel"
#include "convolution/sliding/thin_weights.cu"
#include "ptx/cp_async.cu"
#include "windows/tiles.kernel"

CONST i32 OCTETS = 2 * M_TILES;
CONST i32 OCTET_DOWN = ROWS > 1 ? 1 : 0;
CONST i32 OCTET_ACROSS = ROWS > 1 ? 0 : 8;
CONST i32 ITEM_ROWS = ROWS > 1 ? OCTETS : 1;
CONST i32 ITEM_COLUMNS = 8 * OCTETS / ITEM_ROWS;
CONST i32 ITEMS = ROWS * COLUMNS / (8 * OCTETS) * PASSES;
CONST i32 PATCH_ROWS = (ROWS - 1) * ROW_STEP + (ROW_TAPS - 1) * ROW_DILATION + 1;
CONST i32 PATCH_PACKS = FILTER(0) * PATCH_ROWS * LINE_PACKS;

struct Storage {
  Fragments fragments;
  uint4 patches[STAGES][FILTER(0) * PATCH_ROWS][LINE_PITCH];
  ChannelOperands channels[PASSES * PASS_CHANNELS];
};
static_assert(sizeof(Storage) == STORAGE_BYTES);
extern __shared__ __align__(16) Storage thin_storage[];

struct Tile {
  idx image;
  idx z;
  idx y;
  idx x;
};

FN Tile locate_tile(idx number) {
  Tile tile;
  tile.x = take_coordinate(number, COLUMN_TILES) * COLUMNS;
  tile.y = take_coordinate(number, ROW_TILES) * ROWS;
  tile.z = take_coordinate(number, OUTPUT_DEPTH);
  tile.image = number;
  return tile;
}

// One pack of a tile's patch, and the row of the input that it is from.
struct Pack {
  u32 in_line;
  uint4* staged;
  bool has_row;
  u64 row;
  idx first_x;  // of the tile's first window

  FN Pack(Tile tile, i32 stage, u32 number) : in_line(number % LINE_PACKS) {
    const u32 line = number / LINE_PACKS;
    const i32 layer = FILTER(0) == 1 ? 0 : line / PATCH_ROWS;
    const idx z = tile.z * LAYER_STEP + layer * LAYER_DILATION - LAYER_PADDING;
    const idx y = tile.y * ROW_STEP + (i32(line) - layer * PATCH_ROWS) - ROW_PADDING;
    staged = &thin_storage->patches[stage][line][in_line];
    has_row = in_range(z, INPUT_DEPTH) && in_range(y, INPUT_HEIGHT);
    row = element_address(DTYPE, INPUT, OFFSET_OF(INPUT_STRIDE, tile.image, 0, z, y, 0));
    first_x = tile.x * COLUMN_STEP - COLUMN_PADDING;
  }

  // What lies outside the input arrives as zeros.
  FN void start_copy() const {
    if constexpr (HAS_UNITS) {
      const idx x = first_x + i32(in_line / (PIXEL_PITCH / 8));
      const i32 channel = in_line % (PIXEL_PITCH / 8) * 8;
      cp_async<16>(shared_address(staged),
                   element_address(DTYPE, row, x * INPUT_STRIDE(4) + channel),
                   channel < INPUT_CHANNELS, has_row && in_range(x, INPUT_WIDTH) ? 16 : 0);
    } else {
      const idx element = first_x * INPUT_CHANNELS - SKIPPED + i32(8 * in_line);
      cp_async<16>(shared_address(staged), element_address(DTYPE, row, element), true,
                   has_row && in_range(element, INPUT_WIDTH * INPUT_CHANNELS) ? 16 : 0);
    }
  }

  // The same from any strides, an element at a time.
  FN uint4 gathered() const {
    u32 words[4] = {};
    UNROLL for (i32 i = 0; i < 8; ++i) {
      // Counted from eight pixels earlier, so that it is never negative.
      const u32 place = 8 * in_line + i + 8 * PIXEL_PITCH - SKIPPED;
      const idx x = first_x + i32(place / PIXEL_PITCH) - 8;
      const i32 channel = place % PIXEL_PITCH;
      if (!has_row || !in_range(x, INPUT_WIDTH) || channel >= INPUT_CHANNELS) continue;
      const idx offset = x * INPUT_STRIDE(4) + channel * INPUT_STRIDE(1);
      words[i / 2] |= load_u16(element_address(DTYPE, row, offset)) << i % 2 * 16;
    }
    return {words[0], words[1], words[2], words[3]};
  }
};

FN void stage_patch(Tile tile, i32 stage) {
  if (COPIES_PACKS != 0) {
    NO_UNROLL for (i32 number = thread_id(); number < PATCH_PACKS; number += WORKGROUP_SIZE)
      Pack(tile, stage, number).start_copy();
  } else {
#pragma unroll 2
    for (i32 number = thread_id(); number < PATCH_PACKS; number += WORKGROUP_SIZE) {
      const Pack pack(tile, stage, number);
      *pack.staged = pack.gathered();
    }
  }
}

FN void stage_filter() {
  const u32 staged = shared_address(&thin_storage->fragments);
  UNROLL for (u32 first = 0; first < sizeof(Fragments); first += 16 * WORKGROUP_SIZE) {
    const u32 offset = first + 16 * thread_id();
    cp_async<16>(staged + offset, PACKED + offset, offset < sizeof(Fragments));
  }
}

FN void stage_channel_operands() {
  NO_UNROLL for (i32 channel = thread_id(); channel < PASSES * PASS_CHANNELS;
                     channel += WORKGROUP_SIZE)
    thin_storage->channels[channel] = load_channel_operands(min(channel, OUTPUT_CHANNELS - 1));
}

// In a patch, in bytes from the tile's first window.
FN i32 window_offset(i32 row, i32 column) {
  return 16 * LINE_PITCH * ROW_STEP * row + 2 * PIXEL_PITCH * COLUMN_STEP * column;
}
FN i32 octet_offset(i32 octet) { return window_offset(octet * OCTET_DOWN, octet * OCTET_ACROSS); }

// Where a term lies from its window. Those past the last have no weights, and repeat it.
template <i32 TERM>
struct Term {
  static constexpr i32 NUMBER = MIN_OF(TERM, TERMS - (HAS_UNITS ? 8 : 2));
  static constexpr i32 LINE = NUMBER / ROW_TERMS;
  static constexpr i32 PLACE = NUMBER % ROW_TERMS;
  static constexpr i32 ELEMENT =
      HAS_UNITS ? PLACE / INPUT_CHANNELS * TAP_DISTANCE * PIXEL_PITCH + PLACE % INPUT_CHANNELS
                : SKIPPED / 2 * 2 + PLACE;
  static constexpr i32 ROW = LINE / FILTER(1) * PATCH_ROWS + LINE % FILTER(1) * ROW_DILATION;
  static constexpr i32 OFFSET = 16 * LINE_PITCH * ROW + 2 * ELEMENT;
};

// Term<FIRST + STRIDE * own>::OFFSET, for an `own` of at most LAST. Written as a sum of jumps, it
// is a constant plus one of a few registers that all steps share.
template <i32 FIRST, i32 STRIDE, i32 LAST>
FN i32 term_offset(i32 own) {
  if constexpr (LAST == 0) {
    return 2 * STRIDE * own + Term<FIRST>::OFFSET;
  } else {
    constexpr i32 TERM = FIRST + STRIDE * LAST;
    constexpr i32 JUMP = Term<TERM>::OFFSET - Term<TERM - STRIDE>::OFFSET - 2 * STRIDE;
    return (own >= LAST ? JUMP : 0) + term_offset<FIRST, STRIDE, LAST - 1>(own);
  }
}

// `window` is the shared address of the item's first. An mma tile has the octets `m_tile` and
// `m_tile + M_TILES`, so that one row of the filter further down, it is the next tile's operand.
template <i32 STEP>
FN void load_windows(u32x4 (&tiles)[M_TILES], u32 window) {
  if constexpr (HAS_UNITS) {
    const i32 half = lane_id() >> 3 & 1;
    const u32 own = window + window_offset(0, lane_id() & 7) + octet_offset(half * M_TILES) +
                    term_offset<16 * STEP, 8, 1>(lane_id() >> 4);
    UNROLL for (i32 m = 0; m < M_TILES; ++m)
      tiles[m] = ldmatrix_x4(own + octet_offset(m));
  } else {
    const u32 own = window + window_offset(0, quad_id());
    const u32 halves[] = {own + term_offset<16 * STEP, 2, 3>(quad_member()),
                          own + term_offset<16 * STEP + 8, 2, 3>(quad_member())};
    UNROLL for (i32 i = 0; i < 4 * M_TILES; ++i) {
      tiles[i / 4][i % 4] =
          ld_volatile_shared(halves[i % 4 / 2] + octet_offset(i / 4 + i % 2 * M_TILES));
    }
  }
}

// Adds the steps from number TURN on. Where it can, it goes down the filter first: the compiler
// then loads those operands once.
template <i32 TURN = 0>
FN void multiply(f32 (&accumulators)[M_TILES][N_TILES][4], u32 window, i32 pass) {
  constexpr i32 LINES = ROW_TERMS % 16 == 0 ? FILTER(0) * FILTER(1) : 1;
  constexpr i32 STEP = TURN % LINES * (K_STEPS / LINES) + TURN / LINES;
  u32x4 windows[M_TILES];
  load_windows<STEP>(windows, window);
  UNROLL for (i32 n = 0; n < N_TILES; n += READ_TILES) {
    const u32x4 weights = load_shared_pack<8 * READ_TILES>(
        thin_storage->fragments.words[pass][STEP][n / READ_TILES][lane_id()]);
    UNROLL for (i32 i = 0; i < READ_TILES * M_TILES; ++i) {
      const i32 next = i / M_TILES;
      mma_m16n8k16<DTYPE>(accumulators[i % M_TILES][n + next], windows[i % M_TILES],
                          u32x2(weights[2 * next], weights[2 * next + 1]));
    }
  }
  if constexpr (TURN + 1 < K_STEPS) multiply<TURN + 1>(accumulators, window, pass);
}

class Item {
 public:
  FN Item(Tile tile, u32 number)
      : tile_(tile),
        pass_(number % PASSES),
        row_(number / PASSES / (COLUMNS / ITEM_COLUMNS) * ITEM_ROWS),
        column_(number / PASSES % (COLUMNS / ITEM_COLUMNS) * ITEM_COLUMNS) {}

  FN void compute(i32 stage) const {
    if (!has_pixel(row_, column_)) return;
    FullOperands full[RUNS][OCTETS];
    UNROLL for (i32 i = 0; i < RUNS * OCTETS; ++i) {
      full[i / OCTETS][i % OCTETS] =
          load_full_operands(offsets(i / OCTETS, i % OCTETS), count(i / OCTETS, i % OCTETS));
    }
    f32 accumulators[M_TILES][N_TILES][4] = {};
    const u32 window = shared_address(thin_storage->patches[stage]) + window_offset(row_, column_);
    multiply(accumulators, window, pass_);
    UNROLL for (i32 run = 0; run < RUNS; ++run)
      finish(accumulators, run, full[run]);
  }

 private:
  // Of a lane, in each of its pixels.
  static constexpr i32 RUNS = 2 * N_TILES / EPILOGUE_RUN;

  FN void finish(const f32 (&accumulators)[M_TILES][N_TILES][4], i32 run,
                 const FullOperands (&full)[OCTETS]) const {
    ChannelOperands operands[EPILOGUE_RUN];
    UNROLL for (i32 i = 0; i < EPILOGUE_RUN; ++i)
      operands[i] = thin_storage->channels[channel(run) + i];
    UNROLL for (i32 octet = 0; octet < OCTETS; ++octet) {
      OutputRun outputs;
      UNROLL for (i32 i = 0; i < EPILOGUE_RUN; ++i) {
        const i32 own = run * EPILOGUE_RUN + i;
        apply_epilogue(outputs, i,
                       accumulators[octet % M_TILES][own / 2][octet / M_TILES * 2 + own % 2],
                       operands[i], full[octet]);
      }
      store_outputs(offsets(run, octet), count(run, octet), outputs);
    }
  }

  FN i32 channel(i32 run) const {
    const i32 own = run * EPILOGUE_RUN;
    return pass_ * PASS_CHANNELS + channel_in_pass(own / 2, quad_member()) + own % 2;
  }

  FN bool has_pixel(i32 row, i32 column) const {
    return (OUTPUT_HEIGHT % ROWS == 0 || tile_.y + row < OUTPUT_HEIGHT) &&
           (OUTPUT_WIDTH % COLUMNS == 0 || tile_.x + column < OUTPUT_WIDTH);
  }

  FN i32 count(i32 run, i32 octet) const {
    const bool exists =
        (OUTPUT_CHANNELS % PASS_CHANNELS == 0 || channel(run) < OUTPUT_CHANNELS) &&
        has_pixel(row_ + octet * OCTET_DOWN, column_ + quad_id() + octet * OCTET_ACROSS);
    return exists ? EPILOGUE_RUN : 0;
  }

  FN Offsets offsets(i32 run, i32 octet) const {
    Offsets at =
        offsets_at(tile_.image, channel(0), tile_.z, tile_.y + row_, tile_.x + column_ + quad_id());
    at = advance_by_constant(at, CHANNEL_AXIS, channel(run) - channel(0));
    at = advance_by_constant(at, HEIGHT_AXIS, octet * OCTET_DOWN);
    return advance_by_constant(at, WIDTH_AXIS, octet * OCTET_ACROSS);
  }

  Tile tile_;
  i32 pass_;
  i32 row_;
  i32 column_;
};

EARLY_KERNEL {
  idx number = workgroup_id();
  Tile tile = locate_tile(number);
  await_earlier_launches();
  stage_filter();
  stage_patch(tile, 0);
  stage_channel_operands();
  NO_UNROLL for (i32 stage = 0;; stage ^= 1) {
    cp_async_wait_all();
    workgroup_barrier();
    number += WORKGROUPS;
    const bool is_last = STAGES == 1 || number >= TILE_COUNT;
    const Tile next = locate_tile(number);
    if (!is_last) stage_patch(next, stage ^ 1);
    NO_UNROLL for (i32 item = subgroup_id(); item < ITEMS; item += SUBGROUPS)
      Item(tile, item).compute(stage);
    if (is_last) return;
    tile = next;
  }
}
