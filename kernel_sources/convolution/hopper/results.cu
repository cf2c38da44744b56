// A tile's way from the accumulators to the output. It is staged in shared memory in the output's
// order, so that it leaves in wide, coalesced stores.
//
// The FOLD phases of a strided backward convolution's width are rows of the product: row
// `channel * FOLD + phase` for a planar output, and `phase * OUTPUT_CHANNELS + channel` otherwise.
#include "convolution/epilogue.kernel"
#include "convolution/hopper/instructions.cu"
#include "convolution/hopper/tiles.cu"

// Sums that have a residual or other workgroups' shares still to come are staged in f32.
CONST i32 STAGED_DTYPE = STAGE_SUMS ? DTYPE_F32 : DTYPE;
CONST i32 STAGED_BYTES = SIZE_OF(STAGED_DTYPE);
CONST i32 STAGED_LINES = PLANAR_OUTPUT ? TILE_ROWS / FOLD : TILE_PIXELS;
CONST i32 LINE_VECTORS = (PLANAR_OUTPUT ? TILE_PIXELS * FOLD : TILE_ROWS) / VECTOR;

FN i32 channel_of_row(u32 row) {
  return PLANAR_OUTPUT ? row / FOLD : FOLD == 1 ? row : row % OUTPUT_CHANNELS;
}

FN f32 bias_of_row(const Tile& tile, i32 row) {
  const i32 channel = min(channel_of_row(tile.first_row + row), OUTPUT_CHANNELS - 1);
  return cluster_rank() == 0 ? bias_of(tile.group * OUTPUT_CHANNELS + channel) : 0.0f;
}

FN char* staged_element(char* staging, u32 row, i32 pixel) {
  if (!PLANAR_OUTPUT) return staging + pixel * STAGING_PITCH + row * STAGED_BYTES;
  return staging + row / FOLD * STAGING_PITCH + (pixel * FOLD + row % FOLD) * STAGED_BYTES;
}

FN void stage_one(char* place, f32 value) {
  if (STAGED_DTYPE == DTYPE_F32) {
    *reinterpret_cast<f32*>(place) = value;
  } else {
    *reinterpret_cast<u16*>(place) = pack_halves(DTYPE, value, 0.0f);
  }
}

FN void stage_pair(char* place, f32 first, f32 second) {
  if (STAGED_DTYPE == DTYPE_F32) {
    *reinterpret_cast<float2*>(place) = {first, second};
  } else {
    *reinterpret_cast<u32*>(place) = pack_halves(DTYPE, first, second);
  }
}

// A lane has rows `row` and `row + 8`, and two neighbouring columns of every eight. The staging
// has a spare pixel, where columns that are no pixel go.
FN void stage_sums(char* staging, const f32 (&sums)[COLUMNS / 2], const f32 (&bias)[2], i32 row,
                   i32 first_column) {
  CONST bool PAIRS_STAY_TOGETHER = BOX(WIDTH) % 2 == 0 && LOADED(WIDTH) % 2 == 0;
  UNROLL for (i32 block = 0; block < COLUMNS / 8; ++block) {
    f32 values[2][2];
    UNROLL for (i32 i = 0; i < 4; ++i) {
      const f32 sum = HAS_BIAS ? sums[4 * block + i] + bias[i / 2] : sums[4 * block + i];
      values[i / 2][i % 2] = STAGE_SUMS ? sum : activate(sum);
    }
    const i32 column = first_column + 8 * block;
    if (!PLANAR_OUTPUT && STAGED_BYTES == 2) {
      const i32 pixel = pixel_of_column(column + lane_id() % 8);
      store_transposed(
          shared_address(staged_element(staging, row / 16 * 16 + (lane_id() & 8), pixel)),
          pack_halves(DTYPE, values[0][0], values[0][1]),
          pack_halves(DTYPE, values[1][0], values[1][1]));
      continue;
    }
    const i32 pixel = pixel_of_column(column + 2 * (lane_id() % 4));
    const i32 next = pixel_of_column(column + 2 * (lane_id() % 4) + 1);
    UNROLL for (i32 half = 0; half < 2; ++half) {
      char* place = staged_element(staging, row + 8 * half, pixel);
      if (PLANAR_OUTPUT && FOLD == 1 && PAIRS_STAY_TOGETHER) {
        if (pixel < TILE_PIXELS) stage_pair(place, values[half][0], values[half][1]);
      } else {
        if (pixel < TILE_PIXELS) stage_one(place, values[half][0]);
        if (next < TILE_PIXELS)
          stage_one(staged_element(staging, row + 8 * half, next), values[half][1]);
      }
    }
  }
}

struct Destination {
  idx channel;
  idx position[AXES];
  bool exists;

  // Of the element at `place` in a line of the staging.
  FN Destination(const Tile& tile, i32 line, u32 place) {
    const u32 row = tile.first_row + (PLANAR_OUTPUT ? line * FOLD : place);
    u32 pixel = PLANAR_OUTPUT ? place : line;
    const i32 fold = PLANAR_OUTPUT ? take(pixel, FOLD) : FOLD == 1 ? 0 : row / OUTPUT_CHANNELS;
    channel = tile.group * OUTPUT_CHANNELS + channel_of_row(row);
    exists = row < OUTPUT_CHANNELS * FOLD;
    UNROLL for (i32 axis = WIDTH; axis >= IMAGE; --axis) {
      const i32 at = tile.origin[axis] + take(pixel, BOX(axis));
      position[axis] = axis == WIDTH ? at * FOLD + fold : at * PHASES(axis) + tile.phase[axis];
      exists = exists && position[axis] < OUTPUT_EXTENT(axis);
    }
  }
};

#define OFFSET_AT(stride, to)                                                                \
  OFFSET_OF(stride, to.position[IMAGE], to.channel, to.position[DEPTH], to.position[HEIGHT], \
            to.position[WIDTH])

FN u32x4 read_staged(const char* place) {
  CONST i32 BYTES = VECTOR * STAGED_BYTES;
  if (BYTES == 16) {
    const uint4 words = *reinterpret_cast<const uint4*>(place);
    return {words.x, words.y, words.z, words.w};
  }
  if (BYTES == 8) {
    const uint2 words = *reinterpret_cast<const uint2*>(place);
    return {words.x, words.y, 0, 0};
  }
  return {BYTES == 4 ? *reinterpret_cast<const u32*>(place) : *reinterpret_cast<const u16*>(place),
          0, 0, 0};
}

// Adds the cluster's shares in the order of their ranks, then the residual, and activates.
FN u32x4 finish_sums(const char* place, const Destination& to) {
  f32 sums[4] = {};
  UNROLL for (i32 rank = 0; rank < CLUSTER_SIZE; ++rank) {
    const u32x4 share = read_staged(CLUSTER_SIZE > 1 ? in_workgroup(place, rank) : place);
    UNROLL for (i32 i = 0; i < 4; ++i)
      sums[i] += bits_f32(share[i]);
  }
  if (HAS_RESIDUAL && to.exists) {
    const u32x4 residual = load_pack(DTYPE, RESIDUAL, OFFSET_AT(RESIDUAL_STRIDE, to), VECTOR);
    UNROLL for (i32 i = 0; i < 4; ++i)
      sums[i] += unpack(DTYPE, residual, i);
  }
  u32x4 pack(0u);
  UNROLL for (i32 i = 0; i < 4; i += 2)
    pack_pair(DTYPE, pack, i, activate(sums[i]), activate(sums[i + 1]));
  return pack;
}

// `THREADS` threads of each workgroup of the cluster share the tile. A batch is read before any of
// it is stored, so that its latencies overlap.
template <int THREADS>
FN void store_tile(const char* staging, const Tile& tile, i32 thread) {
  CONST u32 VECTORS = STAGED_LINES * LINE_VECTORS;
  CONST u32 STEP = THREADS * CLUSTER_SIZE;
  CONST i32 BATCH = MIN_OF(CEIL_DIV(VECTORS, STEP), CLUSTER_SIZE > 4 ? 2 : 4);
  NO_UNROLL for (u32 first = cluster_rank() * THREADS + thread; first < VECTORS;
                     first += BATCH * STEP) {
    u32x4 packs[BATCH];
    idx offsets[BATCH];
    UNROLL for (i32 i = 0; i < BATCH; ++i) {
      u32 line = min(first + i * STEP, VECTORS - 1);
      const i32 place = take(line, LINE_VECTORS) * VECTOR;
      const Destination to(tile, line, place);
      const char* staged = staging + line * STAGING_PITCH + place * STAGED_BYTES;
      packs[i] = STAGE_SUMS ? finish_sums(staged, to) : read_staged(staged);
      offsets[i] = to.exists && first + i * STEP < VECTORS ? OFFSET_AT(OUTPUT_STRIDE, to) : -1;
    }
    UNROLL for (i32 i = 0; i < BATCH; ++i) {
      if (offsets[i] >= 0) store_pack(DTYPE, OUTPUT, offsets[i], VECTOR, packs[i]);
    }
  }
}
