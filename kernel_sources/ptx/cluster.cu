// Clusters of workgroups, and their distributed shared memory, on sm_90 and later.

FN i32 cluster_rank() { return u32(workgroup_id()) % CLUSTER_SIZE; }

// Waits for all threads of the cluster, and orders memory among them.
FN void cluster_sync() {
  asm volatile("barrier.cluster.arrive.release; barrier.cluster.wait.acquire;" ::: "memory");
}

// Its two halves, of which the first does not wait for this thread's stores.
FN void cluster_arrive_relaxed() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
FN void cluster_wait() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

FN void cluster_sync_relaxed() {
  cluster_arrive_relaxed();
  cluster_wait();
}

// Lets the cluster see this thread's new mbarriers, after even a relaxed arrival.
FN void fence_mbarrier_init() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

// Sends four values to that address in workgroup `rank`, where their bytes count toward `barrier`.
FN void st_async(u32 to, u32 barrier, u32 rank, const f32* values) {
  asm volatile(R"({
    .reg .u32 place, counter;
    mapa.shared::cluster.u32 place, %0, %2;
    mapa.shared::cluster.u32 counter, %1, %2;
    st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [place], {%3, %4, %5, %6}, [counter];
  })" ::"r"(to),
               "r"(barrier), "r"(rank), "f"(values[0]), "f"(values[1]), "f"(values[2]),
               "f"(values[3])
               : "memory");
}

// The same place in the shared memory of the cluster's workgroup `rank`.
template <class Type>
FN const Type* map_shared_rank(const Type* pointer, i32 rank) {
  return static_cast<const Type*>(__cluster_map_shared_rank(pointer, rank));
}
