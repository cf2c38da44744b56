// The work of the box convolution. A tile is TILE_ROWS output channels by a box of pixels. Its sum
// is cut into loads, each one box of input with a halo and one block of channels, and a load feeds
// every tap that is a whole shift of it.
#include "common/types.kernel"
#include "ptx/cluster.cu"

enum Axis { IMAGE, DEPTH, HEIGHT, WIDTH, AXES };

CONST i32 TILE_ROWS = 64 * ROW_WARPGROUPS;
CONST i32 TILE_PIXELS = BOX(IMAGE) * BOX(DEPTH) * BOX(HEIGHT) * BOX(WIDTH);
CONST i32 LOADED_PIXELS = LOADED(IMAGE) * LOADED(DEPTH) * LOADED(HEIGHT) * LOADED(WIDTH);
CONST i32 BLOCK_CHANNELS = LINE_BYTES / SIZE_OF(DTYPE);
CONST i32 TILE_PHASES = PHASES(DEPTH) * PHASES(HEIGHT);
CONST i32 CLUSTERS = WORKGROUPS / CLUSTER_SIZE;

FN i32 take(u32& number, u32 extent) {
  const u32 coordinate = number % extent;
  number /= extent;
  return coordinate;
}

struct Tile {
  i32 group, first_row;
  i32 origin[AXES];  // in the outputs of its phase
  i32 phase[AXES];

  FN explicit Tile(u32 number) {
    // Phases differ in length, so each workgroup takes them in turn.
    const u32 round = number / CLUSTERS;
    u32 phases = (take(number, TILE_PHASES) + round) % TILE_PHASES;
    first_row = take(number, ROW_TILES) * TILE_ROWS;
    group = take(number, GROUPS);
    UNROLL for (i32 axis = WIDTH; axis >= IMAGE; --axis) {
      origin[axis] = take(number, TILES(axis)) * BOX(axis);
      phase[axis] = take(phases, PHASES(axis));
    }
  }

  FN i32 phase_entry(i32 axis) const { return FIRST_PHASE(axis) + phase[axis]; }
};

template <class Visit>
FN void for_each_tile(Visit visit) {
  const u32 first = u32(workgroup_id()) / CLUSTER_SIZE;
  if (!PERSISTENT) return visit(Tile(first));
  NO_UNROLL for (u32 number = first; number < TILE_COUNT; number += CLUSTERS)
    visit(Tile(number));
}

struct Load {
  i32 origin[AXES];  // in the input
  i32 taps[AXES];    // how many it feeds
  i32 first_tap[AXES];
  i32 channel;
};

// The loads along one axis. Those that lie wholly in the padding are skipped.
template <int axis, class Visit>
FN void for_each_offset(const Tile& tile, Load& load, Visit visit) {
  const i32 entry = tile.phase_entry(axis);
  const i32 taps = PHASE_TAPS(entry);
  NO_UNROLL for (i32 i = 0; i < min(taps, LOADS(axis)); ++i) {
    const i32 origin =
        tile.origin[axis] * STRIDE(axis) + PHASE_FIRST_INPUT(entry) + i * DILATION(axis);
    if (origin >= INPUT_EXTENT(axis) || origin + (LOADED(axis) - 1) * STRIDE(axis) < 0) continue;
    load.origin[axis] = origin;
    load.taps[axis] = LOADED(axis) == BOX(axis) ? 1 : CEIL_DIV(u32(taps - i), LOADS(axis));
    load.first_tap[axis] = PHASE_FIRST_TAP(entry) + i * TAP_STEP(axis);
    visit();
  }
}

// The workgroups of a cluster take a tile's loads in turn.
template <class Visit>
FN void for_each_load(const Tile& tile, Visit visit) {
  Load load;
  load.origin[IMAGE] = tile.origin[IMAGE];
  i32 block = cluster_rank();
  for_each_offset<DEPTH>(tile, load, [&] {
    for_each_offset<HEIGHT>(tile, load, [&] {
      for_each_offset<WIDTH>(tile, load, [&] {
        NO_UNROLL for (; block < CHANNEL_BLOCKS; block += CLUSTER_SIZE) {
          load.channel = block * BLOCK_CHANNELS;
          visit(load);
        }
        block -= CHANNEL_BLOCKS;
      });
    });
  });
}

// Visits the number of each tap in the weights, and its shift in the load's pixels.
template <class Visit>
FN void for_each_tap(const Load& load, Visit visit) {
  NO_UNROLL for (i32 j = 0; j < load.taps[HEIGHT]; ++j) {
    const i32 y = load.first_tap[HEIGHT] + j * LOADS(HEIGHT) * TAP_STEP(HEIGHT);
    NO_UNROLL for (i32 i = 0; i < load.taps[WIDTH]; ++i) {
      const i32 x = load.first_tap[WIDTH] + i * LOADS(WIDTH);
      visit((load.first_tap[DEPTH] * FILTER(HEIGHT) + y) * FILTER(WIDTH) + x,
            j * SHIFT(HEIGHT) * LOADED(WIDTH) + i * SHIFT(WIDTH));
    }
  }
}

// A product's columns run through the loaded box, halo and all. This walks them in steps of eight,
// and tells which of the tile's pixels each is.
struct ColumnCursor {
  static CONST bool HAS_ROW_GAPS = LOADED(WIDTH) != BOX(WIDTH) && TILE_PIXELS != BOX(WIDTH);
  static CONST bool HAS_PLANE_GAPS = LOADED(HEIGHT) != BOX(HEIGHT) && BOX(IMAGE) * BOX(DEPTH) > 1;

  u32 column, x, row;

  FN explicit ColumnCursor(u32 first)
      : column(first), x(first % LOADED(WIDTH)), row(first / LOADED(WIDTH)) {}

  FN void advance() {
    column += 8;
    x += 8 % LOADED(WIDTH);
    row += 8 / LOADED(WIDTH) + (x >= LOADED(WIDTH) ? 1 : 0);
    x = min(x, x - LOADED(WIDTH));
  }

  FN u32 pixel() const {
    const u32 halo_rows =
        HAS_PLANE_GAPS ? row / LOADED(HEIGHT) * (LOADED(HEIGHT) - BOX(HEIGHT)) : 0;
    return column - (HAS_ROW_GAPS ? row * (LOADED(WIDTH) - BOX(WIDTH)) : 0) -
           halo_rows * BOX(WIDTH);
  }

  FN bool is_pixel() const {
    if (HAS_ROW_GAPS && x >= BOX(WIDTH)) return false;
    if (HAS_PLANE_GAPS && row % LOADED(HEIGHT) >= BOX(HEIGHT)) return false;
    return COLUMNS * COLUMN_WARPGROUPS == TILE_PIXELS || pixel() < TILE_PIXELS;
  }
};
