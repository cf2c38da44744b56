// The sums behind the mean and the variance of each row of a slab. A store warp reads the outputs
// while TMA stores them, so the consumers are free for the next tile, and the values are those that
// the norm will load. A lane loads a pack of 8 rows, from every fourth column.
//
// Parameters
//   function  Destination    as for epilogue.cu: whether an element `exists`
//   function  state_address  u64 state_address(tile, i32 row): where the row's state goes, or 0
//   require   EPILOGUE_OUTPUTS == 1
#include "gemm/sm90/slabs.cu"
#include "ptx/memory.cu"

#define GATHERS_MOMENTS 1
#define WIDE_RANGE 0
#include "folds/variance.kernel"

FN i32 own_first_row() { return lane_id() % 8 * 8; }

// A bit for each of 32 columns, from `first` on, that the output has in this lane's box.
FN u32 existing_columns(const Tile& tile, i32 first_row, i32 first) {
  const i32 column = first + lane_id();
  u32 own = 0;
  UNROLL for (i32 row = 0; row < 64; row += BOX_CHANNELS) {
    const bool exists = column < TILE_N && Destination(tile, column, first_row + row).exists;
    const u32 columns = subgroup_ballot(exists);
    if (own_first_row() >= row) own = columns;
  }
  return own;
}

// Of two lanes, each adds up one half of both lanes' values, and leaves it in the first half.
template <int COUNT>
FN void add_across(f32* values, i32 lane_bit) {
  const bool is_upper = (lane_id() & lane_bit) != 0;
  UNROLL for (i32 i = 0; i < COUNT / 2; ++i) {
    const f32 low = values[i], high = values[COUNT / 2 + i];
    values[i] = (is_upper ? high : low) + shuffle_xor_f32(is_upper ? low : high, lane_bit);
  }
}

// The pivots are the first column, which exists if any does. It stands in for missing columns, and
// so adds nothing.
FN void gather_moments(u32 slab, const Tile& tile, i32 first_row) {
  const u32 quarter = lane_id() / 8;
  const u32 first_place = place_in_slab(slab, own_first_row(), 0);
  const u32x4 pivots = ld_shared_v4(first_place);
  f32 sums[8] = {}, squares[8] = {};
  i32 count = 0;
  NO_UNROLL for (u32 first = 0; first < TILE_N; first += 32) {
    const u32 existing = existing_columns(tile, first_row, first);
    count += count_bits(existing);
    CONST i32 LOADS = CEIL_DIV(MIN_OF(TILE_N, 32), 4);
    u32x4 packs[LOADS];
    UNROLL for (i32 k = 0; k < LOADS; ++k) {
      const u32 place = place_in_slab(slab + (first + k / 2 * 8) * BOX_LINE_BYTES, own_first_row(),
                                      k % 2 * 4 + quarter);
      packs[k] = ld_shared_v4((existing >> quarter >> 4 * k & 1) != 0 ? place : first_place);
    }
    UNROLL for (i32 k = 0; k < LOADS; ++k) {
      UNROLL for (i32 i = 0; i < 8; ++i) {
        const f32 deviation =
            unpack(EPILOGUE_DTYPE(0), packs[k], i) - unpack(EPILOGUE_DTYPE(0), pivots, i);
        sums[i] += deviation;
        squares[i] = fma(deviation, deviation, squares[i]);
      }
    }
  }
  add_across<8>(sums, 16);
  add_across<8>(squares, 16);
  add_across<4>(sums, 8);
  add_across<4>(squares, 8);
  const u32 own_pivots = ld_volatile_shared(first_place + 4 * quarter);
  UNROLL for (i32 i = 0; i < 2; ++i) {
    const State state = {f32(count), unpack_half(EPILOGUE_DTYPE(0), own_pivots, i), sums[i],
                         squares[i], 1.0f};
    u32 words[STATE_WORDS];
    state_to_words(count > 0 ? state : fold_start(), words);
    const u64 address = state_address(tile, first_row + own_first_row() + 2 * quarter + i);
    if (address != 0) store_u32x4(address, u32x4(words[0], words[1], words[2], words[3]));
  }
}
