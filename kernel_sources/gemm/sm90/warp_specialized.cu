// The GEMM for Hopper. Warps are specialized, and joined by pipelines:
//
//   producer      --- A's tiles --->  consumers        --- accumulators --->  store warps
//   (1 thread: TMA) - B's tiles --->  (1 or 2 warpgroups: wgmma)              (3 warps: epilogue)
//
// The store warps serve a persistent launch: they store a tile while the next is multiplied.
// Otherwise the accumulators are staged over the operands, and all threads store them.
//
// One tile of B may serve several of A, each at its own shift of B's rows. That is how the taps of
// a convolution share their input. A plain GEMM has one A for each B, and no shift.
//
// Parameters
//   flag        A_IS_K_MAJOR, B_IS_K_MAJOR  as operands.cu tells
//   tensor_map  A_MAP, B_MAP        what the user's loads read
//   constant    A_STAGES, B_STAGES  the pipelines' depths
//   constant    B_ROWS              that one load of B brings
//   constant    B_STAGE_BYTES       room for those, and for all that a shifted wgmma reads
//   function    Tile                Tile(u32 number)
//   function    Load, for_each_b    for_each_b(tile, visit) calls visit(Load) for each load of B
//                                   that this workgroup takes
//   function    for_each_a          for_each_a(load, visit) calls visit(i32 which, i32 shift)
//   function    load_a, load_b      load_a(to, barrier, tile, load, which) and
//                                   load_b(to, barrier, tile, load) issue the TMA loads
//   require     WORKGROUP_SIZE == 128 * (M_WARPGROUPS * N_WARPGROUPS + 1)
//   require     A_STAGES >= 2 && B_STAGES >= 1
//   require     B_STAGE_BYTES % 1024 == 0 && B_STAGE_BYTES >= B_ROWS * LINE_BYTES
//   require     if !A_IS_K_MAJOR || !B_IS_K_MAJOR: SIZE_OF(DTYPE) == 2; wgmma transposes no others
//   require     if !B_IS_K_MAJOR: B_ROWS % (PANEL_ROWS * N_WARPGROUPS) == 0
#include "gemm/sm90/epilogue.cu"
#include "gemm/sm90/pipeline.cu"

CONST i32 CONSUMER_WARPS = 4 * M_WARPGROUPS * N_WARPGROUPS;
CONST i32 CONSUMER_THREADS = 32 * CONSUMER_WARPS;
CONST i32 STORE_THREADS = WORKGROUP_SIZE - CONSUMER_THREADS - 32;
CONST i32 A_STAGE_BYTES = TILE_M * LINE_BYTES;
CONST i32 OPERAND_BYTES = B_STAGES * B_STAGE_BYTES + A_STAGES * A_STAGE_BYTES;
CONST i32 WGMMA_K_BYTES = 32;

using APipeline = Pipeline<A_STAGES, A_STAGE_BYTES>;
using BPipeline = Pipeline<B_STAGES, B_STAGE_BYTES>;
using StorePipeline = Pipeline<1, 0>;

extern __shared__ char dynamic_shared[];
SHARED(u64, barriers, BPipeline::BARRIERS + APipeline::BARRIERS + StorePipeline::BARRIERS);

FN void produce(const Tile& tile, APipeline& a, BPipeline& b) {
  for_each_b(tile, [&](const Load& load) {
    b.wait_empty();
    mbarrier_arrive_expect_tx(b.full(), B_ROWS * LINE_BYTES);
    load_b(b.address(), b.full(), tile, load);
    b.advance();
    for_each_a(load, [&](i32 which, i32) {
      a.wait_empty();
      mbarrier_arrive_expect_tx(a.full(), A_STAGE_BYTES);
      load_a(a.address(), a.full(), tile, load, which);
      a.advance();
    });
  });
}

// The empty barriers of the stages that the wgmma in flight are reading; 0 for none.
struct StagesInUse {
  u32 b = 0, a = 0;

  FN void release() {
    if (lane_id() == 0 && b != 0) mbarrier_arrive(b);
    if (lane_id() == 0 && a != 0) mbarrier_arrive(a);
    b = a = 0;
  }
};

FN void multiply_stages(Accumulators& accumulators, u32 a_rows, u32 b_rows) {
  wgmma_fence();
  UNROLL for (i32 k = 0; k < LINE_BYTES; k += WGMMA_K_BYTES) {
    const u64 b = operand_descriptor<B_IS_K_MAJOR>(b_rows, k);
    wgmma(accumulators, operand_descriptor<A_IS_K_MAJOR>(a_rows, k), b);
  }
  wgmma_commit();
}

// One group of wgmma stays in flight, so a stage is released a step after its own were issued.
FN void consume(const Tile& tile, APipeline& a, BPipeline& b, i32 first_m, i32 first_n,
                Accumulators& accumulators) {
  UNROLL for (f32& accumulator : accumulators)
    accumulator = 0.0f;
  wgmma_fence_operands(accumulators);
  StagesInUse in_use;
  for_each_b(tile, [&](const Load& load) {
    b.wait_full();
    for_each_a(load, [&](i32, i32 shift) {
      a.wait_full();
      multiply_stages(accumulators, a.address() + first_m * LINE_BYTES,
                      b.address() + (first_n + shift) * LINE_BYTES);
      wgmma_wait<1>();
      in_use.release();
      in_use.a = a.empty();
      a.advance();
    });
    in_use.b = b.empty();
    b.advance();
  });
  wgmma_wait<0>();
  wgmma_fence_operands(accumulators);
  if (PERSISTENT) in_use.release();
}

EARLY_KERNEL {
  // The swizzle repeats every 1024 bytes.
  char* const memory = dynamic_shared + (-shared_address(dynamic_shared) & 1023);
  BPipeline b{shared_address(memory), shared_address(barriers)};
  APipeline a{b.memory + B_STAGES * B_STAGE_BYTES, b.barriers + 8 * BPipeline::BARRIERS};
  StorePipeline stores{0, a.barriers + 8 * APipeline::BARRIERS};
  char* const staging = memory + (PERSISTENT ? OPERAND_BYTES : 0);
  // Broadcast, so that the compiler knows that all lanes agree.
  const i32 warp = shuffle(u32(subgroup_id()), 0);

  if (warp == 0 && elect_one()) b.init(1, CONSUMER_WARPS);
  if (warp == 1 && elect_one()) a.init(1, CONSUMER_WARPS);
  if (warp == 2 && elect_one()) stores.init(CONSUMER_THREADS, STORE_THREADS);
  if (warp == CONSUMER_WARPS && elect_one()) {
    prefetch_tensor_map(argument_address(B_MAP));
    prefetch_tensor_map(argument_address(A_MAP));
  }
  workgroup_barrier();
  await_earlier_launches();

  if (warp < CONSUMER_WARPS) {
    const i32 first_m = warp / 4 % M_WARPGROUPS * 64;
    const i32 first_n = N_WARPGROUPS == 1 ? 0 : warp / 4 / M_WARPGROUPS * WGMMA_N;
    const i32 row = first_m + warp % 4 * 16 + lane_id() / 4;
    for_each_tile<Tile>([&](const Tile& tile) {
      const RowOperands operands[2] = {RowOperands(tile, row), RowOperands(tile, row + 8)};
      Accumulators accumulators;
      consume(tile, a, b, first_m, first_n, accumulators);
      // Staging over the operands waits for every warp's wgmma. That this wait is a loop matters
      // too: in straight code, ptxas 13.0 moves reads of the accumulators above wgmma.wait_group.
      if (!PERSISTENT) mbarrier_arrive(stores.full());
      PERSISTENT ? stores.wait_empty() : stores.wait_full();
      stage_accumulators(shared_address(staging), accumulators, operands, row, first_n);
      if (PERSISTENT) mbarrier_arrive(stores.full());
      stores.advance();
    });
  } else if (warp == CONSUMER_WARPS) {
    if (elect_one()) for_each_tile<Tile>([&](const Tile& tile) { produce(tile, a, b); });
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
  if (PERSISTENT) return;

  CLUSTER_SIZE > 1 ? cluster_sync() : workgroup_barrier();
  for_each_tile<Tile>(
      [&](const Tile& tile) { store_tile<WORKGROUP_SIZE>(staging, tile, thread_id()); });
  // Shared memory goes with its workgroup, and the others may still be reading it.
  if (CLUSTER_SIZE > 1) cluster_sync_relaxed();
}
