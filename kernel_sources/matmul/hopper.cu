// Matmul on Hopper's GEMM. That has the epilogue's channels along its M, so it computes the
// transpose: its A is the matmul's second operand, and its rows are the output's columns.
//
// Parameters
//   constant  ROWS, COLUMNS, TERMS        the extents of the GEMM's M, N and K
//   constant  BATCH_RANK                  the output's axes before those
//   constant  BATCH(axis)                 their extents, and 1 for more, up to three
//   constant  A_VARIES(axis), B_VARIES(axis)  0 where the operand is broadcast, and else 1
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
    first_row = take(number, CEIL_DIV(ROWS, TILE_M)) * TILE_M;
    first_column = take(number, CEIL_DIV(COLUMNS, TILE_N)) * TILE_N;
    UNROLL for (i32 axis = 2; axis >= 0; --axis)
      at[axis] = take(number, BATCH(axis));
  }
};

using Load = i32;  // its first term

template <class Visit>
FN void for_each_b(const Tile&, Visit visit) {
  NO_UNROLL for (i32 term = cluster_rank() * TILE_K; term < TERMS;
                     term += CLUSTER_SIZE * TILE_K)
    visit(term);
}

template <class Visit>
FN void for_each_a(Load, Visit visit) {
  visit(0, 0);
}

FN void load_a(u32 to, u32 barrier, const Tile& tile, Load term, i32) {
  tma_load_matrix<A_IS_K_MAJOR, TILE_M>(to, barrier, argument_address(A_MAP), tile.first_row, term,
                                        tile.at[2] * A_VARIES(2), tile.at[1] * A_VARIES(1),
                                        tile.at[0] * A_VARIES(0));
}

FN void load_b(u32 to, u32 barrier, const Tile& tile, Load term) {
  tma_load_matrix<B_IS_K_MAJOR, TILE_N>(to, barrier, argument_address(B_MAP), tile.first_column,
                                        term, tile.at[2] * B_VARIES(2), tile.at[1] * B_VARIES(1),
                                        tile.at[0] * B_VARIES(0));
}

FN idx row_channel(const Tile& tile, i32 row) { return min(tile.first_row + row, ROWS - 1); }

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

#include "gemm/sm90/warp_specialized.cu"
