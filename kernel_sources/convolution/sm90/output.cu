// Where a tile's rows and columns belong in the output.
//
// The FOLD phases of the width, which are neighbouring output pixels, are rows of A: row
// `channel * FOLD + phase` if the output's pixels are innermost, so that whole output rows are
// stored, and `phase * OUTPUT_CHANNELS + channel` otherwise.
//
// Parameters
//   constant  TILE_N, N_WARPGROUPS, WGMMA_N  as for gemm/sm90/accumulators.cu
//   flag      OUTPUT_IS_N_MAJOR              whether the output's pixels are innermost
//   require   TILE_N == BOX(0) * BOX(1) * BOX(2) * BOX(3)
#include "convolution/offsets.kernel"
#include "convolution/sm90/tiles.cu"

FN i32 channel_in_group(u32 row) {
  return OUTPUT_IS_N_MAJOR ? row / FOLD : FOLD == 1 ? row : row % OUTPUT_CHANNELS;
}

FN idx row_channel(const Tile& tile, i32 row) {
  const i32 channel = min(channel_in_group(tile.first_row + row), OUTPUT_CHANNELS - 1);
  return tile.group * OUTPUT_CHANNELS + channel;
}

// The wgmma's columns run through the loaded pixels, halo and all. Only the box's are stored.
struct ColumnCursor {
  static CONST bool keeps_pairs = BOX(WIDTH) % 2 == 0 && LOADED(WIDTH) % 2 == 0;
  static CONST bool HAS_ROW_GAPS = LOADED(WIDTH) != BOX(WIDTH) && TILE_N != BOX(WIDTH);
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

  FN u32 stored_column() const {
    const u32 halo_rows =
        HAS_PLANE_GAPS ? row / LOADED(HEIGHT) * (LOADED(HEIGHT) - BOX(HEIGHT)) : 0;
    return column - (HAS_ROW_GAPS ? row * (LOADED(WIDTH) - BOX(WIDTH)) : 0) -
           halo_rows * BOX(WIDTH);
  }

  FN bool is_stored() const {
    if (HAS_ROW_GAPS && x >= BOX(WIDTH)) return false;
    if (HAS_PLANE_GAPS && row % LOADED(HEIGHT) >= BOX(HEIGHT)) return false;
    return WGMMA_N * N_WARPGROUPS == TILE_N || stored_column() < TILE_N;
  }
};

struct Destination {
  idx channel;
  idx position[AXES];
  bool exists;

  FN Destination(const Tile& tile, i32 line, u32 place) {
    const u32 row = tile.first_row + place;
    u32 pixel = OUTPUT_IS_N_MAJOR ? place : line;
    const i32 fold = OUTPUT_IS_N_MAJOR ? take(pixel, FOLD) : FOLD == 1 ? 0 : row / OUTPUT_CHANNELS;
    const i32 in_group =
        OUTPUT_IS_N_MAJOR ? channel_in_group(tile.first_row) + line : channel_in_group(row);
    channel = tile.group * OUTPUT_CHANNELS + in_group;
    exists = GROUP_ROWS % TILE_M == 0 ||
             (OUTPUT_IS_N_MAJOR ? in_group < OUTPUT_CHANNELS : row < GROUP_ROWS);
    UNROLL for (i32 axis = WIDTH; axis >= IMAGE; --axis) {
      const i32 at = tile.origin[axis] + take(pixel, BOX(axis));
      position[axis] = at * output_step(axis) + tile.phase[axis] + (axis == WIDTH ? fold : 0);
      exists = exists && position[axis] < output_extent(axis);
    }
  }

  FN Offsets offsets() const {
    return offsets_at(position[IMAGE], channel, position[DEPTH], position[HEIGHT], position[WIDTH]);
  }
};

// For tensor maps of (channel, width, height, depth, image), which step over the other phases.
struct OutputBox {
  i32 at[1 + AXES];

  FN OutputBox(const Tile& tile, i32 row_in_tile) {
    const u32 row = tile.first_row + row_in_tile;
    at[0] = row < GROUP_ROWS ? tile.group * OUTPUT_CHANNELS + channel_in_group(row)
                             : GROUPS * OUTPUT_CHANNELS;
    UNROLL for (i32 axis = IMAGE; axis < AXES; ++axis)
      at[AXES - axis] = tile.origin[axis] * output_step(axis) + tile.phase[axis];
    if (FOLD > 1) at[AXES - WIDTH] += row / OUTPUT_CHANNELS;
  }
};
