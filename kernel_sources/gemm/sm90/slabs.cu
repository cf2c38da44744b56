// The epilogue on the accumulators, with TMA for its tensors. These have 16-bit elements, and the
// GEMM's rows innermost.
//
// A *slab* is the shared memory for one block of 64 rows of a tile. TMA loads the full operands
// into its buffers, the consumers replace them with the outputs, and TMA stores those. A buffer is
// cut into boxes of BOX_CHANNELS rows. Each has a swizzled line for every stored column, and a
// spare one for the other columns.
//
// Parameters
//   constant    BOX_CHANNELS     16, 32 or 64
//   constant    BOX_LINES        the room for a box
//   flag        A_IS_CONSTANT    marks a network's layer, and so most likely a residual's last use
//   tensor_map  EPILOGUE_MAP(i)  of each output and full operand
//   function    OutputBox        OutputBox(tile, i32 row): `at`, the five coordinates of the box
//                                that starts at that row; outside the tensor, past the last row
//   require     BOX_LINES % 8 == 0 && BOX_LINES >= TILE_N + (TILE_N < N_WARPGROUPS * WGMMA_N)
//   require     EPILOGUE_RUN == 1 && SIZE_OF(EPILOGUE_DTYPE(0)) == 2
#include "epilogue/epilogue.kernel"
#include "gemm/sm90/accumulators.cu"
#include "ptx/mbarrier.cu"
#include "ptx/mma_sync.cu"

CONST i32 BOX_LINE_BYTES = 2 * BOX_CHANNELS;
CONST i32 BOX_BYTES = BOX_LINES * BOX_LINE_BYTES;
CONST i32 BUFFER_BYTES = 64 / BOX_CHANNELS * BOX_BYTES;
CONST i32 SLAB_BYTES = MAX_OF(EPILOGUE_OUTPUTS, EPILOGUE_FULL_OPERANDS) * BUFFER_BYTES;

FN void prefetch_epilogue_maps() {
  UNROLL for (i32 tensor = 0; tensor < EPILOGUE_TENSORS; ++tensor)
    prefetch_tensor_map(argument_address(EPILOGUE_MAP(tensor)));
}

// Calls visit(place, map, coordinates) for the boxes of COUNT tensors from FIRST on.
template <int FIRST, int COUNT, class Visit>
FN void for_each_box(u32 slab, const Tile& tile, i32 first_row, Visit visit) {
  UNROLL for (i32 box = 0; box < 64 / BOX_CHANNELS; ++box) {
    const OutputBox output(tile, first_row + box * BOX_CHANNELS);
    UNROLL for (i32 i = 0; i < COUNT; ++i) {
      visit(slab + i * BUFFER_BYTES + box * BOX_BYTES, argument_address(EPILOGUE_MAP(FIRST + i)),
            output.at);
    }
  }
}

FN void load_slab(u32 slab, u32 barrier, const Tile& tile, i32 first_row) {
  mbarrier_arrive_expect_tx(barrier, EPILOGUE_FULL_OPERANDS * TILE_N * 128);
  for_each_box<EPILOGUE_OUTPUTS, EPILOGUE_FULL_OPERANDS>(
      slab, tile, first_row, [&](u32 to, u64 map, const i32* at) {
        tma_load<false, A_IS_CONSTANT>(to, barrier, map, at[0], at[1], at[2], at[3], at[4]);
      });
}

// The slab is free again after tma_store_wait_read.
FN void store_slab(u32 slab, const Tile& tile, i32 first_row) {
  for_each_box<0, EPILOGUE_OUTPUTS>(slab, tile, first_row, [](u32 from, u64 map, const i32* at) {
    tma_store(from, map, at[0], at[1], at[2], at[3], at[4]);
  });
}

// Of a pack of 8 rows, in the first buffer.
FN u32 place_in_slab(u32 slab, u32 row, u32 column) {
  const u32 pack = row % BOX_CHANNELS / 8 ^ column % 8 * BOX_LINE_BYTES / 128;
  return slab + row / BOX_CHANNELS * BOX_BYTES + 16 * pack + column * BOX_LINE_BYTES;
}

// A warp's 16 rows of 8 columns, transposed on their way from and to a slab.
struct Fragment {
  u32 place;
  u32x2 full[MAX_OF(EPILOGUE_FULL_OPERANDS, 1)];

  // `row` and `column` are those that this lane addresses.
  FN void load(u32 slab, u32 row, u32 column) {
    place = place_in_slab(slab, row, column);
    UNROLL for (i32 operand = 0; operand < EPILOGUE_FULL_OPERANDS; ++operand)
      full[operand] = ldmatrix_x2_trans(place + operand * BUFFER_BYTES);
  }

  FN void finish(const f32* sums, const ChannelOperands (&of_row)[2]) const {
    OutputRun results[4];
    UNROLL for (i32 i = 0; i < 4; ++i) {
      FullOperands operands;
      UNROLL for (i32 operand = 0; operand < EPILOGUE_FULL_OPERANDS; ++operand)
        set_full_operand(operands, operand, 0, full[operand][i / 2] >> i % 2 * 16);
      apply_epilogue(results[i], 0, sums[i], of_row[i / 2], operands);
    }
    UNROLL for (i32 which = 0; which < EPILOGUE_OUTPUTS; ++which) {
      const auto pair = [&](i32 i) {
        return pack_halves(EPILOGUE_DTYPE(which), results[i].values[which],
                           results[i + 1].values[which]);
      };
      stmatrix_x2_trans(place + which * BUFFER_BYTES, pair(0), pair(2));
    }
  }
};

// Fragments go in batches, so that the latencies of their loads overlap.
FN void finish_slab(u32 slab, const Accumulators& accumulators, const ChannelOperands (&of_row)[2],
                    i32 first_n) {
  CONST i32 FRAGMENTS = WGMMA_N / 8;
  CONST i32 BATCH = 4;
  const u32 thread = opaque(thread_id());
  const u32 row = thread / 32 % 4 * 16 + (thread & 8);
  ColumnCursor cursor(first_n + thread % 8);
  UNROLL for (i32 first = 0; first < FRAGMENTS; first += BATCH) {
    Fragment fragments[BATCH];
    UNROLL for (i32 i = 0; i < BATCH && first + i < FRAGMENTS; ++i) {
      fragments[i].load(slab, row, cursor.is_stored() ? cursor.stored_column() : TILE_N);
      cursor.advance();
    }
    UNROLL for (i32 i = 0; i < BATCH && first + i < FRAGMENTS; ++i)
      fragments[i].finish(&accumulators[4 * (first + i)], of_row);
  }
  fence_proxy_async();
}
