// Hopper's asynchronous instructions, by name. Shared memory is addressed by 32-bit offsets.

FN void store_shared(u32 address, u16 value) {
  asm volatile("st.shared.u16 [%0], %1;" ::"r"(address), "h"(value) : "memory");
}
FN void store_shared(u32 address, u32 value) {
  asm volatile("st.shared.u32 [%0], %1;" ::"r"(address), "r"(value) : "memory");
}
FN void store_shared(u32 address, f32 first, f32 second) {
  asm volatile("st.shared.v2.f32 [%0], {%1, %2};" ::"r"(address), "f"(first), "f"(second)
               : "memory");
}

FN void prefetch_line(u64 address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

// Barriers in shared memory

FN void barrier_init(u32 barrier, i32 arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

// Lets the copy engine see the barriers that this thread has initialised.
FN void publish_barriers() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

FN void barrier_arrive(u32 barrier) {
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(barrier) : "memory");
}

FN void barrier_arrive_expecting(u32 barrier, i32 bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

// Waits for the phase of that parity to end. It traps rather than hang the device.
FN void barrier_wait(u32 barrier, u32 parity) {
  asm volatile(R"({
    .reg .pred done;
    .reg .u32 tries;
    mbarrier.try_wait.parity.shared.b64 done, [%0], %1;
    @done bra end;
    mov.u32 tries, 0;
  again:
    mbarrier.try_wait.parity.shared.b64 done, [%0], %1;
    @done bra end;
    add.u32 tries, tries, 1;
    setp.eq.u32 done, tries, 0x4000000;
    @!done bra again;
    trap;
  end:
  })" ::"r"(barrier),
               "r"(parity)
               : "memory");
}

// The same number, but what is derived from it stays inside the loop that this stands in.
FN u32 opaque(u32 value) {
  asm volatile("" : "+r"(value));
  return value;
}

// True in one lane. Unlike a test of the lane's number, it tells the compiler so.
FN bool elect_one() {
  u32 elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
               : "=r"(elected));
  return elected != 0;
}

// Clusters

FN void cluster_barrier() {
  asm volatile("barrier.cluster.arrive.release; barrier.cluster.wait.acquire;" ::: "memory");
}

// The same, but it does not wait for this thread's stores.
FN void cluster_rendezvous() {
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

// The same place in the shared memory of the cluster's workgroup `rank`.
template <class Type>
FN const Type* in_workgroup(const Type* pointer, i32 rank) {
  return static_cast<const Type*>(__cluster_map_shared_rank(pointer, rank));
}

// The copy engine. Coordinates are innermost first.

FN void prefetch_tensor_map(u64 map) { asm volatile("prefetch.tensormap [%0];" ::"l"(map)); }

FN void load_box(u32 to, u32 barrier, u64 map, i32 a, i32 b, i32 c) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%2, {%3, %4, %5}], [%1];" ::"r"(to),
      "r"(barrier), "l"(map), "r"(a), "r"(b), "r"(c)
      : "memory");
}

FN void load_box(u32 to, u32 barrier, u64 map, i32 a, i32 b, i32 c, i32 d, i32 e) {
  asm volatile(
      "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%2, {%3, %4, %5, %6, %7}], [%1];" ::"r"(to),
      "r"(barrier), "l"(map), "r"(a), "r"(b), "r"(c), "r"(d), "r"(e)
      : "memory");
}

// Warpgroup matrix products

// An operand of swizzled lines of `line_bytes`. The swizzle goes by address, so an operand may
// start at any line. `panel_bytes` is the distance between panels of a transposed operand.
FN u64 operand_descriptor(u32 address, u32 line_bytes, u32 panel_bytes = 16) {
  const u32 swizzle = line_bytes == 128 ? 1 : line_bytes == 64 ? 2 : 3;
  // In a cluster, an address's high bits name its workgroup.
  const u32 low = (address & 0x3ffff) >> 4 | panel_bytes >> 4 << 16;
  const u32 high = 8 * line_bytes >> 4 | swizzle << 30;
  return u64(high) << 32 | low;
}

FN void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
FN void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int Pending>
FN void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// Keeps the compiler from moving a use of the sums across an asynchronous product.
template <int Count>
FN void pin(f32 (&sums)[Count]) {
  UNROLL for (i32 i = 0; i < Count; ++i)
    asm volatile("" : "+f"(sums[i])::"memory");
}

// An asm statement cannot have a variable number of operands, so the plan spells these out.
template <int Count>
FN void multiply_add(f32 (&sums)[Count], u64 a, u64 b) {
  asm volatile(WGMMA_INSTRUCTION : WGMMA_SUMS : "l"(a), "l"(b));
}

// Stores two 8 x 8 blocks of 16-bit elements, transposed. Lanes 0 to 15 name a line each.
FN void store_transposed(u32 line, u32 first, u32 second) {
  asm volatile("stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%0], {%1, %2};" ::"r"(line),
               "r"(first), "r"(second)
               : "memory");
}
