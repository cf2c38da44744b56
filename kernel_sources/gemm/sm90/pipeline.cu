// A ring of stages in shared memory between a producer and its consumers. Each stage has two
// mbarriers, and each thread keeps its own place in the ring.
//
//   producer:  wait_empty, fill the stage, arrive at `full`,  advance
//   consumer:  wait_full,  read the stage, arrive at `empty`, advance
#include "common/types.kernel"
#include "ptx/mbarrier.cu"

template <int STAGES, int STAGE_BYTES>
struct Pipeline {
  static CONST i32 BARRIERS = 2 * STAGES;

  u32 memory, barriers;
  u32 stage = 0, parity = 0;  // the parity flips with each lap

  FN u32 address() const { return memory + stage * STAGE_BYTES; }
  FN u32 full() const { return barriers + 16 * stage; }
  FN u32 empty() const { return full() + 8; }
  FN void wait_full() const { mbarrier_wait(full(), parity); }
  // For the lap before, so it passes at once on the first.
  FN void wait_empty() const { mbarrier_wait(empty(), parity ^ 1); }

  FN void advance() {
    if (++stage < STAGES) return;
    stage = 0;
    parity ^= 1;
  }

  FN void wait_all_empty() {
    for (i32 i = 0; i < STAGES; ++i, advance()) wait_empty();
  }

  // In 16 bits, for another thread to go on from.
  FN u32 place() const { return 2 * stage + parity; }
  FN void move_to(u32 place) {
    stage = place / 2;
    parity = place % 2;
  }

  // By one thread, with the number of arrivals at each of the two barriers.
  FN void init(i32 producers, i32 consumers) const {
    UNROLL for (i32 i = 0; i < BARRIERS; ++i)
      mbarrier_init(barriers + 8 * i, i % 2 == 0 ? producers : consumers);
    fence_proxy_async();
  }
};
