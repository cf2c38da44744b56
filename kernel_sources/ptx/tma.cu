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

FN void tma_load(u32 to, u32 barrier, u64 map, i32 a, i32 b, i32 c) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%2, {%3, %4, %5}], [%1];" ::"r"(to),
      "r"(barrier), "l"(map), "r"(a), "r"(b), "r"(c)
      : "memory");
}

FN void tma_load(u32 to, u32 barrier, u64 map, i32 a, i32 b, i32 c, i32 d, i32 e) {
  asm volatile(
      "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%2, {%3, %4, %5, %6, %7}], [%1];" ::"r"(to),
      "r"(barrier), "l"(map), "r"(a), "r"(b), "r"(c), "r"(d), "r"(e)
      : "memory");
}
