// One all-gather of words among the CLUSTER_SIZE workgroups of a cluster, through distributed
// shared memory. Each st.async signals the receiver's mbarrier, so no fence, and no trip to L2, is
// needed.

__shared__ u64 cluster_arrivals;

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
  if (thread_id() == 0)
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(barrier) : "memory");
  __syncwarp();  // the hardware initialises a barrier in the name of the whole warp
  if (thread_id() == 0) {
    asm volatile(
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
        "fence.mbarrier_init.release.cluster;" ::"r"(barrier),
        "r"(count * 4)
        : "memory");
  }
  __syncwarp();
  asm volatile("barrier.cluster.arrive.relaxed.aligned;");
}

FN bool cluster_words_arrived() {
  u32 arrived;
  asm volatile(
      "{ .reg .pred done;"
      "mbarrier.try_wait.parity.shared::cta.b64 done, [%1], 0;"
      "selp.u32 %0, 1, 0, done; }"
      : "=r"(arrived)
      : "r"(shared_address(&cluster_arrivals))
      : "memory");
  return arrived != 0;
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
  for (i32 polls = 0; !cluster_words_arrived(); ++polls) {
    if (polls == 1 << 26) __trap();
  }
  __syncwarp();
}
