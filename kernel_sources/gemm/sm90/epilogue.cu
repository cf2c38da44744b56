// From a staged tile to the outputs, in runs of EPILOGUE_RUN elements of a line. With split-K, each
// workgroup of the cluster takes some of the lines, and adds up everyone's shares of them through
// distributed shared memory.
//
// Parameters
//   function  Destination  Destination(tile, i32 line, u32 place), of the element at `place` in a
//                          staged line: whether it `exists`, and its offsets()
//   extent    RUNS_ARE_ALIGNED  0 where a generic kernel meets an odd length, and stores elements
//   require   LINE_ELEMENTS % EPILOGUE_RUN == 0 && EPILOGUE_VECTOR(0) == EPILOGUE_RUN
#include "gemm/sm90/staging.cu"

CONST i32 STAGED_LINES = OUTPUT_IS_N_MAJOR ? TILE_M / INTERLEAVED_ROWS : TILE_N;
CONST i32 LINE_ELEMENTS = OUTPUT_IS_N_MAJOR ? TILE_N * INTERLEAVED_ROWS : TILE_M;

// For threads that have nothing to store yet.
template <int THREADS>
FN void prefetch_full_operands(const Tile& tile, u32 thread) {
  CONST i32 PIECE = MAX_OF(64 / SIZE_OF(DTYPE), EPILOGUE_RUN);
  CONST i32 LINE_PIECES = CEIL_DIV(LINE_ELEMENTS, PIECE);
  if constexpr (EPILOGUE_FULL_OPERANDS > 0) {
    for (u32 i = cluster_rank() * THREADS + thread; i < STAGED_LINES * LINE_PIECES;
         i += THREADS * CLUSTER_SIZE) {
      const Destination to(tile, i / LINE_PIECES, i % LINE_PIECES * PIECE);
      UNROLL for (i32 k = 0; k < EPILOGUE_FULL_OPERANDS; ++k) {
        if (to.exists) prefetch_l2(full_operand_address(k, to.offsets()));
      }
    }
  }
}

// A run on its way from the staging to the outputs, in three steps. RUN is EPILOGUE_RUN or 1.
template <int RUN>
struct StagedRun {
  static CONST i32 RUN_BYTES = RUN * SIZE_OF(EPILOGUE_DTYPE(0));

  FullOperands full;
  ChannelOperands of_line;
  OutputRun outputs;
  // Packed outside the store's condition, where a ReLU merges with the conversion.
  u32x4 first_output;

  FN void load_operands(const Tile& tile, i32 line, i32 place) {
    const Destination to(tile, line, place);
    full = load_full_operands(to.offsets(), to.exists && RUN == EPILOGUE_RUN ? RUN : 0);
    UNROLL for (i32 k = 0; k < EPILOGUE_FULL_OPERANDS && RUN < EPILOGUE_RUN; ++k) {
      if (!to.exists) continue;
      const u32x4 bits =
          load_pack(FULL_OPERAND_DTYPE(k), full_operand_address(k, to.offsets()), 0, 1);
      set_full_operand(full, k, 0, u64(bits[1]) << 32 | bits[0]);
    }
    if (OUTPUT_IS_N_MAJOR) {
      of_line = load_channel_operands(row_channel(tile, line * INTERLEAVED_ROWS));
    }
  }

  // The cluster's shares are added in the order of their ranks, so every call gives the same bits.
  FN void finish(const char* staged, const ChannelOperands (&of_place)[RUN]) {
    CONST i32 WORDS = MIN_OF(RUN, 4);
    UNROLL for (i32 first = 0; first < RUN && STAGES_F32; first += WORDS) {
      f32 sums[WORDS];
      UNROLL for (i32 rank = 0; rank < CLUSTER_SIZE; ++rank) {
        const char* from = CLUSTER_SIZE > 1 ? map_shared_rank(staged, rank) : staged;
        const u32x4 share = load_shared_pack<4 * WORDS>(from + 4 * first);
        UNROLL for (i32 i = 0; i < WORDS; ++i)
          sums[i] = rank == 0 ? bits_f32(share[i]) : sums[i] + bits_f32(share[i]);
      }
      UNROLL for (i32 i = 0; i < WORDS; ++i) {
        apply_epilogue(outputs, first + i, sums[i],
                       OUTPUT_IS_N_MAJOR ? of_line : of_place[first + i], full);
      }
    }
    first_output =
        STAGES_F32 ? output_pack(outputs, 0, 0, RUN) : load_shared_pack<RUN_BYTES>(staged);
  }

  FN void store(Offsets at) const {
    store_bytes(output_address(0, at), RUN_BYTES, first_output);
    UNROLL for (i32 which = 1; which < EPILOGUE_OUTPUTS; ++which) {
      if (RUN == EPILOGUE_RUN) {
        store_output(which, at, RUN, outputs);
      } else {
        store_pack(EPILOGUE_DTYPE(which), output_address(which, at), 0, 1,
                   output_pack(outputs, which, 0, 1));
      }
    }
  }
};

// The runs that a thread has in flight, as far as its registers go.
CONST i32 MOST_RUNS = MIN_OF(CLUSTER_SIZE > 4   ? 2
                             : CLUSTER_SIZE > 1 ? 4
                                                : 8,
                             CEIL_DIV(16, EPILOGUE_FULL_OPERANDS + EPILOGUE_OUTPUTS));

// `THREADS` threads of each workgroup of the cluster share the tile. A thread keeps its place in
// the line, so that most of an address is worked out once. It reads a batch of lines before it
// stores any, so that their latencies overlap.
template <int THREADS, int RUN>
FN void store_runs(const char* staging, const Tile& tile, u32 thread) {
  CONST i32 LINE_RUNS = LINE_ELEMENTS / RUN;
  CONST i32 PLACES = CEIL_DIV(LINE_RUNS, CEIL_DIV(LINE_RUNS, THREADS));
  CONST i32 OWN_LINES = THREADS / PLACES;
  CONST i32 STEP = OWN_LINES * CLUSTER_SIZE;
  CONST i32 BATCH = MIN_OF(CEIL_DIV(STAGED_LINES, STEP), MOST_RUNS);
  CONST bool IS_RAGGED = STAGED_LINES % (BATCH * STEP) != 0;
  if (thread >= OWN_LINES * PLACES) return;
  const i32 first_line = cluster_rank() * OWN_LINES + thread / PLACES;
  NO_UNROLL for (i32 place = thread % PLACES * RUN; place < LINE_ELEMENTS;
                     place += PLACES * RUN) {
    ChannelOperands of_place[RUN];
    UNROLL for (i32 i = 0; i < RUN && !OUTPUT_IS_N_MAJOR; ++i)
      of_place[i] = load_channel_operands(row_channel(tile, place + i));
    NO_UNROLL for (i32 first = first_line; first < STAGED_LINES; first += BATCH * STEP) {
      const auto line_of = [&](i32 i) {
        return IS_RAGGED ? min(first + i * STEP, STAGED_LINES - 1) : first + i * STEP;
      };
      StagedRun<RUN> runs[BATCH];
      UNROLL for (i32 i = 0; i < BATCH; ++i)
        runs[i].load_operands(tile, line_of(i), place);
      UNROLL for (i32 i = 0; i < BATCH; ++i)
        runs[i].finish(staging + line_of(i) * STAGING_PITCH + place * STAGED_BYTES, of_place);
      UNROLL for (i32 i = 0; i < BATCH; ++i) {
        const i32 line = first + i * STEP;
        const Destination to(tile, line, place);
        if (to.exists && (!IS_RAGGED || line < STAGED_LINES)) runs[i].store(to.offsets());
      }
    }
  }
}

template <int THREADS>
FN void store_tile(const char* staging, const Tile& tile, u32 thread) {
  if (RUNS_ARE_ALIGNED) return store_runs<THREADS, EPILOGUE_RUN>(staging, tile, thread);
  store_runs<THREADS, 1>(staging, tile, thread);
}

// How a launch that is not persistent ends. All threads call it, the consumers once they have
// staged.
FN void store_only_tile(const char* staging, const Tile& tile) {
  CLUSTER_SIZE > 1 ? cluster_sync() : workgroup_barrier();
  store_tile<WORKGROUP_SIZE>(staging, tile, thread_id());
  // Shared memory goes with its workgroup, and the others may still be reading it.
  if (CLUSTER_SIZE > 1) cluster_sync_relaxed();
}
