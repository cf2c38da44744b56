// The GEMM for Hopper, for any output. Warps are specialized, and joined by pipelines:
//
//   producer      --- A's tiles --->  consumers        --- accumulators --->  store warps
//   (1 thread: TMA) - B's tiles --->  (1 or 2 warpgroups: wgmma)              (3 warps: epilogue)
//
// The store warps serve a persistent launch: they store a tile while the next is multiplied.
// Otherwise the accumulators are staged over the operands, and all threads store them.
//
// Parameters
//   require  WORKGROUP_SIZE == 32 * CONSUMER_WARPS + 128 && M_BLOCKS == 1 && PAIR == 1
#include "gemm/sm90/epilogue.cu"
#include "gemm/sm90/main_loop.cu"

// Where no store warps are needed, A has a producer of its own.
CONST i32 PRODUCER_WARPS = PERSISTENT ? 1 : 2;
CONST i32 STORE_THREADS = WORKGROUP_SIZE - CONSUMER_THREADS - 32 * PRODUCER_WARPS;

using StorePipeline = Pipeline<1, 0>;
SHARED(u64, store_barriers, StorePipeline::BARRIERS);

EARLY_KERNEL {
  MainLoop main_loop;
  StorePipeline stores{0, shared_address(store_barriers)};
  char* const staging = aligned_shared() + (PERSISTENT ? OPERAND_BYTES : 0);
  const i32 warp = uniform_warp();

  main_loop.init(warp);
  if (warp == 3 && elect_one()) stores.init(CONSUMER_THREADS, STORE_THREADS);
  workgroup_barrier();
  const bool produces_a = !PERSISTENT && warp == CONSUMER_WARPS + 1;
  if (!A_IS_CONSTANT || !produces_a) await_earlier_launches();

  if (warp < CONSUMER_WARPS) {
    const i32 first_m = warp / 4 % M_WARPGROUPS * 64;
    const i32 first_n = N_WARPGROUPS == 1 ? 0 : warp / 4 / M_WARPGROUPS * WGMMA_N;
    const i32 row = first_m + row_in_block();
    for_each_tile<Tile>([&](const Tile& tile) {
      const RowOperands operands[2] = {RowOperands(tile, row), RowOperands(tile, row + 8)};
      Accumulators accumulators[1] = {};
      main_loop.consume(tile, first_m, first_n, accumulators);
      main_loop.drain(accumulators);
      // Staging over the operands waits for every warp's wgmma.
      if (!PERSISTENT) mbarrier_arrive(stores.full());
      PERSISTENT ? stores.wait_empty() : stores.wait_full();
      stage_accumulators(shared_address(staging), accumulators[0], operands, row, first_n);
      if (PERSISTENT) mbarrier_arrive(stores.full());
      stores.advance();
    });
  } else if (warp == CONSUMER_WARPS) {
    if (elect_one()) main_loop.produce<PERSISTENT, true>();
    subgroup_barrier();
  } else if (produces_a) {
    if (elect_one()) main_loop.produce<true, false>();
    subgroup_barrier();
  } else {
    const i32 thread = thread_id() - (WORKGROUP_SIZE - STORE_THREADS);
    for_each_tile<Tile>([&](const Tile& tile) {
      prefetch_full_operands<STORE_THREADS>(tile, thread);
      if (!PERSISTENT) return;
      stores.wait_full();
      store_tile<STORE_THREADS>(staging, tile, thread);
      mbarrier_arrive(stores.empty());
      stores.advance();
    });
  }
  if (!PERSISTENT) store_only_tile(staging, Tile(tile_number(0)));
}
