// Convolution with few input channels in a group, on tensor cores. A workgroup stages the patch of
// input under ROWS x COLUMNS outputs, channels innermost. Each warp keeps the whole filter of some
// output channels in registers, and reads the other operand straight from the patch.
//
// Parameters
//   constant  BLOCK_WARPS     the warps that take different blocks of channels, of the same pixels
//   flag      CHANNELS_LAST   whether the epilogue's runs go along channels, rather than pixels
//   flag      LOADS_UNITS     whether four input channels come in one load
//   constant  INPUT_VECTOR    otherwise, the pixels in one load
//   constant  PIXEL_PITCH, ROW_PITCH    of the patch, in units of four channels
//   flag      CHECKS_ROWS     whether a run may be unaligned, and end with its row
//   extent    IS_ALIGNED      if CHECKS_ROWS: 1 if none is or does
//   require   BLOCKS % BLOCK_WARPS == 0 && SUBGROUPS % BLOCK_WARPS == 0
//   require   INPUT_VECTOR <= 2
//   require   (CHANNELS_LAST ? QUAD_CHANNELS : 8) % EPILOGUE_RUN == 0
#include "convolution/offsets.kernel"
#include "convolution/sliding/patch_weights.cu"
#include "convolution/sliding/tensors.kernel"
#include "windows/tiles.kernel"

CONST i32 PIXELS = ROWS * COLUMNS;
// A warp takes a chunk of pixels at a time, eight to an mma.
CONST i32 CHUNK = 32;
CONST i32 PATCH_ROWS = (ROWS - 1) * ROW_STEP + (ROW_TAPS - 1) * ROW_DILATION + 1;
CONST i32 LEAD = CEIL_DIV(COLUMN_PADDING, INPUT_VECTOR) * INPUT_VECTOR;
CONST i32 PATCH_PACKS = CEIL_DIV(LEAD - COLUMN_PADDING + STRIP_LENGTH, INPUT_VECTOR);

// Units of four channels: FILTER(0) layers of PATCH_ROWS rows of ROW_PITCH.
extern __shared__ __align__(16) uint2 patch[];

struct Tile {
  idx image;
  idx group;
  idx z;
  idx y;
  idx x;
  i32 block;
};

FN Tile locate_tile() {
  idx rest = workgroup_id();
  Tile tile;
  tile.block = take_coordinate(rest, BLOCKS / BLOCK_WARPS) * BLOCK_WARPS;
  tile.block += u32(subgroup_id()) % BLOCK_WARPS;
  // Neighbouring workgroups take what lies together in memory.
  if (CHANNELS_LAST) tile.group = take_coordinate(rest, GROUPS);
  tile.x = take_coordinate(rest, COLUMN_TILES) * COLUMNS;
  tile.y = take_coordinate(rest, ROW_TILES) * ROWS;
  tile.z = take_coordinate(rest, OUTPUT_DEPTH);
  if (!CHANNELS_LAST) tile.group = take_coordinate(rest, GROUPS);
  tile.image = rest;
  return tile;
}

// One unit of INPUT_VECTOR neighbouring pixels, which is 1 or 2, and where it goes in the patch.
struct Piece {
  u32 channels[4];
  i32 place;
};

FN Piece load_piece(Tile tile, u32 number, bool is_wanted) {
  i32 part = number % PIXEL_UNITS;
  i32 column = number / PIXEL_UNITS % PATCH_PACKS * INPUT_VECTOR;
  u32 line = number / (PIXEL_UNITS * PATCH_PACKS);
  i32 layer = FILTER(0) == 1 ? 0 : line / PATCH_ROWS;
  idx z = tile.z * LAYER_STEP + layer * LAYER_DILATION - LAYER_PADDING;
  idx y = tile.y * ROW_STEP + (i32(line) - layer * PATCH_ROWS) - ROW_PADDING;
  idx x = tile.x * COLUMN_STEP + column - LEAD;
  bool exists = is_wanted && in_range(z, INPUT_DEPTH) && in_range(y, INPUT_HEIGHT) &&
                in_range(x, INPUT_WIDTH);
  u64 address = element_address(
      DTYPE, INPUT,
      OFFSET_OF(INPUT_STRIDE, tile.image, tile.group * INPUT_CHANNELS + 4 * part, z, y, x));
  Piece piece = {{}, i32(line) * ROW_PITCH + column * PIXEL_PITCH + part};
  if (LOADS_UNITS && exists) {
    u32x2 unit = load_u32x2(address);
    piece.channels[0] = unit[0];
    piece.channels[1] = unit[1];
  }
  UNROLL for (i32 i = 0; i < 4; ++i) {
    if (LOADS_UNITS || !exists || 4 * part + i >= INPUT_CHANNELS) continue;
    piece.channels[i] = load_pack(DTYPE, address, i * INPUT_STRIDE(1), INPUT_VECTOR)[0];
  }
  return piece;
}

FN void store_piece(Piece piece) {
  const u32* words = piece.channels;
  UNROLL for (i32 pixel = 0; pixel < INPUT_VECTOR; ++pixel) {
    u32 halves = pixel == 0 ? 0x5410 : 0x7632;
    patch[piece.place + pixel * PIXEL_PITCH] = LOADS_UNITS
                                                   ? uint2{words[0], words[1]}
                                                   : uint2{__byte_perm(words[0], words[1], halves),
                                                           __byte_perm(words[2], words[3], halves)};
  }
}

FN void stage_patch(Tile tile) {
  constexpr i32 PIECES = FILTER(0) * PATCH_ROWS * PATCH_PACKS * PIXEL_UNITS;
  constexpr i32 EACH = CEIL_DIV(PIECES, WORKGROUP_SIZE);
  constexpr i32 IN_FLIGHT = CEIL_DIV(EACH, CEIL_DIV(EACH, 10));
  NO_UNROLL for (i32 first = 0; first < PIECES; first += IN_FLIGHT * WORKGROUP_SIZE) {
    Piece pieces[IN_FLIGHT];
    UNROLL for (i32 i = 0; i < IN_FLIGHT; ++i) {
      i32 number = first + i * WORKGROUP_SIZE + thread_id();
      pieces[i] = load_piece(tile, number, number < PIECES);
    }
    UNROLL for (i32 i = 0; i < IN_FLIGHT; ++i) {
      if (first + i * WORKGROUP_SIZE + thread_id() < PIECES) store_piece(pieces[i]);
    }
  }
}

// What a lane holds for all its chunks.
struct Filter {
  u32x4 weights[K_STEPS][M_TILES];
  u32 unit_addresses[K_STEPS];  // for the first pixel's window
  ChannelOperands operands[2 * M_TILES];
};

FN void locate_units(Filter& filter) {
  UNROLL for (i32 step = 0; step < K_STEPS; ++step) {
    Unit unit = own_unit(step);
    filter.unit_addresses[step] = shared_address(
        &patch[(unit.z * PATCH_ROWS + unit.y * ROW_DILATION) * ROW_PITCH +
               (unit.x * COLUMN_DILATION + LEAD - COLUMN_PADDING) * PIXEL_PITCH + unit.part]);
  }
}

FN void load_filter(Filter& filter, Tile tile) {
  UNROLL for (i32 step = 0; step < K_STEPS; ++step) {
    UNROLL for (i32 m = 0; m < M_TILES; ++m) {
#if PACKS_WEIGHTS
      filter.weights[step][m] = load_u32x4(packed_fragment(tile.group, tile.block, step, m));
#else
      filter.weights[step][m] = gather_weights(tile.group, tile.block, step, m);
#endif
    }
  }
  UNROLL for (i32 i = 0; i < 2 * M_TILES; ++i) {
    i32 channel = min(own_channel(tile.block, i), OUTPUT_CHANNELS - 1);
    filter.operands[i] = i < QUAD_CHANNELS
                             ? load_channel_operands(tile.group * OUTPUT_CHANNELS + channel)
                             : ChannelOperands{};
  }
}

// A lane's pixels 2 * quad_member() and the next, of each eight, for each of its channels.
struct Accumulators {
  f32 values[4][M_TILES][4];

  __device__ f32& at(i32 channel, i32 eight, i32 pixel) {
    return values[eight][channel / 2][channel % 2 * 2 + pixel];
  }
};

FN Accumulators multiply_chunk(const Filter& filter, i32 first_pixel) {
  constexpr u32 ROW_BYTES = ROW_STEP * ROW_PITCH * sizeof(uint2);
  constexpr u32 COLUMN_BYTES = COLUMN_STEP * PIXEL_PITCH * sizeof(uint2);
  Accumulators accumulators;
  u32 windows[4];
  UNROLL for (i32 eight = 0; eight < 4; ++eight) {
    u32 pixel = min(first_pixel + 8 * eight + quad_id(), PIXELS - 1);
    windows[eight] = pixel / COLUMNS * ROW_BYTES + pixel % COLUMNS * COLUMN_BYTES;
    // In rows of whole chunks the four lie at fixed distances, which the loads' offsets take up.
    if (COLUMNS % CHUNK == 0) windows[eight] = windows[0] + 8 * eight * COLUMN_BYTES;
    UNROLL for (i32 i = 0; i < 4 * M_TILES; ++i)
      accumulators.at(i / 2, eight, i % 2) = initial_accumulator(filter.operands[i / 2]);
  }
  UNROLL for (i32 step = 0; step < K_STEPS; ++step) {
    UNROLL for (i32 eight = 0; eight < 4; ++eight) {
      u32x2 unit = ld_shared_v2(filter.unit_addresses[step] + windows[eight]);
      UNROLL for (i32 m = 0; m < M_TILES; ++m) {
        mma_m16n8k16<DTYPE>(accumulators.values[eight][m], filter.weights[step][m], unit);
      }
    }
  }
  return accumulators;
}

// A lane finishes eight pixels of QUAD_CHANNELS channels, in runs. With CHANNELS_LAST those are the
// pixels that it computed. Otherwise a quad trades them, so that each member has eight neighbours.
CONST i32 LANE_RUNS = 8 * QUAD_CHANNELS / EPILOGUE_RUN;

struct Run {
  i32 channel;  // of the quad's
  i32 pixel;    // of the lane's
  i32 count;    // 0 if it lies outside the output
  Offsets at;

  FN Run(Tile tile, i32 first_pixel, i32 number) {
    const i32 first = number * EPILOGUE_RUN;
    channel = CHANNELS_LAST ? first % QUAD_CHANNELS : first / 8;
    pixel = CHANNELS_LAST ? first / QUAD_CHANNELS : first % 8;
    const u32 in_tile = first_pixel + (CHANNELS_LAST ? pixel / 2 * 8 + 2 * quad_member() + pixel % 2
                                                     : 8 * quad_member() + pixel);
    const i32 in_group = own_channel(tile.block, channel);
    const idx y = tile.y + i32(in_tile / COLUMNS);
    const idx x = tile.x + i32(in_tile % COLUMNS);
    const bool exists =
        (OUTPUT_CHANNELS % (8 * QUAD_CHANNELS) == 0 || in_group < OUTPUT_CHANNELS) &&
        (PIXELS % CHUNK == 0 || in_tile < PIXELS) &&
        (OUTPUT_HEIGHT % ROWS == 0 || y < OUTPUT_HEIGHT) &&
        (OUTPUT_WIDTH % COLUMNS == 0 || x < OUTPUT_WIDTH);
    count = !exists ? 0 : CHECKS_ROWS ? min(OUTPUT_WIDTH - x, idx(EPILOGUE_RUN)) : EPILOGUE_RUN;
    at = offsets_at(tile.image, tile.group * OUTPUT_CHANNELS + in_group, tile.z, y, x);
  }
};

FN void trade_pixels(Accumulators& accumulators) {
  UNROLL for (i32 i = 0; i < 2 * QUAD_CHANNELS; ++i) {
    u32x4 words;
    UNROLL for (i32 eight = 0; eight < 4; ++eight)
      words[eight] = f32_bits(accumulators.at(i / 2, eight, i % 2));
    words = transposed_in_quad(words);
    UNROLL for (i32 pair = 0; pair < 4; ++pair)
      accumulators.at(i / 2, pair, i % 2) = bits_f32(words[pair]);
  }
}

FN void finish_runs(Accumulators& accumulators, const Filter& filter,
                    const FullOperands (&full)[LANE_RUNS], Tile tile, i32 first_pixel) {
  if (!CHANNELS_LAST) trade_pixels(accumulators);
  UNROLL for (i32 number = 0; number < LANE_RUNS; ++number) {
    const Run run(tile, first_pixel, number);
    OutputRun outputs;
    UNROLL for (i32 i = 0; i < EPILOGUE_RUN; ++i) {
      const i32 channel = run.channel + (CHANNELS_LAST ? i : 0);
      const i32 pixel = run.pixel + (CHANNELS_LAST ? 0 : i);
      apply_epilogue(outputs, i, accumulators.at(channel, pixel / 2, pixel % 2),
                     filter.operands[channel], full[number]);
    }
    store_outputs(run.at, run.count, outputs);
  }
}

FN void store_loosely(u64 address, i32 count, u32x4 pack) {
  if (count == 8 && address % 4 == 0) {
    UNROLL for (i32 i = 0; i < 4; ++i)
      store_u32(address + 4 * i, pack[i]);
    return;
  }
  UNROLL for (i32 i = 0; i < 8; ++i) {
    if (i < count) store_pack(DTYPE, address, i, 1, part_of_pack(pack, i, 1));
  }
}

// The same along pixels, with the epilogue before the trade: outputs take half the shuffles.
FN void finish_channelwise(Accumulators& accumulators, const Filter& filter, Tile tile,
                           i32 first_pixel) {
  UNROLL for (i32 channel = 0; channel < QUAD_CHANNELS; ++channel) {
    const ChannelOperands& operands = filter.operands[channel];
    u32x4 pairs = u32x4(0u);
    UNROLL for (i32 eight = 0; eight < 4; ++eight) {
      pairs[eight] =
          pack_halves(DTYPE, apply_channelwise(accumulators.at(channel, eight, 0), operands),
                      apply_channelwise(accumulators.at(channel, eight, 1), operands));
    }
    const u32x4 pack = transposed_in_quad(pairs);
    UNROLL for (i32 i = 0; i < 8; i += EPILOGUE_RUN) {
      const Run run(tile, first_pixel, (8 * channel + i) / EPILOGUE_RUN);
      if (run.count == 0) continue;
#if CHECKS_ROWS
      if (IS_ALIGNED == 0) {
        store_loosely(output_address(0, run.at), run.count, pack);
        continue;
      }
#endif
      store_pack(DTYPE, output_address(0, run.at), 0, EPILOGUE_RUN,
                 part_of_pack(pack, i, EPILOGUE_RUN));
    }
  }
}

EARLY_KERNEL {
  Tile tile = locate_tile();
  Filter filter;
  locate_units(filter);
  await_earlier_launches();
  load_filter(filter, tile);
  stage_patch(tile);
  workgroup_barrier();
  constexpr i32 STRIDE = SUBGROUPS / BLOCK_WARPS * CHUNK;
  NO_UNROLL for (i32 first = u32(subgroup_id()) / BLOCK_WARPS * CHUNK; first < PIXELS;
                     first += STRIDE) {
    FullOperands full[LANE_RUNS];
    UNROLL for (i32 number = 0; number < LANE_RUNS; ++number) {
      const Run run(tile, first, number);
      full[number] = load_full_operands(run.at, run.count);
    }
    Accumulators accumulators = multiply_chunk(filter, first);
    if (EPILOGUE_IS_CHANNELWISE && !CHANNELS_LAST) {
      finish_channelwise(accumulators, filter, tile, first);
    } else {
      finish_runs(accumulators, filter, full, tile, first);
    }
  }
}
