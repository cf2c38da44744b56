// A skinny GEMM on mma.sync: few terms and columns, or few rows. No operand goes through shared
// memory. A warp keeps its columns of B in registers, and streams rows of A past them.
//
// A sum does not care for the order of its terms, so each lane of a quad loads 8 neighbours of a
// *chunk* of 32 in one access, from both operands alike. Columns are permuted too, so that a lane
// ends up with one run of the output. Warps that split K add their sums through shared memory.
//
// Parameters
//   address   A_MATRIX, B_MATRIX        the operands
//   extent    A_STRIDE(i), B_STRIDE(i)  of the batch's axes and the rows
//   constant  A_TERM_STRIDE, B_TERM_STRIDE  and of the terms
//   constant  A_VECTOR, B_VECTOR        the terms in one load
//   flag      B_IS_CONSTANT             whether it may be read before earlier launches are complete
//   extent    GEMM_M                    the rows of A
//   constant  GEMM_N, GEMM_K            the columns, and the terms of a sum
//   constant  ROW_TILES, COLUMN_TILES   of 16 x 8, in one step of a warp
//   constant  M_WARPS, N_WARPS, K_WARPS  how a workgroup's warps lie
//   constant  CHUNKS                    that a warp holds at once
//   constant  STEPS                     down the rows, of each workgroup
//   require   SUBGROUPS == M_WARPS * N_WARPS * K_WARPS && EPILOGUE_RUN == 2 * COLUMN_TILES
//   require   SIZE_OF(DTYPE) == 2 && GEMM_K % A_VECTOR == 0 && GEMM_K % B_VECTOR == 0
//   require   K_WARPS == 1 || (STEPS == 1 && !EPILOGUE_HAS_BIAS)
#include "matmul/batch.kernel"
#include "ptx/mma_sync.cu"

CONST i32 WARP_ROWS = 16 * ROW_TILES;
CONST i32 WARP_COLUMNS = 8 * COLUMN_TILES;
CONST i32 ROUND_TERMS = 32 * CHUNKS * K_WARPS;
// A lane has a run in each of these rows, 8 apart. Warps that split K share them out.
CONST i32 LANE_ROWS = 2 * ROW_TILES;
CONST i32 OWN_ROWS = CEIL_DIV(LANE_ROWS, K_WARPS);

SHARED(f32, shares, K_WARPS > 1 ? LANE_ROWS * EPILOGUE_RUN * WORKGROUP_SIZE : 1);

// This lane's terms of each chunk of one row, from `first_term` on; zeros past the last.
template <int VECTOR, long TERM_STRIDE>
FN void load_chunks(u32x4 (&chunks)[CHUNKS], u64 row, i32 first_term) {
  UNROLL for (i32 chunk = 0; chunk < CHUNKS; ++chunk) {
    chunks[chunk] = u32x4(0u);
    UNROLL for (i32 i = 0; i < 8; i += VECTOR) {
      const i32 term = first_term + 32 * chunk + i;
      u32x4 piece = u32x4(0u);
      if (GEMM_K % ROUND_TERMS == 0 || term < GEMM_K) {
        piece = load_pack(DTYPE, row, idx(term) * TERM_STRIDE, VECTOR);
      }
      UNROLL for (i32 word = 0; word < CEIL_DIV(VECTOR, 2); ++word)
        chunks[chunk][i / 2 + word] |= piece[word] << i % 2 * 16;
    }
  }
}

// A warp's place in the batch of products.
struct Warp {
  Gemm gemm;
  idx first_m;
  i32 first_n, k_part;
  u64 a, b;

  FN Warp() {
    idx part = subgroup_id(), number = workgroup_id();
    k_part = take_coordinate(part, K_WARPS);
    first_n = take_coordinate(number, CEIL_DIV(GEMM_N, N_WARPS * WARP_COLUMNS)) * N_WARPS;
    first_n = (first_n + take_coordinate(part, N_WARPS)) * WARP_COLUMNS;
    first_m = take_coordinate(number, CEIL_DIV(GEMM_M, STEPS * M_WARPS * WARP_ROWS));
    first_m = (first_m * STEPS * M_WARPS + part) * WARP_ROWS;
    gemm = gemm_at(number);
    a = A_MATRIX;
    b = B_MATRIX;
    UNROLL for (i32 axis = 0; axis < BATCH_RANK; ++axis) {
      a = element_address(DTYPE, a, gemm.at[axis] * A_STRIDE(axis));
      b = element_address(DTYPE, b, gemm.at[axis] * B_STRIDE(axis));
    }
  }

  FN i32 first_term() const { return 32 * CHUNKS * k_part + 8 * (u32(lane_id()) % 4); }
  FN i32 run_start() const { return first_n + EPILOGUE_RUN * (u32(lane_id()) % 4); }
  FN idx row(i32 lane_row) const { return first_m + 8 * lane_row + u32(lane_id()) / 4; }

  // Column c of tile t stands for element 2t + c % 2 of the run of lane c / 2.
  FN void load_b(u32x4 (&tiles)[COLUMN_TILES][CHUNKS], i32 round_start) const {
    const u32 column = u32(lane_id()) / 4;
    UNROLL for (i32 tile = 0; tile < COLUMN_TILES; ++tile) {
      const idx n =
          min(first_n + i32(column / 2 * EPILOGUE_RUN + column % 2) + 2 * tile, GEMM_N - 1);
      load_chunks<B_VECTOR, B_TERM_STRIDE>(tiles[tile],
                                           element_address(DTYPE, b, n * B_STRIDE(BATCH_RANK)),
                                           round_start + first_term());
    }
  }

  FN void load_a(u32x4 (&rows)[LANE_ROWS][CHUNKS], i32 round_start) const {
    UNROLL for (i32 i = 0; i < LANE_ROWS; ++i) {
      const idx m = min(row(i), idx(GEMM_M - 1));
      load_chunks<A_VECTOR, A_TERM_STRIDE>(
          rows[i], element_address(DTYPE, a, m * A_STRIDE(BATCH_RANK)), round_start + first_term());
    }
  }
};

using Sums = f32[ROW_TILES][COLUMN_TILES][4];

FN void multiply(Sums& sums, const u32x4 (&a)[LANE_ROWS][CHUNKS],
                 const u32x4 (&b)[COLUMN_TILES][CHUNKS]) {
  UNROLL for (i32 k = 0; k < 2 * CHUNKS; ++k) {
    const i32 chunk = k / 2, word = k % 2 * 2;
    UNROLL for (i32 m = 0; m < ROW_TILES; ++m) {
      const u32x4 &upper = a[2 * m][chunk], &lower = a[2 * m + 1][chunk];
      UNROLL for (i32 n = 0; n < COLUMN_TILES; ++n) {
        mma_m16n8k16<DTYPE>(sums[m][n],
                            u32x4(upper[word], lower[word], upper[word + 1], lower[word + 1]),
                            u32x2(b[n][chunk][word], b[n][chunk][word + 1]));
      }
    }
  }
}

FN f32& sum_of(Sums& sums, i32 lane_row, i32 i) {
  return sums[lane_row / 2][i / 2][lane_row % 2 * 2 + i % 2];
}

// Leaves the totals of this warp's own rows in the first of `sums`, added in the order of K.
FN void join_parts(Sums& sums, i32 k_part) {
  UNROLL for (i32 i = 0; i < LANE_ROWS * EPILOGUE_RUN; ++i)
    shares[i * WORKGROUP_SIZE + thread_id()] = sum_of(sums, i / EPILOGUE_RUN, i % EPILOGUE_RUN);
  workgroup_barrier();
  if (k_part >= LANE_ROWS) return;
  UNROLL for (i32 own = 0; own < OWN_ROWS; ++own) {
    const i32 lane_row = min(own * K_WARPS + k_part, LANE_ROWS - 1);
    UNROLL for (i32 i = 0; i < EPILOGUE_RUN; ++i) {
      const f32* first =
          shares + (lane_row * EPILOGUE_RUN + i) * WORKGROUP_SIZE + thread_id() - 32 * k_part;
      f32 total = first[0];
      UNROLL for (i32 part = 1; part < K_WARPS; ++part)
        total += first[32 * part];
      sum_of(sums, own, i) = total;
    }
  }
}

// One run of the output, whose operands are loaded before its sums are there.
struct Destination {
  Offsets at;
  i32 count;
  FullOperands full;

  FN void load(const Warp& warp, i32 lane_row) {
    const bool exists = lane_row < LANE_ROWS && warp.row(lane_row) < GEMM_M;
    find_output_row(warp.gemm, warp.row(lane_row), 0, at);
    at = advance(at, OUTPUT_N_AXIS, warp.run_start());
    count = !exists                                  ? 0
            : GEMM_N % (N_WARPS * WARP_COLUMNS) == 0 ? EPILOGUE_RUN
                                                     : GEMM_N - warp.run_start();
    full = load_full_operands(at, count);
  }
};

EARLY_KERNEL {
  Warp warp;
  u32x4 b[COLUMN_TILES][CHUNKS];
  if (B_IS_CONSTANT) warp.load_b(b, 0);
  await_earlier_launches();
  if (!B_IS_CONSTANT) warp.load_b(b, 0);
  ChannelOperands channels[EPILOGUE_RUN];
  UNROLL for (i32 i = 0; i < EPILOGUE_RUN; ++i)
    channels[i] = load_channel_operands(min(warp.run_start() + i, GEMM_N - 1));

  NO_UNROLL for (i32 step = 0; step < STEPS; ++step, warp.first_m += M_WARPS * WARP_ROWS) {
    if (STEPS > 1 && warp.first_m >= GEMM_M) break;
    u32x4 a[LANE_ROWS][CHUNKS];
    warp.load_a(a, 0);
    if (GEMM_K > ROUND_TERMS && step > 0) warp.load_b(b, 0);
    Destination destinations[OWN_ROWS];
    UNROLL for (i32 own = 0; own < OWN_ROWS; ++own)
      destinations[own].load(warp, own * K_WARPS + warp.k_part);

    Sums sums;
    UNROLL for (i32 i = 0; i < LANE_ROWS * EPILOGUE_RUN; ++i)
      sum_of(sums, i / EPILOGUE_RUN, i % EPILOGUE_RUN) =
          initial_accumulator(channels[i % EPILOGUE_RUN]);
    multiply(sums, a, b);
    NO_UNROLL for (i32 start = ROUND_TERMS; start < GEMM_K; start += ROUND_TERMS) {
      warp.load_a(a, start);
      warp.load_b(b, start);
      multiply(sums, a, b);
    }
    if (K_WARPS > 1) join_parts(sums, warp.k_part);

    UNROLL for (i32 own = 0; own < OWN_ROWS; ++own) {
      const Destination& to = destinations[own];
      OutputRun run;
      UNROLL for (i32 i = 0; i < EPILOGUE_RUN; ++i)
        apply_epilogue(run, i, sum_of(sums, own, i), channels[i], to.full);
      store_outputs(to.at, to.count, run);
    }
  }
}
