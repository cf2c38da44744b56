// TMA, Hopper's tensor memory accelerator. One thread asks for a box of a tensor, and goes on. The
// tensor map gives the box's extents and the swizzle. What lies outside the tensor arrives as
// zeros, and all of the box's bytes count toward `barrier`. Coordinates are innermost first.

// True in one lane of the warp. Unlike a test of the lane's number, it tells the compiler so, which
// then issues a TMA load without a loop over the lanes.
FN bool elect_one() {
  u32 elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
               : "=r"(elected));
  return elected != 0;
}

FN void prefetch_tensor_map(u64 map) { asm volatile("prefetch.tensormap [%0];" ::"l"(map)); }

// With MULTICAST, both workgroups of a cluster of two get the box, and its bytes at their barriers.
// Else EVICT_FIRST tells L2 that it will not be read again.
#define TMA_LOAD_WITH(setup, rank, qualifier, coordinates, operand, ...)        \
  asm volatile("{" setup "cp.async.bulk.tensor." rank                           \
               ".shared::cluster.global.mbarrier::complete_tx::bytes" qualifier \
               " [%0], [%2, " coordinates "], [%1]" operand ";}" ::"r"(to),     \
               "r"(barrier), "l"(map), __VA_ARGS__                              \
               : "memory")
#define TMA_LOAD(rank, coordinates, ...)                                                        \
  if constexpr (MULTICAST) {                                                                    \
    TMA_LOAD_WITH("", rank, ".multicast::cluster", coordinates, ", 3", __VA_ARGS__);            \
  } else if constexpr (EVICT_FIRST) {                                                           \
    TMA_LOAD_WITH(".reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy, 1.0;", \
                  rank, ".L2::cache_hint", coordinates, ", policy", __VA_ARGS__);               \
  } else {                                                                                      \
    TMA_LOAD_WITH("", rank, "", coordinates, "", __VA_ARGS__);                                  \
  }

template <bool MULTICAST = false, bool EVICT_FIRST = false>
FN void tma_load(u32 to, u32 barrier, u64 map, i32 a, i32 b, i32 c) {
  TMA_LOAD("3d", "{%3, %4, %5}", "r"(a), "r"(b), "r"(c))
}

template <bool MULTICAST = false, bool EVICT_FIRST = false>
FN void tma_load(u32 to, u32 barrier, u64 map, i32 a, i32 b, i32 c, i32 d, i32 e){
    TMA_LOAD("5d", "{%3, %4, %5, %6, %7}", "r"(a), "r"(b), "r"(c), "r"(d), "r"(e))}

// The other way. What lies outside the tensor is not written. Threads that filled `from` have
// called fence_proxy_async.
FN void tma_store(u32 from, u64 map, i32 a, i32 b, i32 c, i32 d, i32 e) {
  asm volatile(
      "cp.async.bulk.tensor.5d.global.shared::cta.bulk_group [%1, {%2, %3, %4, %5, %6}], [%0];" ::
          "r"(from),
      "l"(map), "r"(a), "r"(b), "r"(c), "r"(d), "r"(e)
      : "memory");
}

// Waits until this thread's stores have read their shared memory.
FN void tma_store_wait_read() {
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::: "memory");
}
