// The GEMM for Hopper, for small tiles of which only the latency counts. The workgroups of a
// cluster split K. Each owns some *fragments* of the tile, of 8 columns, and is sent everyone's
// shares of them straight from the accumulators. It adds those up, and stores elements from its
// registers: there is no staging, and no barrier between the last wgmma and the end.
//
// Parameters
//   constant  INTERLEAVED_ROWS   as for staging.cu
//   flag      OUTPUT_IS_N_MAJOR  the same
//   function  Destination        as for epilogue.cu
//   require   WORKGROUP_SIZE == CONSUMER_THREADS + 64 && M_BLOCKS == 1 && EPILOGUE_RUN == 1
//   require   !PERSISTENT && PAIR == 1 && SPLITS > 1
#include "epilogue/epilogue.kernel"
#include "gemm/sm90/main_loop.cu"
#include "ptx/memory.cu"

CONST i32 FRAGMENTS = WGMMA_N / 8;
CONST i32 OWN_FRAGMENTS = CEIL_DIV(FRAGMENTS, SPLITS);

SHARED(u64, inbox_barrier, 1);

// After the operands, four sums for each own fragment, rank and thread.
FN char* inbox(i32 own, i32 rank) {
  return aligned_shared() + OPERAND_BYTES +
         16 * ((own * SPLITS + rank) * CONSUMER_THREADS + thread_id());
}

FN i32 own_fragments() { return u32(FRAGMENTS + SPLITS - 1 - split_rank()) / SPLITS; }

struct Element {
  bool exists;
  Offsets at;
  FullOperands full;

  FN void locate(const Tile& tile, u32 row, u32 column, bool is_multiplied) {
    const ColumnCursor cursor(column);
    const u32 stored = cursor.stored_column();
    const Destination to(
        tile, OUTPUT_IS_N_MAJOR ? row / INTERLEAVED_ROWS : stored,
        OUTPUT_IS_N_MAJOR ? stored * INTERLEAVED_ROWS + row % INTERLEAVED_ROWS : row);
    exists = is_multiplied && cursor.is_stored() && to.exists;
    at = to.offsets();
  }
};

FN void run_consumer(MainLoop& main_loop, const Tile& tile, i32 warpgroup) {
  const u32 barrier = shared_address(inbox_barrier);
  const i32 first_m = warpgroup % M_WARPGROUPS * 64;
  const i32 first_n = N_WARPGROUPS == 1 ? 0 : warpgroup / M_WARPGROUPS * WGMMA_N;
  const i32 row = first_m + row_in_block();
  Element elements[4 * OWN_FRAGMENTS];
  UNROLL for (i32 i = 0; i < 4 * OWN_FRAGMENTS; ++i) {
    const i32 fragment = i / 4 * SPLITS + split_rank();
    elements[i].locate(tile, row + i / 2 % 2 * 8,
                       first_n + 8 * fragment + lane_id() % 4 * 2 + i % 2, fragment < FRAGMENTS);
  }
  await_earlier_launches();
  const ChannelOperands of_row[2] = {load_channel_operands(row_channel(tile, row)),
                                     load_channel_operands(row_channel(tile, row + 8))};
  UNROLL for (Element& element : elements)
    element.full = load_full_operands(element.at, element.exists ? 1 : 0);

  Accumulators accumulators[1] = {};
  cluster_wait();
  main_loop.consume(tile, first_m, first_n, accumulators);
  main_loop.drain(accumulators);
  mbarrier_wait(barrier, 1);  // passes at once, and is the wait that `drain` asks for
  UNROLL for (i32 fragment = 0; fragment < FRAGMENTS; ++fragment) {
    st_async(shared_address(inbox(fragment / SPLITS, split_rank())), barrier, fragment % SPLITS,
             &accumulators[0][4 * fragment]);
  }
  if (own_fragments() == 0) return;

  // The shares are added in the order of their ranks, so every call gives the same bits.
  mbarrier_wait(barrier, 0);
  UNROLL for (i32 own = 0; own < OWN_FRAGMENTS; ++own) {
    u32x4 shares[SPLITS];
    UNROLL for (i32 rank = 0; rank < SPLITS; ++rank)
      shares[rank] = load_shared_pack<16>(inbox(own, rank));
    UNROLL for (i32 i = 0; i < 4; ++i) {
      f32 sum = initial_accumulator(of_row[i / 2]);
      UNROLL for (const u32x4& share : shares)
        sum += bits_f32(share[i]);
      const Element& element = elements[4 * own + i];
      OutputRun result;
      apply_epilogue(result, 0, sum, of_row[i / 2], element.full);
      store_outputs(element.at, element.exists ? 1 : 0, result);
    }
  }
}

EARLY_KERNEL {
  MainLoop main_loop;
  const i32 warp = uniform_warp();
  main_loop.init(warp);
  if (warp == 3 && elect_one()) {
    const u32 barrier = shared_address(inbox_barrier);
    mbarrier_init(barrier, 1);
    fence_mbarrier_init();
    const i32 bytes = own_fragments() * SPLITS * CONSUMER_THREADS * 16;
    if (bytes > 0) mbarrier_arrive_expect_tx(barrier, bytes);
  }
  workgroup_barrier();
  cluster_arrive_relaxed();

  if (warp < CONSUMER_WARPS) return run_consumer(main_loop, Tile(tile_number(0)), warp / 4);
  const bool produces_a = warp == CONSUMER_WARPS;
  if (!A_IS_CONSTANT || !produces_a) await_earlier_launches();
  if (elect_one()) produces_a ? main_loop.produce<true, false>() : main_loop.produce<false, true>();
  subgroup_barrier();
  cluster_wait();
}
