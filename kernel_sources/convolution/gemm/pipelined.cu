// The product on matrix units, with tiles that cp.async brings to shared memory BUFFERS - 1 steps
// ahead. This is the form for Ampere and Ada.
#include "ptx/cp_async.cu"

#include "convolution/gemm/matrix_tiles.kernel"
#include "convolution/gemm/steps.kernel"

CONST i32 BUFFER_PACKS = INPUT_TILE_PACKS + WEIGHT_TILE_PACKS;

KERNEL {
  const Block block = own_block();
  const LiveTaps live = live_taps(block.slice, block.first_m);
  const idx first = first_step_of_split(steps_of(live.slice), block.split);
  const idx end = first_step_of_split(steps_of(live.slice), block.split + 1);

  InputTile pixels;
  WeightTile weights;
  start_input(pixels, block.slice, block.first_m);
  start_weights(weights, block.slice, block.first_n);
  // Past the last step it commits empty groups, so that every wait is for the same number of them.
  const auto start_step = [&](idx number, i32 start) {
    if (number < end) {
      const idx step = step_in_slice(block.slice, live, number);
      pixels.destination = start;
      weights.destination = start + INPUT_TILE_PACKS;
      fetch_input(pixels, block.slice, step);
      fetch_weights(weights, block.slice, step);
    }
    cp_async_commit();
  };
  UNROLL for (i32 i = 0; i < BUFFERS - 1; ++i)
    start_step(first + i, i * BUFFER_PACKS);
  stage_biases(block);
  Sum sums[SUMS] = {};

  i32 ready = 0, vacant = (BUFFERS - 1) * BUFFER_PACKS;
  NO_UNROLL for (idx number = first; number < end; ++number) {
    cp_async_wait<BUFFERS - 2>();
    workgroup_barrier();
    start_step(number + BUFFERS - 1, vacant);
    multiply_tiles(sums, ready, ready + INPUT_TILE_PACKS);
    vacant = ready;
    ready = ready == (BUFFERS - 1) * BUFFER_PACKS ? 0 : ready + BUFFER_PACKS;
  }
  workgroup_barrier();
  write_sums(sums, block);
#if JOINS_SPLITS
  join_splits(block);
#endif
}
