// What the weight gradient's Hopper kernels share: a last warp that has TMA fill a ring of stages,
// and warpgroups that multiply each stage into the same accumulators.
//
// Parameters
//   tensor_map  GRADIENT_MAP, INPUT_MAP  of grad_output and the input
//   constant    WGMMA_N                  the columns of a warpgroup's accumulators
//   require     WORKGROUP_SIZE % 128 == 32 && WGMMA_N <= 256
#include "gemm/sm90/pipeline.cu"
#include "ptx/tma.cu"
#include "ptx/wgmma.cu"

CONST i32 CONSUMER_WARPS = WORKGROUP_SIZE / 32 - 1;

using Accumulators = f32[WGMMA_N / 2];

extern __shared__ char dynamic_shared[];

// Broadcast, so that the compiler knows that all lanes agree.
FN i32 uniform_warp() { return shuffle(u32(subgroup_id()), 0); }

// By the whole workgroup. Global memory may be touched after it.
template <class Stages>
FN Stages start_stages(i32 warp) {
  __shared__ u64 barriers[Stages::BARRIERS];
  // The swizzle repeats every 1024 bytes.
  const Stages stages{(shared_address(dynamic_shared) + 1023) & ~1023, shared_address(barriers)};
  if (warp == 0 && elect_one()) stages.init(1, CONSUMER_WARPS);
  if (warp == CONSUMER_WARPS && elect_one()) {
    prefetch_tensor_map(argument_address(GRADIENT_MAP));
    prefetch_tensor_map(argument_address(INPUT_MAP));
  }
  workgroup_barrier();
  await_earlier_launches();
  return stages;
}

// A descriptor whose second octet of terms lies `bytes` after its first, not eight lines after it.
FN u64 with_octet_step(u64 descriptor, i32 line_bytes, i32 bytes) {
  return descriptor + (u64((bytes - 8 * line_bytes) / 16) << 32);
}

// `multiply(address)` issues a stage's wgmma. Those stay in flight, so a stage is released after
// the next one's were issued.
template <class Stages, class Multiply>
FN void consume(Stages stages, idx count, Accumulators& accumulators, Multiply multiply) {
  wgmma_fence_operands(accumulators);
  u32 in_use = 0;
  NO_UNROLL for (idx i = 0; i < count; ++i) {
    stages.wait_full();
    wgmma_fence();
    multiply(stages.address());
    wgmma_commit();
    wgmma_wait<1>();
    if (lane_id() == 0 && in_use != 0) mbarrier_arrive(in_use);
    in_use = stages.empty();
    stages.advance();
  }
  wgmma_wait<0>();
  wgmma_fence_operands(accumulators);
}
