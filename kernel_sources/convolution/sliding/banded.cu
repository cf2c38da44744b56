// Depthwise filters on tensor cores. One row of the filter acts on a row of the input as a banded
// matrix: output[x] = sum over k of band[x][k] * input[k], with band[x][k] = weight[k - x].
//
// A warp computes 16 columns of TILE_ROWS rows. The eight rows of one mma are ROW_GROUPS apart, so
// the fragment of input rows that one mma uses for one filter row serves the next mma for the
// filter row before, and stays in registers.
//
// Parameters
//   constant  ROW_GROUPS      a tile has eight times as many rows
//   constant  TEAM_WARPS      the warps that share a tile, side by side
//   constant  ROUNDS          how many images a team takes in turn, with double buffering
//   constant  LEAD            the columns staged before a tile's first
//   constant  BAND_BLOCKS     the band's width, in blocks of 16 columns
//   constant  INPUT_VECTOR    the elements in one cp.async
//   constant  LARGEST_INPUT(i)   bounds on INPUT_HEIGHT and INPUT_WIDTH
//   constant  WIDEST_OUTPUT   a bound on OUTPUT_WIDTH
//   constant  STORAGE_BYTES   the dynamic shared memory
//   require   SIZE_OF(DTYPE) == 2 && INPUT_CHANNELS == 1
//   require   LEAD >= COLUMN_PADDING && LEAD % 8 == 0
//   require   OUTPUT_WIDTH % EPILOGUE_RUN == 0; runs go along a row
#include "convolution/offsets.kernel"
#include "convolution/sliding/tensors.kernel"
#include "convolution/sliding/warp_matrix.cu"
#include "ptx/cp_async.cu"
#include "windows/tiles.kernel"

CONST i32 TILE_ROWS = 8 * ROW_GROUPS;
CONST i32 TILE_COLUMNS = 16 * TEAM_WARPS;
CONST i32 TEAM = 32 * TEAM_WARPS;
CONST i32 TEAMS = WORKGROUP_SIZE / TEAM;
CONST i32 STAGES = ROUNDS > 1 ? 2 : 1;

// The staged input starts LEAD columns before the tile. Pitches of an odd number of 16 bytes put
// the rows of a block into different banks.
CONST i32 STAGED_ROWS = TILE_ROWS + FILTER(1) - 1;
CONST i32 STAGED_COLUMNS = TILE_COLUMNS + 16 * (BAND_BLOCKS - 1);
CONST i32 ROWS_IN_GROUP = CEIL_DIV(STAGED_ROWS, ROW_GROUPS);
CONST i32 BAND_PITCH = 16 * BAND_BLOCKS + 16;

// Whether a tile crosses shared memory as outputs, rather than as accumulators.
#define STAGES_OUTPUTS (EPILOGUE_IS_CHANNELWISE && EPILOGUE_DTYPE(0) == DTYPE)

struct Storage {
  u16 inputs[STAGES][TEAMS][ROW_GROUPS * ROWS_IN_GROUP][STAGED_COLUMNS + 8];
#if STAGES_OUTPUTS
  u16 outputs[TEAMS][TILE_ROWS][TILE_COLUMNS + 8];
#else
  f32 accumulators[TEAMS][TILE_ROWS][TILE_COLUMNS + 4];
#endif
  // Entry k - x + 15 of a filter row holds band[x][k] and band[x][k + 1].
  u32 bands[FILTER(1)][BAND_PITCH];
};
static_assert(sizeof(Storage) == STORAGE_BYTES);
extern __shared__ __align__(16) Storage banded_storage[];

struct Tile {
  idx image;
  idx channel;
  idx y;
  idx x;
};

FN i32 team() { return TEAMS == 1 ? 0 : i32(u32(thread_id()) / TEAM); }
FN i32 team_member() { return TEAMS == 1 ? thread_id() : i32(u32(thread_id()) % TEAM); }

// Rows that one mma reads lie side by side.
FN i32 slot_of(u32 row, u32 rows_in_group) {
  return row % ROW_GROUPS * rows_in_group + row / ROW_GROUPS;
}

FN Tile first_tile() {
  idx rest = workgroup_id();
  Tile tile;
  tile.x = take_coordinate(rest, CEIL_DIV(OUTPUT_WIDTH, TILE_COLUMNS)) * TILE_COLUMNS;
  tile.y = take_coordinate(rest, CEIL_DIV(OUTPUT_HEIGHT, TILE_ROWS)) * TILE_ROWS;
  tile.channel = take_coordinate(rest, ALL_CHANNELS);
  tile.image = rest * (ROUNDS * TEAMS) + team();
  return tile;
}

// The part of a tile's input that lies inside the image, in packs. The rest stays zero.
CONST i32 COPIED_PACKS = MIN_OF(STAGED_COLUMNS, LARGEST_INPUT(1)) / INPUT_VECTOR;
CONST i32 COPIES = CEIL_DIV(MIN_OF(STAGED_ROWS, LARGEST_INPUT(0)) * COPIED_PACKS, TEAM);
CONST u32 NO_COPY = ~0u;

// One thread's share of it, which is the same in every image.
struct Copies {
  idx sources[COPIES];
  u32 destinations[COPIES];
};

FN Copies plan_copies(Tile tile) {
  idx top = tile.y - ROW_PADDING;
  idx left = tile.x - LEAD;
  Copies copies;
  UNROLL for (i32 i = 0; i < COPIES; ++i) {
    u32 number = i * TEAM + team_member();
    idx y = max(top, idx(0)) + i32(number / COPIED_PACKS);
    idx x = max(left, idx(0)) + i32(number % COPIED_PACKS * INPUT_VECTOR);
    bool exists = y < min(top + STAGED_ROWS, idx(INPUT_HEIGHT)) &&
                  x < min(left + STAGED_COLUMNS, idx(INPUT_WIDTH));
    u16* place = &banded_storage->inputs[0][team()][slot_of(y - top, ROWS_IN_GROUP)][x - left];
    copies.sources[i] = OFFSET_OF(INPUT_STRIDE, 0, 0, 0, y, x);
    copies.destinations[i] = exists ? shared_address(place) : NO_COPY;
  }
  return copies;
}

// Inputs and bands are zero but for what is written to them.
template <class Array>
FN void clear(Array& array) {
  constexpr i32 PACKS = sizeof(Array) / sizeof(uint4);
  UNROLL for (i32 first = 0; first < PACKS; first += WORKGROUP_SIZE) {
    if (first + thread_id() < PACKS) reinterpret_cast<uint4*>(array)[first + thread_id()] = {};
  }
}

FN void start_loading(const Copies& copies, Tile tile, i32 stage) {
  if (tile.image >= BATCH) return;
  idx group = quotient(tile.channel, OUTPUT_CHANNELS);
  u64 plane = element_address(DTYPE, INPUT, OFFSET_OF(INPUT_STRIDE, tile.image, group, 0, 0, 0));
  UNROLL for (i32 i = 0; i < COPIES; ++i) {
    cp_async<2 * INPUT_VECTOR>(copies.destinations[i] + stage * sizeof(Storage::inputs[0]),
                               element_address(DTYPE, plane, copies.sources[i]),
                               copies.destinations[i] != NO_COPY);
  }
}

// A warp takes a row of the filter at a time, and its lanes the taps.
FN void build_bands(idx channel) {
  constexpr i32 ROWS_EACH = CEIL_DIV(FILTER(1), SUBGROUPS);
  constexpr i32 TAPS_EACH = CEIL_DIV(FILTER(2), 32);
  u64 weights = element_address(DTYPE, WEIGHT, filter_offset(channel));
  auto row_of = [](i32 i) { return min(i / TAPS_EACH * SUBGROUPS + subgroup_id(), FILTER(1) - 1); };
  auto tap_of = [](i32 i) { return min(i % TAPS_EACH * 32 + lane_id(), FILTER(2) - 1); };
  u32 bits[ROWS_EACH * TAPS_EACH];
  UNROLL for (i32 i = 0; i < ROWS_EACH * TAPS_EACH; ++i) {
    idx offset = stored_tap_offset(1, row_of(i)) + stored_tap_offset(2, tap_of(i));
    bits[i] = load_pack(DTYPE, weights, offset, 1)[0];
  }
  UNROLL for (i32 i = 0; i < ROWS_EACH * TAPS_EACH; ++i) {
    if (i / TAPS_EACH * SUBGROUPS + subgroup_id() >= FILTER(1)) continue;
    if (i % TAPS_EACH * 32 + lane_id() >= FILTER(2)) continue;
    u32* entry = &banded_storage->bands[row_of(i)][tap_of(i) + 15 + LEAD - COLUMN_PADDING];
    u16* halves = reinterpret_cast<u16*>(entry);
    halves[0] = halves[-1] = bits[i];
  }
}

// Adds what 16 staged columns, from `column` on, give through block `block` of the bands.
FN void add_block(f32 (&accumulators)[ROW_GROUPS][4], i32 stage, i32 column, i32 block) {
  auto& inputs = banded_storage->inputs[stage][team()];
  u32 first_row = shared_address(&inputs[lane_id() & 7][column + (lane_id() & 8)]);
  i32 entry = 16 * block + 2 * quad_member() - quad_id() + 15;
  u32x2 rows[ROW_GROUPS + FILTER(1) - 1];
  UNROLL for (i32 tap = 1 - ROW_GROUPS; tap < FILTER(1); ++tap) {
    i32 newest = tap + ROW_GROUPS - 1;
    rows[newest] = ldmatrix_x2(first_row + slot_of(newest, ROWS_IN_GROUP) * sizeof(inputs[0]));
    if (tap < 0) continue;
    // Read twice, the repeated word lands where the mma wants it, and needs no moves.
    const volatile u32* band = &banded_storage->bands[tap][entry];
    u32x4 a = u32x4(band[0], band[-8], band[8], band[0]);
    UNROLL for (i32 group = 0; group < ROW_GROUPS; ++group) {
      mma_m16n8k16<DTYPE>(accumulators[group], a, rows[tap + group]);
    }
  }
}

// A tile leaves in runs along its rows, and the threads of its team take them in turn.
CONST i32 ROW_RUNS = CEIL_DIV(MIN_OF(TILE_COLUMNS, WIDEST_OUTPUT), EPILOGUE_RUN);

struct Run {
  i32 row;
  i32 column;
  bool exists;
  Offsets at;

  FN Run(Tile tile, u32 number) : row(number / ROW_RUNS), column(number % ROW_RUNS * EPILOGUE_RUN) {
    exists = row < TILE_ROWS && tile.y + row < OUTPUT_HEIGHT && tile.x + column < OUTPUT_WIDTH;
    at = offsets_at(tile.image, tile.channel, 0, tile.y, tile.x);
    at = advance_by_constant(advance_by_constant(at, HEIGHT_AXIS, row), WIDTH_AXIS, column);
  }
};

// A lane's two accumulators of an 8 x 8 block lie in one column, in the rows that have the slots
// `first_slot + 2 * quad_member()` and the next. Staging turns that into rows.
#if STAGES_OUTPUTS

FN void stage_block(f32 upper, f32 lower, i32 first_slot, i32 left, ChannelOperands operands) {
  u32 pair =
      pack_halves(DTYPE, apply_channelwise(upper, operands), apply_channelwise(lower, operands));
  u16* place = &banded_storage->outputs[team()][first_slot + quad_id()][left + 2 * quad_member()];
  *reinterpret_cast<u32*>(place) = movmatrix_trans(pair);
}

FN void store_tile(Tile tile, ChannelOperands) {
#pragma unroll 8
  for (i32 first = 0; first < TILE_ROWS * ROW_RUNS; first += TEAM) {
    const Run run(tile, first + team_member());
    if (!run.exists) continue;
    const u16* from = &banded_storage->outputs[team()][slot_of(run.row, 8)][run.column];
    store_pack(DTYPE, output_address(0, run.at), 0, EPILOGUE_RUN,
               load_shared_pack<2 * EPILOGUE_RUN>(from));
  }
}

#else

FN void stage_block(f32 upper, f32 lower, i32 first_slot, i32 left, ChannelOperands) {
  auto* rows = &banded_storage->accumulators[team()][first_slot + 2 * quad_member()];
  rows[0][left + quad_id()] = upper;
  rows[1][left + quad_id()] = lower;
}

// A thread loads the operands of a batch of runs before it stores any, so their latencies overlap.
FN void store_tile(Tile tile, ChannelOperands operands) {
  constexpr i32 BATCH_RUNS = MIN_OF(CEIL_DIV(TILE_ROWS * ROW_RUNS, TEAM), 4);
  constexpr i32 READ = MIN_OF(EPILOGUE_RUN, 4);
  NO_UNROLL for (i32 first = 0; first < TILE_ROWS * ROW_RUNS; first += BATCH_RUNS * TEAM) {
    FullOperands full[BATCH_RUNS];
    UNROLL for (i32 k = 0; k < BATCH_RUNS; ++k) {
      const Run run(tile, first + k * TEAM + team_member());
      full[k] = load_full_operands(run.at, run.exists ? EPILOGUE_RUN : 0);
    }
    UNROLL for (i32 k = 0; k < BATCH_RUNS; ++k) {
      const Run run(tile, first + k * TEAM + team_member());
      if (!run.exists) continue;
      const f32* from = &banded_storage->accumulators[team()][slot_of(run.row, 8)][run.column];
      OutputRun outputs;
      u32x4 words;
      UNROLL for (i32 i = 0; i < EPILOGUE_RUN; ++i) {
        if (i % READ == 0) words = load_shared_pack<4 * READ>(from + i);
        apply_epilogue(outputs, i, bits_f32(words[i % READ]), operands, full[k]);
      }
      store_outputs(run.at, EPILOGUE_RUN, outputs);
    }
  }
}

#endif

// Leaves the warp's 16 columns of the tile in shared memory.
FN void compute(Tile tile, i32 stage, i32 column, ChannelOperands operands) {
  f32 accumulators[ROW_GROUPS][4];
  UNROLL for (i32 i = 0; i < 4 * ROW_GROUPS; ++i)
    accumulators[i / 4][i % 4] = initial_accumulator(operands);
  NO_UNROLL for (i32 block = 0; block < BAND_BLOCKS; ++block) {
    idx x = tile.x + column + 16 * block - LEAD;
    if (x > -16 && x < INPUT_WIDTH) add_block(accumulators, stage, column + 16 * block, block);
  }
  UNROLL for (i32 i = 0; i < 2 * ROW_GROUPS; ++i) {
    const f32* pair = &accumulators[i / 2][i % 2 * 2];
    stage_block(pair[0], pair[1], i / 2 * 8, column + i % 2 * 8, operands);
  }
}

EARLY_KERNEL {
  Tile tile = first_tile();
  clear(banded_storage->inputs);
  clear(banded_storage->bands);
  Copies copies = plan_copies(tile);
  workgroup_barrier();
  await_earlier_launches();
  start_loading(copies, tile, 0);
  build_bands(tile.channel);
  ChannelOperands operands = load_channel_operands(tile.channel);
  NO_UNROLL for (i32 round = 0; round < ROUNDS; ++round) {
    cp_async_wait_all();
    workgroup_barrier();
    Tile next = tile;
    next.image += TEAMS;
    if (round + 1 < ROUNDS) start_loading(copies, next, (round + 1) % STAGES);
    // Warps at an image's edge have less to do, so the edges go round the schedulers.
    i32 warp = u32(subgroup_id() + count_bits(workgroup_id()) + round) % TEAM_WARPS;
    if (tile.image < BATCH) compute(tile, round % STAGES, 16 * warp, operands);
    workgroup_barrier();
    if (tile.image < BATCH) store_tile(tile, operands);
    tile = next;
  }
}
