// Depthwise filters on tensor cores. One row of the filter acts on a row of the input as a banded
// matrix: output[x] = sum over k of band[x][k] * input[k], with band[x][k] = weight[k - x].
//
// A warp computes 16 columns of TILE_ROWS rows. The eight rows of one product are ROW_GROUPS apart,
// so the fragment of input rows that one product uses for one filter row serves the next product
// for the filter row before, and stays in registers.
#include "convolution/epilogue.kernel"
#include "convolution/sliding/warp_matrix.cu"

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

struct Storage {
  u16 inputs[STAGES][TEAMS][ROW_GROUPS * ROWS_IN_GROUP][STAGED_COLUMNS + 8];
  u16 outputs[TEAMS][TILE_ROWS][TILE_COLUMNS + 8];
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

// Rows that one product reads lie side by side.
FN i32 slot_of(u32 row, u32 rows_in_group) {
  return row % ROW_GROUPS * rows_in_group + row / ROW_GROUPS;
}

FN Tile first_tile() {
  idx rest = workgroup_id();
  Tile tile;
  tile.x = take_coordinate(rest, CEIL_DIV(OUTPUT_WIDTH, TILE_COLUMNS)) * TILE_COLUMNS;
  tile.y = take_coordinate(rest, CEIL_DIV(OUTPUT_HEIGHT, TILE_ROWS)) * TILE_ROWS;
  tile.channel = take_coordinate(rest, GROUPS * OUTPUT_CHANNELS);
  tile.image = rest * (ROUNDS * TEAMS) + team();
  return tile;
}

// The part of a tile's input that lies inside the image, in packs. The rest stays zero.
CONST i32 COPIED_PACKS = MIN_OF(STAGED_COLUMNS, INPUT_WIDTH) / INPUT_VECTOR;
CONST i32 COPIES = CEIL_DIV(MIN_OF(STAGED_ROWS, INPUT_HEIGHT) * COPIED_PACKS, TEAM);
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
  u64 weights = element_address(DTYPE, WEIGHT,
                                quotient(channel, OUTPUT_CHANNELS) * WEIGHT_GROUP_STRIDE +
                                    modulo(channel, OUTPUT_CHANNELS) * WEIGHT_OUTPUT_STRIDE);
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
FN void add_block(f32 (&sums)[ROW_GROUPS][4], i32 stage, i32 column, i32 block) {
  auto& inputs = banded_storage->inputs[stage][team()];
  u32 first_row = shared_address(&inputs[lane_id() & 7][column + (lane_id() & 8)]);
  i32 entry = 16 * block + 2 * quad_member() - quad_id() + 15;
  u32x2 rows[ROW_GROUPS + FILTER(1) - 1];
  UNROLL for (i32 tap = 1 - ROW_GROUPS; tap < FILTER(1); ++tap) {
    i32 newest = tap + ROW_GROUPS - 1;
    rows[newest] = ldmatrix_x2(first_row + slot_of(newest, ROWS_IN_GROUP) * sizeof(inputs[0]));
    if (tap < 0) continue;
    // Read twice, the repeated word lands where the product wants it, and needs no moves.
    const volatile u32* band = &banded_storage->bands[tap][entry];
    u32x4 a = u32x4(band[0], band[-8], band[8], band[0]);
    UNROLL for (i32 group = 0; group < ROW_GROUPS; ++group) {
      mma_m16n8k16<DTYPE>(sums[group], a, rows[tap + group]);
    }
  }
}

FN f32 finished(f32 sum, Tile tile, i32 row, i32 column) {
  idx y = tile.y + row;
  idx x = tile.x + column;
  if (HAS_RESIDUAL && (tile.image >= BATCH || y >= OUTPUT_HEIGHT || x >= OUTPUT_WIDTH)) return 0;
  return finish_sum(sum, OFFSET_OF(RESIDUAL_STRIDE, tile.image, tile.channel, 0, y, x));
}

// Leaves the warp's outputs in shared memory.
FN void compute(Tile tile, i32 stage, i32 column, f32 bias) {
  f32 sums[ROW_GROUPS][4];
  UNROLL for (i32 i = 0; i < 4 * ROW_GROUPS; ++i)
    sums[i / 4][i % 4] = bias;
  NO_UNROLL for (i32 block = 0; block < BAND_BLOCKS; ++block) {
    idx x = tile.x + column + 16 * block - LEAD;
    if (x > -16 && x < INPUT_WIDTH) add_block(sums, stage, column + 16 * block, block);
  }
  UNROLL for (i32 i = 0; i < 2 * ROW_GROUPS; ++i) {
    i32 group = i / 2;
    i32 left = column + i % 2 * 8;
    i32 row = group + 2 * quad_member() * ROW_GROUPS;
    u32 pair =
        pack_halves(DTYPE, finished(sums[group][i % 2 * 2], tile, row, left + quad_id()),
                    finished(sums[group][i % 2 * 2 + 1], tile, row + ROW_GROUPS, left + quad_id()));
    u16* place = &banded_storage->outputs[team()][8 * group + quad_id()][left + 2 * quad_member()];
    *reinterpret_cast<u32*>(place) = movmatrix_trans(pair);
  }
}

FN void store_tile(Tile tile) {
  constexpr i32 PACKS = CEIL_DIV(MIN_OF(TILE_COLUMNS, OUTPUT_WIDTH), OUTPUT_VECTOR);
  u64 corner = element_address(
      DTYPE, OUTPUT, OFFSET_OF(OUTPUT_STRIDE, tile.image, tile.channel, 0, tile.y, tile.x));
#pragma unroll 8
  for (i32 first = 0; first < TILE_ROWS * PACKS; first += TEAM) {
    u32 i = first + team_member();
    i32 row = i / PACKS;
    i32 column = i % PACKS * OUTPUT_VECTOR;
    if (row >= TILE_ROWS || tile.y + row >= OUTPUT_HEIGHT || tile.x + column >= OUTPUT_WIDTH) {
      continue;
    }
    const u16* from = &banded_storage->outputs[team()][slot_of(row, 8)][column];
    store_pack(DTYPE, corner, OFFSET_OF(OUTPUT_STRIDE, 0, 0, 0, row, column), OUTPUT_VECTOR,
               load_shared_pack<2 * OUTPUT_VECTOR>(from));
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
  f32 bias = bias_of(tile.channel);
  NO_UNROLL for (i32 round = 0; round < ROUNDS; ++round) {
    cp_async_wait_all();
    workgroup_barrier();
    Tile next = tile;
    next.image += TEAMS;
    if (round + 1 < ROUNDS) start_loading(copies, next, (round + 1) % STAGES);
    // Warps at an image's edge have less to do, so the edges go round the schedulers.
    i32 warp = u32(subgroup_id() + count_bits(workgroup_id()) + round) % TEAM_WARPS;
    if (tile.image < BATCH) compute(tile, round % STAGES, 16 * warp, bias);
    workgroup_barrier();
    if (tile.image < BATCH) store_tile(tile);
    tile = next;
  }
}
