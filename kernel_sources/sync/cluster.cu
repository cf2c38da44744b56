// One all-gather of words among the CLUSTER_SIZE workgroups of a cluster, through distributed
// shared memory. Each st.async signals the receiver's mbarrier, so no fence, and no trip to L2, is
// needed.
#include "ptx/mbarrier.cu"

__shared__ u64 cluster_arrivals;

// The address of the same place in the shared memory of workgroup `rank`.
FN u32 address_in_workgroup(const void* pointer, i32 rank) {
  u32 address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;"
      : "=r"(address)
      : "r"(shared_address(pointer)), "r"(rank));
  return address;
}

// Tells the others, without waiting for them, that this workgroup is ready for `count` words.
FN void cluster_expect(i32 count) {
  const u32 barrier = shared_address(&cluster_arrivals);
  if (thread_id() == 0) mbarrier_init(barrier, 1);
  __syncwarp();  // the hardware initialises a barrier in the name of the whole warp
  if (thread_id() == 0) {
    mbarrier_arrive_expect_tx(barrier, count * 4);
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }
  __syncwarp();
  asm volatile("barrier.cluster.arrive.relaxed.aligned;");
}

// Each subgroup writes its `count` words to `slot` in every workgroup, then waits for the others'.
FN void cluster_exchange(u32* slot, const u32* words, i32 count) {
  asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
  if (lane_id() < CLUSTER_SIZE) {
    UNROLL for (i32 i = 0; i < count; ++i) {
      asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];"
                   :
                   : "r"(address_in_workgroup(slot + i, lane_id())), "r"(words[i]),
                     "r"(address_in_workgroup(&cluster_arrivals, lane_id()))
                   : "memory");
    }
  }
  mbarrier_wait(shared_address(&cluster_arrivals), 0);
  __syncwarp();
}
