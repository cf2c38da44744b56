// The GEMM for Ampere and Ada: the portable loaders, matrix step and epilogue, in a multistage
// pipeline. cp.async fills a ring of BUFFERS stages, BUFFERS - 1 steps ahead of the matrix units:
//
//   | vacant: step s + 3 | ready: step s | step s + 1, in flight | step s + 2, in flight |
//
// Parameters
//   constant  BUFFERS                   stages, each with a tile of A and one of B
//   function  KSteps, k_steps, k_step   as for gemm/portable/main_loop.kernel
//   require   BUFFERS >= 2 && BUFFERS * STAGE_PACKS <= CHANNELS_START
//   require   A_VECTOR * SIZE_OF(DTYPE) >= 4 && B_VECTOR * SIZE_OF(DTYPE) >= 4; cp.async's least
#include "gemm/portable/packs.kernel"
#include "ptx/cp_async.cu"

#define USES_CP_ASYNC 1
extern __shared__ u32x4 staged[];

FN void fetch_piece(Fetch& fetch, i32 piece, i32 vector, u64 address, bool is_inside) {
  const i32 bytes = vector * SIZE_OF(DTYPE);
  const u32 to = shared_address(&staged[fetch.destination]) + (fetch.first_piece + piece) * bytes;
  if (bytes == 16) cp_async<16>(to, address, true, is_inside ? 16 : 0);
  if (bytes == 8) cp_async<8>(to, address, true, is_inside ? 8 : 0);
  if (bytes == 4) cp_async<4>(to, address, true, is_inside ? 4 : 0);
}

#include "gemm/portable/matrix_step.kernel"

CONST i32 STAGE_PACKS = A_TILE_PACKS + B_TILE_PACKS;

KERNEL {
  const Tile tile = own_tile();
  const KSteps steps = k_steps(tile.gemm, tile.first_m);
  const idx first = first_step_of_split(steps.count, tile.split);
  const idx end = first_step_of_split(steps.count, tile.split + 1);

  ALoader a;
  BLoader b;
  start_a_loader(a, tile.gemm, tile.first_m);
  start_b_loader(b, tile.gemm, tile.first_n);
  // Past the last step it commits empty groups, so that every wait is for the same number of them.
  const auto fill_stage = [&](idx number, i32 stage) {
    if (number < end) {
      const idx step = k_step(tile.gemm, steps, number);
      a.destination = stage;
      b.destination = stage + A_TILE_PACKS;
      fetch_a_tile(a, tile.gemm, step);
      fetch_b_tile(b, tile.gemm, step);
    }
    cp_async_commit();
  };
  UNROLL for (i32 i = 0; i < BUFFERS - 1; ++i)
    fill_stage(first + i, i * STAGE_PACKS);
  stage_channel_operands(tile);
  Accumulator accumulators[ACCUMULATORS] = {};

  i32 ready = 0, vacant = (BUFFERS - 1) * STAGE_PACKS;
  NO_UNROLL for (idx number = first; number < end; ++number) {
    cp_async_wait<BUFFERS - 2>();
    workgroup_barrier();
    fill_stage(number + BUFFERS - 1, vacant);
    multiply_tiles(accumulators, ready, ready + A_TILE_PACKS);
    vacant = ready;
    ready = ready == (BUFFERS - 1) * STAGE_PACKS ? 0 : ready + STAGE_PACKS;
  }
  workgroup_barrier();
  write_accumulators(accumulators, tile);
  join_splits(tile);
}
