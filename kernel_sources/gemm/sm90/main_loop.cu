// The main loop of Hopper's GEMM. Single threads produce tiles of A and B by TMA, and warpgroups
// consume them with wgmma.
//
// One tile of B may serve several of A, each at its own shift of B's rows. That is how the taps of
// a convolution share their input. A plain GEMM has one A for each B, and no shift.
//
// Parameters
//   flag        A_IS_K_MAJOR, B_IS_K_MAJOR  as operands.cu tells
//   tensor_map  A_MAP, B_MAP        what the user's loads read
//   constant    A_STAGES, B_STAGES  the pipelines' depths
//   flag        A_IS_RESIDENT       whether all tiles of a workgroup take the same A_STAGES loads
//                                   of A, which then stay in shared memory
//   flag        A_IS_CONSTANT       whether it may be read before earlier launches are complete
//   constant    B_ROWS              that one load of B brings
//   constant    B_STAGE_BYTES       room for those, and for all that a shifted wgmma reads
//   function    Tile                Tile(u32 number)
//   function    Load, for_each_b    for_each_b(tile, visit) calls visit(Load) for each load of B
//                                   that this workgroup takes
//   function    for_each_a          for_each_a(load, visit) calls visit(i32 which, i32 shift)
//   function    load_a, load_b      load_a(to, barrier, tile, load, which) and
//                                   load_b(to, barrier, tile, load) issue the TMA loads
//   require     !A_IS_RESIDENT || !MULTICASTS_A
//   require     A_STAGES >= 2 - A_IS_RESIDENT && B_STAGES >= 1
//   require     B_STAGE_BYTES % 1024 == 0 && B_STAGE_BYTES >= B_ROWS * LINE_BYTES
//   require     if !A_IS_K_MAJOR || !B_IS_K_MAJOR: SIZE_OF(DTYPE) == 2; wgmma transposes no others
//   require     if !B_IS_K_MAJOR: B_ROWS % (PANEL_ROWS * N_WARPGROUPS) == 0
#include "gemm/sm90/accumulators.cu"
#include "gemm/sm90/pipeline.cu"
#include "gemm/sm90/schedule.cu"

CONST i32 A_STAGE_BYTES = TILE_M * LINE_BYTES;
CONST i32 OPERAND_BYTES = B_STAGES * B_STAGE_BYTES + A_STAGES * A_STAGE_BYTES;

using APipeline = Pipeline<A_STAGES, A_STAGE_BYTES>;
using BPipeline = Pipeline<B_STAGES, B_STAGE_BYTES>;

SHARED(u64, a_barriers, APipeline::BARRIERS);
SHARED(u64, b_barriers, BPipeline::BARRIERS);

// A multicast stage is empty when the consumers of both workgroups are done with it.
template <bool MULTICAST>
FN void release_stage(u32 barrier) {
  if (barrier == 0 || lane_id() > MULTICAST) return;
  MULTICAST ? mbarrier_arrive_remote(barrier, lane_id()) : mbarrier_arrive(barrier);
}

// A pair's producers take the multicast stages in turn, and each expects the bytes of all.
template <bool MULTICAST, class Stages, class Issue>
FN void fill_stage(Stages& stages, i32 bytes, Issue issue) {
  stages.wait_empty();
  mbarrier_arrive_expect_tx(stages.full(), bytes);
  if (!MULTICAST || stages.stage % 2 == cluster_rank()) issue(stages.address(), stages.full());
  stages.advance();
}

// The empty barriers of the stages that the wgmma in flight are reading; 0 for none.
struct StagesInUse {
  u32 b = 0, a = 0;

  FN void release() {
    release_stage<MULTICASTS_B>(b);
    release_stage<MULTICASTS_A>(a);
    b = a = 0;
  }
};

FN void fence_accumulators(Accumulators (&accumulators)[M_BLOCKS]) {
  UNROLL for (Accumulators& block : accumulators)
    wgmma_fence_operands(block);
}

FN void multiply_stages(Accumulators (&accumulators)[M_BLOCKS], u32 a_rows, u32 b_rows) {
  wgmma_fence();
  UNROLL for (i32 k = 0; k < LINE_BYTES; k += WGMMA_K_BYTES) {
    const u64 a = operand_descriptor<A_IS_K_MAJOR>(a_rows, k);
    const u64 b = operand_descriptor<B_IS_K_MAJOR>(b_rows, k);
    UNROLL for (i32 block = 0; block < M_BLOCKS; ++block)
      wgmma(accumulators[block], a + block * 64 * LINE_BYTES / 16, b);
  }
  wgmma_commit();
}

// Its stages are the first OPERAND_BYTES of aligned_shared().
struct MainLoop {
  BPipeline b{shared_address(aligned_shared()), shared_address(b_barriers)};
  APipeline a{b.memory + B_STAGES * B_STAGE_BYTES, shared_address(a_barriers)};
  StagesInUse in_use;

  // By all threads, before a barrier. It keeps warps 0 to 2 busy.
  FN void init(i32 warp) const {
    if (warp == 0 && elect_one()) b.init(1, CONSUMER_WARPS * PAIR_ALONG_M);
    if (warp == 1 && elect_one()) a.init(1, CONSUMER_WARPS * PAIR_ALONG_N);
    if (warp == 2 && elect_one()) {
      prefetch_tensor_map(argument_address(B_MAP));
      prefetch_tensor_map(argument_address(A_MAP));
    }
  }

  // By one thread, for all tiles. With a constant A to itself, it has not awaited earlier launches,
  // and fills the pipeline while they run.
  template <bool LOADS_A, bool LOADS_B>
  FN void produce() {
    bool is_early = A_IS_CONSTANT && !LOADS_B;
    for_each_tile<Tile>([&](const Tile& tile) {
      for_each_b(tile, [&](const Load& load) {
        if (LOADS_B) {
          fill_stage<MULTICASTS_B>(b, B_ROWS * LINE_BYTES,
                                   [&](u32 to, u32 barrier) { load_b(to, barrier, tile, load); });
        }
        if (!LOADS_A || (A_IS_RESIDENT && a.parity != 0)) return;
        for_each_a(load, [&](i32 which, i32) {
          // An earlier launch may outlast the spin limit of an mbarrier.
          if (is_early && a.parity != 0) {
            await_earlier_launches();
            is_early = false;
          }
          fill_stage<MULTICASTS_A>(a, A_STAGE_BYTES, [&](u32 to, u32 barrier) {
            load_a(to, barrier, tile, load, which);
          });
        });
      });
    });
    if (is_early) await_earlier_launches();
    // The barriers have to outlive the other workgroup's last arrivals.
    if (LOADS_A && MULTICASTS_A) a.wait_all_empty();
    if (LOADS_B && MULTICASTS_B) b.wait_all_empty();
  }

  // Adds the tile's products to the accumulators, which start at that row and column of it. One
  // group of wgmma stays in flight, so a stage is released a step after its own were issued.
  FN void consume(const Tile& tile, i32 first_m, i32 first_n,
                  Accumulators (&accumulators)[M_BLOCKS]) {
    fence_accumulators(accumulators);
    in_use = {};
    for_each_b(tile, [&](const Load& load) {
      b.wait_full();
      for_each_a(load, [&](i32, i32 shift) {
        a.wait_full();
        multiply_stages(accumulators, a.address() + first_m * LINE_BYTES,
                        b.address() + (first_n + shift) * LINE_BYTES);
        wgmma_wait<1>();
        in_use.release();
        if (!A_IS_RESIDENT) in_use.a = a.empty();
        a.advance();
      });
      in_use.b = b.empty();
      b.advance();
    });
    if (A_IS_RESIDENT) a.parity = 0;
  }

  // Waits for the last group. An mbarrier's wait has to follow before the accumulators are read:
  // in straight code, ptxas 13.0 moves such reads above wgmma.wait_group.
  FN void drain(Accumulators (&accumulators)[M_BLOCKS]) {
    wgmma_wait<0>();
    fence_accumulators(accumulators);
    if (PERSISTENT || PAIR > 1) in_use.release();
  }
};
