// A tile's way from the accumulators to the output. It is staged in shared memory in the output's
// order, so that it leaves in wide, coalesced stores.
//
// The FOLD phases of a strided backward convolution's width are rows of the product: row
// `channel * FOLD + phase` for a planar output, and `phase * OUTPUT_CHANNELS + channel` otherwise.
#include "convolution/epilogue.kernel"
#include "convolution/hopper/tiles.cu"
#include "ptx/memory.cu"
#include "ptx/mma_sync.cu"

// Sums that have a residual or other workgroups' shares still to come are staged in f32.
CONST i32 STAGED_DTYPE = STAGE_SUMS ? DTYPE_F32 : DTYPE;
CONST i32 STAGED_BYTES = SIZE_OF(STAGED_DTYPE);
CONST i32 STAGED_LINES = PLANAR_OUTPUT ? TILE_ROWS / FOLD : TILE_PIXELS;
CONST i32 LINE_VECTORS = (PLANAR_OUTPUT ? TILE_PIXELS * FOLD : TILE_ROWS) / VECTOR;

// The same number, but what is derived from it stays inside the loop that this stands in.
FN u32 opaque(u32 value) {
  asm volatile("" : "+r"(value));
  return value;
}

FN i32 channel_of_row(u32 row) {
  return PLANAR_OUTPUT ? row / FOLD : FOLD == 1 ? row : row % OUTPUT_CHANNELS;
}

FN f32 bias_of_row(const Tile& tile, i32 row) {
  const i32 channel = min(channel_of_row(tile.first_row + row), OUTPUT_CHANNELS - 1);
  return cluster_rank() == 0 ? bias_of(tile.group * OUTPUT_CHANNELS + channel) : 0.0f;
}

FN u32 staged_element(u32 staging, u32 row, u32 pixel) {
  if (!PLANAR_OUTPUT) return staging + row * STAGED_BYTES + pixel * STAGING_PITCH;
  return staging + row / FOLD * STAGING_PITCH + row % FOLD * STAGED_BYTES +
         pixel * (FOLD * STAGED_BYTES);
}

FN void stage_one(u32 place, f32 value) {
  if (STAGED_DTYPE == DTYPE_F32) return st_shared(place, f32_bits(value));
  st_shared(place, u16(pack_halves(DTYPE, value, 0.0f)));
}

FN void stage_pair(u32 place, f32 first, f32 second) {
  if (STAGED_DTYPE == DTYPE_F32) return st_shared(place, first, second);
  st_shared(place, pack_halves(DTYPE, first, second));
}

// A lane has rows `row` and `row + 8`, and two neighbouring columns of every eight. The staging
// has a spare pixel, where columns that are no pixel go.
FN void stage_sums(u32 staging, const f32 (&sums)[COLUMNS / 2], const f32 (&bias)[2], i32 row,
                   i32 first_column) {
  CONST bool TRANSPOSES = !PLANAR_OUTPUT && STAGED_BYTES == 2;
  CONST bool PAIRS_STAY_TOGETHER =
      PLANAR_OUTPUT && FOLD == 1 && BOX(WIDTH) % 2 == 0 && LOADED(WIDTH) % 2 == 0;
  // Worked out ahead for all tiles, the addresses would not fit the registers.
  ColumnCursor cursor(opaque(first_column + (TRANSPOSES ? lane_id() % 8 : 2 * (lane_id() % 4))));
  ColumnCursor next(cursor.column + 1);
  UNROLL for (i32 block = 0; block < COLUMNS / 8; ++block) {
    f32 values[2][2];
    UNROLL for (i32 i = 0; i < 4; ++i) {
      const f32 sum = HAS_BIAS ? sums[4 * block + i] + bias[i / 2] : sums[4 * block + i];
      values[i / 2][i % 2] = STAGE_SUMS ? sum : activate(sum);
    }
    if (TRANSPOSES) {
      const u32 pixel = cursor.is_pixel() ? cursor.pixel() : TILE_PIXELS;
      stmatrix_x2_trans(staged_element(staging, row / 16 * 16 + (lane_id() & 8), pixel),
                        pack_halves(DTYPE, values[0][0], values[0][1]),
                        pack_halves(DTYPE, values[1][0], values[1][1]));
    }
    UNROLL for (i32 half = 0; half < 2 && !TRANSPOSES; ++half) {
      const u32 place = staged_element(staging, row + 8 * half, cursor.pixel());
      if (PAIRS_STAY_TOGETHER) {
        if (cursor.is_pixel()) stage_pair(place, values[half][0], values[half][1]);
      } else {
        if (cursor.is_pixel()) stage_one(place, values[half][0]);
        if (next.is_pixel())
          stage_one(staged_element(staging, row + 8 * half, next.pixel()), values[half][1]);
      }
    }
    cursor.advance();
    next.advance();
  }
}

struct Destination {
  idx channel;
  idx position[AXES];
  bool exists;

  // Of the element at `place` in a line of the staging.
  FN Destination(const Tile& tile, i32 line, u32 place) {
    const u32 row = tile.first_row + place;
    u32 pixel = PLANAR_OUTPUT ? place : line;
    const i32 fold = PLANAR_OUTPUT ? take(pixel, FOLD) : FOLD == 1 ? 0 : row / OUTPUT_CHANNELS;
    const i32 in_group =
        PLANAR_OUTPUT ? channel_of_row(tile.first_row) + line : channel_of_row(row);
    channel = tile.group * OUTPUT_CHANNELS + in_group;
    exists = OUTPUT_CHANNELS * FOLD % TILE_ROWS == 0 ||
             (PLANAR_OUTPUT ? in_group < OUTPUT_CHANNELS : row < OUTPUT_CHANNELS * FOLD);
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

// Adds the cluster's shares in the order of their ranks, then the residual, and activates.
FN u32x4 finish_sums(const char* place, u32x4 residual) {
  u32x4 pack(0u);
  UNROLL for (i32 first = 0; first < VECTOR; first += 4) {
    f32 sums[4];
    UNROLL for (i32 rank = 0; rank < CLUSTER_SIZE; ++rank) {
      const char* from = (CLUSTER_SIZE > 1 ? map_shared_rank(place, rank) : place) + 4 * first;
      const u32x4 share = load_shared_pack<MIN_OF(4 * VECTOR, 16)>(from);
      UNROLL for (i32 i = 0; i < 4; ++i)
        sums[i] = rank == 0 ? bits_f32(share[i]) : sums[i] + bits_f32(share[i]);
    }
    UNROLL for (i32 i = 0; i < 4; ++i) {
      sums[i] = activate(HAS_RESIDUAL ? sums[i] + unpack(DTYPE, residual, first + i) : sums[i]);
    }
    pack_pair(DTYPE, pack, first, sums[0], sums[1]);
    pack_pair(DTYPE, pack, first + 2, sums[2], sums[3]);
  }
  return pack;
}

// Has the tile's residual brought into L2, for threads that have nothing to store yet.
template <int THREADS>
FN void prefetch_residual(const Tile& tile, u32 thread) {
  CONST i32 PIECE = MAX_OF(64 / SIZE_OF(DTYPE), VECTOR);
  CONST i32 LINE_PIECES = CEIL_DIV(LINE_VECTORS * VECTOR, PIECE);
  if (!HAS_RESIDUAL) return;
  for (u32 i = cluster_rank() * THREADS + thread; i < STAGED_LINES * LINE_PIECES;
       i += THREADS * CLUSTER_SIZE) {
    const Destination to(tile, i / LINE_PIECES, i % LINE_PIECES * PIECE);
    if (to.exists) prefetch_l2(element_address(DTYPE, RESIDUAL, OFFSET_AT(RESIDUAL_STRIDE, to)));
  }
}

// `THREADS` threads of each workgroup of the cluster share the tile. A thread keeps its place in
// the line, so that most of an address is worked out once, and it reads a batch of lines before it
// stores any, so that their latencies overlap.
template <int THREADS>
FN void store_tile(const char* staging, const Tile& tile, u32 thread) {
  CONST i32 PLACES = CEIL_DIV(LINE_VECTORS, CEIL_DIV(LINE_VECTORS, THREADS));
  CONST i32 OWN_LINES = THREADS / PLACES;
  CONST i32 STEP = OWN_LINES * CLUSTER_SIZE;
  CONST i32 BATCH = MIN_OF(CEIL_DIV(STAGED_LINES, STEP), CLUSTER_SIZE > 4   ? 2
                                                         : CLUSTER_SIZE > 1 ? 4
                                                                            : 8);
  CONST bool IS_RAGGED = STAGED_LINES % (BATCH * STEP) != 0;
  if (thread >= OWN_LINES * PLACES) return;
  const i32 first_line = cluster_rank() * OWN_LINES + thread / PLACES;
  NO_UNROLL for (i32 place = thread % PLACES * VECTOR; place < LINE_VECTORS * VECTOR;
                     place += PLACES * VECTOR) {
    NO_UNROLL for (i32 first = first_line; first < STAGED_LINES; first += BATCH * STEP) {
      const auto line_of = [&](i32 i) {
        return IS_RAGGED ? min(first + i * STEP, STAGED_LINES - 1) : first + i * STEP;
      };
      u32x4 packs[BATCH] = {};
      UNROLL for (i32 i = 0; i < BATCH && HAS_RESIDUAL; ++i) {
        const Destination to(tile, line_of(i), place);
        if (to.exists)
          packs[i] = load_pack(DTYPE, RESIDUAL, OFFSET_AT(RESIDUAL_STRIDE, to), VECTOR);
      }
      UNROLL for (i32 i = 0; i < BATCH; ++i) {
        const char* staged = staging + line_of(i) * STAGING_PITCH + place * STAGED_BYTES;
        packs[i] = STAGE_SUMS ? finish_sums(staged, packs[i])
                              : load_shared_pack<VECTOR * STAGED_BYTES>(staged);
      }
      UNROLL for (i32 i = 0; i < BATCH; ++i) {
        const i32 line = first + i * STEP;
        const Destination to(tile, line, place);
        if (to.exists && (!IS_RAGGED || line < STAGED_LINES)) {
          store_pack(DTYPE, OUTPUT, OFFSET_AT(OUTPUT_STRIDE, to), VECTOR, packs[i]);
        }
      }
    }
  }
}
