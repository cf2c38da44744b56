// Convolution on wgmma: weights are the product's rows, and a box of pixels its columns.
//
// The leading warpgroups multiply. In the last one, a thread feeds two rings of shared memory from
// the copy engine, one of input boxes and one of weights. In a persistent launch its other warps
// store each tile while the next is being multiplied. Otherwise the tile is staged over the rings
// and all threads store it; that is also how a cluster adds up a split sum.
#include "convolution/hopper/results.cu"
#include "ptx/mbarrier.cu"
#include "ptx/tma.cu"
#include "ptx/wgmma.cu"

CONST i32 MULTIPLYING_WARPS = 4 * ROW_WARPGROUPS * COLUMN_WARPGROUPS;
CONST i32 MULTIPLYING_THREADS = 32 * MULTIPLYING_WARPS;
CONST i32 STORING_THREADS = WORKGROUP_SIZE - MULTIPLYING_THREADS - 32;
CONST i32 WEIGHT_BYTES = TILE_ROWS * LINE_BYTES;
CONST i32 PRODUCT_BYTES = 32;  // of K, in one instruction
// A planar input comes in panels of 64 pixels, with a line for each channel.
CONST i32 PANEL_PIXELS = 64;
CONST i32 PANEL_BYTES = BLOCK_CHANNELS * 128;

extern __shared__ char dynamic_shared[];

// Each thread keeps its own place in a ring.
template <int STAGES, int STAGE_BYTES>
struct Ring {
  static CONST i32 BARRIERS = 2 * STAGES;

  u32 memory, barriers;
  u32 stage = 0, parity = 0;

  FN u32 address() const { return memory + stage * STAGE_BYTES; }
  FN u32 filled() const { return barriers + 16 * stage; }
  FN u32 emptied() const { return filled() + 8; }
  FN void await_filled() const { mbarrier_wait(filled(), parity); }
  FN void await_emptied() const { mbarrier_wait(emptied(), parity ^ 1); }

  FN void advance() {
    if (++stage < STAGES) return;
    stage = 0;
    parity ^= 1;
  }

  FN void init(i32 fillers, i32 emptiers) const {
    UNROLL for (i32 i = 0; i < BARRIERS; ++i)
      mbarrier_init(barriers + 8 * i, i % 2 == 0 ? fillers : emptiers);
    fence_proxy_async();
  }
};

using InputRing = Ring<INPUT_STAGES, INPUT_STAGE_BYTES>;
using WeightRing = Ring<WEIGHT_STAGES, WEIGHT_BYTES>;
using ResultRing = Ring<1, 0>;

SHARED(u64, barriers, InputRing::BARRIERS + WeightRing::BARRIERS + ResultRing::BARRIERS);

FN void load_input(const InputRing& ring, const Load& load, i32 channel) {
  const u64 map = argument_address(INPUT_MAP);
  mbarrier_arrive_expect_tx(ring.filled(), LOADED_PIXELS * LINE_BYTES);
  if (PLANAR_INPUT) {
    UNROLL for (i32 panel = 0; panel < LOADED_PIXELS / PANEL_PIXELS; ++panel) {
      tma_load(ring.address() + panel * PANEL_BYTES, ring.filled(), map,
               load.origin[WIDTH] + panel * PANEL_PIXELS, channel, load.origin[IMAGE]);
    }
  } else {
    tma_load(ring.address(), ring.filled(), map, channel, load.origin[WIDTH], load.origin[HEIGHT],
             load.origin[DEPTH], load.origin[IMAGE]);
  }
}

FN void feed(const Tile& tile, InputRing& inputs, WeightRing& weights) {
  const i32 first_row = tile.group * OUTPUT_CHANNELS * FOLD + tile.first_row;
  for_each_load(tile, [&](const Load& load) {
    inputs.await_emptied();
    load_input(inputs, load, tile.group * INPUT_CHANNELS + load.channel);
    inputs.advance();
    for_each_tap(load, [&](i32 tap, i32) {
      weights.await_emptied();
      mbarrier_arrive_expect_tx(weights.filled(), WEIGHT_BYTES);
      tma_load(weights.address(), weights.filled(), argument_address(WEIGHT_MAP), load.channel, tap,
               first_row);
      weights.advance();
    });
  });
}

// The stages that the products in flight are reading; 0 for none.
struct StagesInUse {
  u32 input = 0, weights = 0;

  FN void release() {
    if (lane_id() == 0 && input != 0) mbarrier_arrive(input);
    if (lane_id() == 0 && weights != 0) mbarrier_arrive(weights);
    input = weights = 0;
  }
};

FN void multiply_step(f32 (&sums)[COLUMNS / 2], u32 weights, u32 pixels) {
  wgmma_fence();
  UNROLL for (i32 k = 0; k < LINE_BYTES; k += PRODUCT_BYTES) {
    const u64 columns = PLANAR_INPUT ? wgmma_descriptor(pixels, 128, PANEL_BYTES) + k / 2 * 128 / 16
                                     : wgmma_descriptor(pixels, LINE_BYTES) + k / 16;
    wgmma(sums, wgmma_descriptor(weights, LINE_BYTES) + k / 16, columns);
  }
  wgmma_commit();
}

FN void multiply(const Tile& tile, InputRing& inputs, WeightRing& weights, i32 first_row,
                 i32 first_column, f32 (&sums)[COLUMNS / 2]) {
  UNROLL for (i32 i = 0; i < COLUMNS / 2; ++i)
    sums[i] = 0.0f;
  wgmma_fence_operands(sums);
  StagesInUse in_use;
  for_each_load(tile, [&](const Load& load) {
    inputs.await_filled();
    for_each_tap(load, [&](i32, i32 shift) {
      weights.await_filled();
      multiply_step(sums, weights.address() + first_row * LINE_BYTES,
                    inputs.address() + (first_column + shift) * LINE_BYTES);
      wgmma_wait<1>();
      in_use.release();
      in_use.weights = weights.emptied();
      weights.advance();
    });
    in_use.input = inputs.emptied();
    inputs.advance();
  });
  wgmma_wait<0>();
  wgmma_fence_operands(sums);
  if (PERSISTENT) in_use.release();
}

EARLY_KERNEL {
  // The swizzle repeats every 1024 bytes.
  char* const memory = dynamic_shared + (-shared_address(dynamic_shared) & 1023);
  InputRing inputs{shared_address(memory), shared_address(barriers)};
  WeightRing weights{inputs.memory + INPUT_STAGES * INPUT_STAGE_BYTES,
                     inputs.barriers + 8 * InputRing::BARRIERS};
  ResultRing results{0, weights.barriers + 8 * WeightRing::BARRIERS};
  char* const staging = memory + STAGING_OFFSET;
  // Broadcast, so that the compiler knows that all lanes agree.
  const i32 warp = shuffle(u32(subgroup_id()), 0);

  if (warp == 0 && elect_one()) inputs.init(1, MULTIPLYING_WARPS);
  if (warp == 1 && elect_one()) weights.init(1, MULTIPLYING_WARPS);
  if (warp == 2 && elect_one()) results.init(MULTIPLYING_THREADS, STORING_THREADS);
  if (warp == MULTIPLYING_WARPS && elect_one()) {
    prefetch_tensor_map(argument_address(INPUT_MAP));
    prefetch_tensor_map(argument_address(WEIGHT_MAP));
  }
  workgroup_barrier();
  await_earlier_launches();

  if (warp < MULTIPLYING_WARPS) {
    const i32 first_row = warp / 4 % ROW_WARPGROUPS * 64;
    const i32 first_column = COLUMN_WARPGROUPS == 1 ? 0 : warp / 4 / ROW_WARPGROUPS * COLUMNS;
    const i32 row = first_row + warp % 4 * 16 + lane_id() / 4;
    for_each_tile([&](const Tile& tile) {
      const f32 bias[2] = {bias_of_row(tile, row), bias_of_row(tile, row + 8)};
      f32 sums[COLUMNS / 2];
      multiply(tile, inputs, weights, first_row, first_column, sums);
      // Staging over the rings waits for every warp's products. That this wait is a loop matters
      // too: in straight code, ptxas 13.0 moves reads of the sums above wgmma.wait_group.
      if (!PERSISTENT) mbarrier_arrive(results.filled());
      PERSISTENT ? results.await_emptied() : results.await_filled();
      stage_sums(shared_address(staging), sums, bias, row, first_column);
      if (PERSISTENT) mbarrier_arrive(results.filled());
      results.advance();
    });
  } else if (warp == MULTIPLYING_WARPS) {
    if (elect_one()) for_each_tile([&](const Tile& tile) { feed(tile, inputs, weights); });
    subgroup_barrier();
  } else {
    const i32 thread = thread_id() - (WORKGROUP_SIZE - STORING_THREADS);
    for_each_tile([&](const Tile& tile) {
      prefetch_residual<STORING_THREADS>(tile, thread);
      if (!PERSISTENT) return;
      results.await_filled();
      store_tile<STORING_THREADS>(staging, tile, thread);
      mbarrier_arrive(results.emptied());
      results.advance();
    });
  }
  if (PERSISTENT) return;

  CLUSTER_SIZE > 1 ? cluster_sync() : workgroup_barrier();
  for_each_tile([&](const Tile& tile) { store_tile<WORKGROUP_SIZE>(staging, tile, thread_id()); });
  // Shared memory goes with its workgroup, and the others may still be reading it.
  if (CLUSTER_SIZE > 1) cluster_sync_relaxed();
}
