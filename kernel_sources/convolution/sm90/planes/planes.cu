// Convolution of contiguous tensors as they lie, in one launch. It is for small problems, where a
// launch that repacks them for boxes.cu would take about as long as the products.
//
//   all threads  --- the patch, once ---------->  consumers  --- accumulators --->  all threads
//   producer     --- stages of weights (TMA) -->  (wgmma)                           (epilogue)
//
// The workgroups of a cluster split the input channels.
//
// Parameters
//   constant  A_STAGES       the depth of the weights' pipeline
//   constant  B_STAGE_BYTES  room for the patch, and for all that a shifted wgmma reads
//   require   WORKGROUP_SIZE == CONSUMER_THREADS + 128 && M_BLOCKS == 1 && !PERSISTENT && PAIR == 1
//   require   SIZE_OF(DTYPE) == 2 && FOLD == 1 && SPLIT_CHANNELS % (16 * STAGE_STEPS) == 0
//   require   STAGE_STEPS * FILTER(1) * FILTER(2) * FILTER(3) >= 2
#include "convolution/sm90/output.cu"
#include "convolution/sm90/planes/patch.cu"
#include "convolution/sm90/planes/weights.cu"
#include "gemm/sm90/pipeline.cu"

#include "gemm/sm90/epilogue.cu"

CONST i32 SPLIT_STEPS = SPLIT_CHANNELS / 16;
CONST i32 STAGE_WGMMAS = STAGE_STEPS * TAPS;
// One group of wgmma runs while the next one's fragments are sorted. With an even number of groups,
// the same two sets of registers serve every stage.
CONST i32 GROUP_WGMMAS = 5;
CONST i32 STAGE_GROUPS = 2 * CEIL_DIV(STAGE_WGMMAS, 2 * GROUP_WGMMAS);

using WeightPipeline = Pipeline<A_STAGES, TILE_M * A_ROW_BYTES>;
SHARED(u64, weight_barriers, WeightPipeline::BARRIERS);
SHARED(u64, drained_barrier, 1);

// `weights` is at its start, and `first_step` at most a lap from there.
FN void produce(WeightPipeline weights, const Tile& tile, i32 first_step, i32 end_step) {
  weights.move_to(first_step / STAGE_STEPS % A_STAGES * 2 + first_step / STAGE_STEPS / A_STAGES);
  _Pragma("unroll 4") for (i32 step = first_step; step < end_step; step += STAGE_STEPS) {
    if (first_step >= A_STAGES * STAGE_STEPS) weights.wait_empty();
    mbarrier_arrive_expect_tx(weights.full(), TILE_M * A_ROW_BYTES);
    load_weights(weights.address(), weights.full(), tile, split_rank() * SPLIT_STEPS + step);
    weights.advance();
  }
}

FN void multiply_stage(Accumulators& accumulators, WeightReader reader, u64 b) {
  UNROLL for (i32 group = 0; group < STAGE_GROUPS; ++group) {
    const i32 first = group * STAGE_WGMMAS / STAGE_GROUPS;
    const i32 end = (group + 1) * STAGE_WGMMAS / STAGE_GROUPS;
    u32x4 fragments[GROUP_WGMMAS];
    UNROLL for (i32 i = 0; i < GROUP_WGMMAS; ++i) {
      if (first + i < end) fragments[i] = reader.fragment((first + i) / TAPS, (first + i) % TAPS);
    }
    UNROLL for (i32 i = 0; i < GROUP_WGMMAS; ++i) {
      if (first + i < end) wgmma_fence_operands(fragments[i]);
    }
    wgmma_fence();
    UNROLL for (i32 i = 0; i < GROUP_WGMMAS; ++i) {
      const u32 offset = pack_offset((first + i) / TAPS * 2) + tap_offset((first + i) % TAPS);
      if (first + i < end) wgmma(accumulators, fragments[i], wgmma_descriptor_plus(b, offset));
    }
    wgmma_commit();
    wgmma_wait<1>();
  }
}

FN void consume(WeightPipeline weights, u32 patch, i32 row, Accumulators& accumulators) {
  wgmma_fence_operands(accumulators);
  NO_UNROLL for (i32 step = 0; step < SPLIT_STEPS; step += STAGE_STEPS) {
    weights.wait_full();
    multiply_stage(
        accumulators, WeightReader(weights.address(), row),
        wgmma_descriptor_plus(operand_descriptor<true>(patch, 0), pack_offset(2 * step)));
    if (SPLIT_STEPS > A_STAGES * STAGE_STEPS && lane_id() == 0) mbarrier_arrive(weights.empty());
    weights.advance();
  }
  wgmma_wait<0>();
  wgmma_fence_operands(accumulators);
}

EARLY_KERNEL {
  CONST i32 FIRST_LAP_STEPS = MIN_OF(A_STAGES * STAGE_STEPS, SPLIT_STEPS);
  const u32 patch = shared_address(aligned_shared());
  const u32 drained = shared_address(drained_barrier);
  const WeightPipeline weights{patch + B_STAGE_BYTES, shared_address(weight_barriers)};
  const Tile tile(tile_number(0));
  const i32 warp = uniform_warp();
  const bool is_producer = warp == SUBGROUPS - 1;
  Batch batch(tile, patch, 0);
  batch.settle();
  if (is_producer && elect_one()) {
    prefetch_tensor_map(argument_address(A_MAP));
    mbarrier_init(drained, CONSUMER_THREADS);
    weights.init(1, CONSUMER_WARPS);
  }
  const i32 row = warp / 4 % M_WARPGROUPS * 64 + row_in_block();
  workgroup_barrier();

  await_earlier_launches();
  // No product can start without the patch, so only one stage of weights goes ahead of it.
  if (is_producer && elect_one()) produce(weights, tile, 0, STAGE_STEPS);
  batch.load();
  const RowOperands operands[2] = {RowOperands(tile, row), RowOperands(tile, row + 8)};
  batch.store();
  NO_UNROLL for (i32 number = 1; number < BATCHES; ++number) {
    Batch next(tile, patch, number);
    next.load();
    next.store();
  }
  if (is_producer && elect_one()) produce(weights, tile, STAGE_STEPS, FIRST_LAP_STEPS);
  fence_proxy_async();
  workgroup_barrier();

  if (warp < CONSUMER_WARPS) {
    const i32 first_n = N_WARPGROUPS == 1 ? 0 : warp / 4 / M_WARPGROUPS * WGMMA_N;
    Accumulators accumulators = {};
    consume(weights, patch + first_n * LINE_BYTES, row, accumulators);
    // Staging over the operands waits for every warp's wgmma.
    mbarrier_arrive(drained);
    mbarrier_wait(drained, 0);
    stage_accumulators(patch, accumulators, operands, row, first_n);
  } else {
    prefetch_full_operands<128>(tile, thread_id() - CONSUMER_THREADS);
    if (is_producer && elect_one()) produce(weights, tile, FIRST_LAP_STEPS, SPLIT_STEPS);
    subgroup_barrier();
  }
  store_only_tile(aligned_shared(), tile);
}
