// From the accumulators to shared memory. A tile is staged in the output's order, so that it can
// leave in wide, coalesced stores.
//
//   N-major output:  a line for each INTERLEAVED_ROWS rows, whose elements alternate
//   M-major output:  a line for each column, and a spare one for columns that are not stored
//
// Parameters
//   flag      OUTPUT_IS_N_MAJOR  whether neighbouring columns adjoin in the output; else rows
//   constant  INTERLEAVED_ROWS   1, or how many rows of an N-major output make one line of it
//   flag      STAGES_F32         whether the epilogue follows the staging; else it is applied to
//                                the accumulators, and finished outputs are staged
//   constant  STAGING_PITCH      the bytes from one line to the next
//   require   if !STAGES_F32: EPILOGUE_IS_CHANNELWISE && CLUSTER_SIZE == 1
//   require   if OUTPUT_IS_N_MAJOR: 64 % INTERLEAVED_ROWS == 0
#include "epilogue/epilogue.kernel"
#include "gemm/sm90/accumulators.cu"
#include "gemm/sm90/schedule.cu"
#include "ptx/memory.cu"
#include "ptx/mma_sync.cu"

CONST i32 STAGED_DTYPE = STAGES_F32 ? DTYPE_F32 : DTYPE;
CONST i32 STAGED_BYTES = SIZE_OF(STAGED_DTYPE);

// Loaded before the main loop, which hides the wait. A plain bias is added before the staging in
// any case, by one workgroup of the cluster: that spares the few threads that store.
struct RowOperands {
  ChannelOperands channel;
  f32 bias;

  FN RowOperands(const Tile& tile, i32 row)
      : channel(load_channel_operands(row_channel(tile, row))),
        bias(cluster_rank() == 0 ? initial_accumulator(channel) : 0.0f) {}

  FN f32 applied_to(f32 accumulator) const {
    const f32 sum = EPILOGUE_HAS_BIAS ? accumulator + bias : accumulator;
    return STAGES_F32 ? sum : apply_channelwise(sum, channel);
  }
};

FN u32 staged_element(u32 staging, u32 row, u32 column) {
  if (!OUTPUT_IS_N_MAJOR) return staging + row * STAGED_BYTES + column * STAGING_PITCH;
  return staging + row / INTERLEAVED_ROWS * STAGING_PITCH + row % INTERLEAVED_ROWS * STAGED_BYTES +
         column * (INTERLEAVED_ROWS * STAGED_BYTES);
}

FN void stage_one(u32 place, f32 value) {
  if (STAGED_DTYPE == DTYPE_F32) return st_shared(place, f32_bits(value));
  st_shared(place, u16(pack_halves(DTYPE, value, 0.0f)));
}

FN void stage_pair(u32 place, f32 first, f32 second) {
  if (STAGED_DTYPE == DTYPE_F32) return st_shared(place, first, second);
  st_shared(place, pack_halves(DTYPE, first, second));
}

FN void stage_accumulators(u32 staging, const Accumulators& accumulators,
                           const RowOperands (&operands)[2], i32 row, i32 first_n) {
  CONST bool TRANSPOSES = !OUTPUT_IS_N_MAJOR && STAGED_BYTES == 2;
  CONST bool STAGES_PAIRS = OUTPUT_IS_N_MAJOR && INTERLEAVED_ROWS == 1 && ColumnCursor::keeps_pairs;
  ColumnCursor cursor(opaque(first_n + (TRANSPOSES ? lane_id() % 8 : 2 * (lane_id() % 4))));
  ColumnCursor next(cursor.column + 1);
  UNROLL for (i32 block = 0; block < WGMMA_N / 8; ++block) {
    f32 values[2][2];
    UNROLL for (i32 i = 0; i < 4; ++i)
      values[i / 2][i % 2] = operands[i / 2].applied_to(accumulators[4 * block + i]);
    if (TRANSPOSES) {
      const u32 column = cursor.is_stored() ? cursor.stored_column() : TILE_N;
      stmatrix_x2_trans(staged_element(staging, row / 16 * 16 + (lane_id() & 8), column),
                        pack_halves(DTYPE, values[0][0], values[0][1]),
                        pack_halves(DTYPE, values[1][0], values[1][1]));
    }
    UNROLL for (i32 half = 0; half < 2 && !TRANSPOSES; ++half) {
      const u32 place = staged_element(staging, row + 8 * half, cursor.stored_column());
      if (STAGES_PAIRS) {
        if (cursor.is_stored()) stage_pair(place, values[half][0], values[half][1]);
      } else {
        if (cursor.is_stored()) stage_one(place, values[half][0]);
        if (next.is_stored()) {
          stage_one(staged_element(staging, row + 8 * half, next.stored_column()), values[half][1]);
        }
      }
    }
    cursor.advance();
    next.advance();
  }
}
