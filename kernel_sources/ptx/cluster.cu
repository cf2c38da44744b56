// Clusters of workgroups, and their distributed shared memory, on sm_90 and later.

FN i32 cluster_rank() { return u32(workgroup_id()) % CLUSTER_SIZE; }

// Waits for all threads of the cluster, and orders memory among them.
FN void cluster_sync() {
  asm volatile("barrier.cluster.arrive.release; barrier.cluster.wait.acquire;" ::: "memory");
}

// The same, but it does not wait for this thread's stores.
FN void cluster_sync_relaxed() {
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

// The same place in the shared memory of the cluster's workgroup `rank`.
template <class Type>
FN const Type* map_shared_rank(const Type* pointer, i32 rank) {
  return static_cast<const Type*>(__cluster_map_shared_rank(pointer, rank));
}
