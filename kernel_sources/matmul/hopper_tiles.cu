// A matmul's tiles for Hopper's GEMM. That has the epilogue's channels along its M, so it computes
// the transpose: its A is the matmul's second operand, and its rows are the output's columns.
//
// Parameters
//   extent    ROWS, COLUMNS, TERMS        the extents of the GEMM's M, N and K
//   constant  BATCH_RANK                  the output's axes before those
//   extent    BATCH(axis)                 their extents
//   constant  BAND_TILES                  0, or the tiles go through all columns with that many
//                                         of the rows', which then stay in L2
//   extent    A_VARIES(axis), B_VARIES(axis)  0 where the operand is broadcast, and else 1
//   constant  TILE_N                      a tile's columns
//   flag      A_IS_K_MAJOR, B_IS_K_MAJOR  as gemm/sm90/operands.cu tells
//   flag      OUTPUT_IS_N_MAJOR           as gemm/sm90/staging.cu tells
//   tensor_map  A_MAP, B_MAP              as tma_load_matrix takes them, with three batch axes
//   require   BATCH_RANK <= 3 && TILE_N % 8 == 0
#include "epilogue/epilogue.kernel"
#include "gemm/sm90/operands.cu"
#include "gemm/sm90/schedule.cu"

struct Tile {
  i32 first_row, first_column, at[3];

  FN explicit Tile(u32 number) {
    // What follows counts a pair's tiles as one.
    const i32 m_in_pair = take(number, PAIR_ALONG_M), n_in_pair = take(number, PAIR_ALONG_N);
    const u32 row_tiles = CEIL_DIV(u32(ROWS), PAIR_ALONG_M * TILE_M);
    const u32 column_tiles = CEIL_DIV(u32(COLUMNS), PAIR_ALONG_N * TILE_N);
    u32 in_matrix = take(number, row_tiles * column_tiles);
    u32 band_start = 0, band_tiles = row_tiles;
    if (BAND_TILES > 0) {
      band_start = in_matrix / column_tiles / MAX_OF(BAND_TILES, 1) * BAND_TILES;
      band_tiles = min(row_tiles - band_start, u32(BAND_TILES));
      in_matrix -= band_start * column_tiles;
    }
    first_row = ((band_start + take(in_matrix, band_tiles)) * PAIR_ALONG_M + m_in_pair) * TILE_M;
    first_column = (in_matrix * PAIR_ALONG_N + n_in_pair) * TILE_N;
    UNROLL for (i32 axis = 2; axis >= 0; --axis)
      at[axis] = axis >= BATCH_RANK ? 0 : axis > 0 ? take(number, BATCH(axis)) : number;
  }
};

using Load = i32;  // its first term

template <class Visit>
FN void for_each_b(const Tile&, Visit visit) {
  NO_UNROLL for (i32 term = split_rank() * TILE_K; term < TERMS; term += SPLITS * TILE_K)
    visit(term);
}

template <class Visit>
FN void for_each_a(Load, Visit visit) {
  visit(0, 0);
}

FN void load_a(u32 to, u32 barrier, const Tile& tile, Load term, i32) {
  tma_load_matrix<A_IS_K_MAJOR, TILE_M, MULTICASTS_A>(
      to, barrier, argument_address(A_MAP), tile.first_row, term, tile.at[2] * A_VARIES(2),
      tile.at[1] * A_VARIES(1), tile.at[0] * A_VARIES(0));
}

FN void load_b(u32 to, u32 barrier, const Tile& tile, Load term) {
  tma_load_matrix<B_IS_K_MAJOR, TILE_N, MULTICASTS_B, EVICTS_B>(
      to, barrier, argument_address(B_MAP), tile.first_column, term, tile.at[2] * B_VARIES(2),
      tile.at[1] * B_VARIES(1), tile.at[0] * B_VARIES(0));
}

FN idx row_channel(const Tile& tile, i32 row) { return min(tile.first_row + row, i32(ROWS) - 1); }

struct ColumnCursor {
  static CONST bool keeps_pairs = true;
  u32 column;

  FN explicit ColumnCursor(u32 first) : column(first) {}
  FN void advance() { column += 8; }
  FN bool is_stored() const { return true; }
  FN u32 stored_column() const { return column; }
};

struct Destination {
  const Tile& tile;
  i32 row, column;
  bool exists;

  FN Destination(const Tile& tile, i32 line, u32 place)
      : tile(tile),
        row(tile.first_row + (OUTPUT_IS_N_MAJOR ? line : place)),
        column(tile.first_column + (OUTPUT_IS_N_MAJOR ? place : line)),
        exists((ROWS % TILE_M == 0 || row < ROWS) && (COLUMNS % TILE_N == 0 || column < COLUMNS)) {}

  FN Offsets offsets() const {
    Offsets at = first_offsets();
    UNROLL for (i32 axis = 0; axis < BATCH_RANK; ++axis)
      at = advance(at, axis, tile.at[axis]);
    return advance(advance(at, BATCH_RANK, column), BATCH_RANK + 1, row);
  }
};

struct OutputBox {
  i32 at[5];

  FN OutputBox(const Tile& tile, i32 row)
      : at{tile.first_row + row, tile.first_column, tile.at[0], tile.at[1], tile.at[2]} {}
};
