// wgmma: the asynchronous matrix instruction of a warpgroup, which is four warps, on sm_90a. B is
// in shared memory, the 64 x N accumulators are in registers, and A is in either.
//
// Parameters
//   macro  WGMMA_INSTRUCTION   the instruction's text, which names N, the dtype and the transposes
//   macro  WGMMA_ACCUMULATORS  its output operands, since an asm statement cannot loop over them

// Describes an operand made of swizzled lines of `line_bytes`. The swizzle goes by address, so an
// operand may start at any line. `panel_bytes` is the distance between the panels of one that is
// not K-major. Adding 1 to a descriptor moves it by 16 bytes.
FN u64 wgmma_descriptor(u32 address, u32 line_bytes, u32 panel_bytes = 16) {
  const u32 swizzle = line_bytes == 128 ? 1 : line_bytes == 64 ? 2 : 3;
  // In a cluster, an address's high bits name its workgroup.
  const u32 low = (address & 0x3ffff) >> 4 | panel_bytes >> 4 << 16;
  const u32 high = 8 * line_bytes >> 4 | swizzle << 30;
  return u64(high) << 32 | low;
}

// The operand that starts `bytes` further on. No sum of addresses carries into the high word.
FN u64 wgmma_descriptor_plus(u64 descriptor, u32 bytes) {
  return descriptor >> 32 << 32 | (u32(descriptor) + bytes / 16);
}

// Orders earlier accesses to the accumulators before the wgmma that follow.
FN void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

// accumulators += a * b, over 32 bytes of K.
template <int COUNT>
FN void wgmma(f32 (&accumulators)[COUNT], u64 a, u64 b) {
  asm volatile(WGMMA_INSTRUCTION : WGMMA_ACCUMULATORS : "l"(a), "l"(b));
}

// The same with A in registers, laid out in each warp as for mma_m16n8k16. They are in use until
// the instruction's group has been waited for.
template <int COUNT>
FN void wgmma(f32 (&accumulators)[COUNT], const u32x4& a, u64 b) {
  asm volatile(WGMMA_INSTRUCTION
               : WGMMA_ACCUMULATORS
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
}

// Closes a group of wgmma.
FN void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Waits for all but the last PENDING groups.
template <int PENDING>
FN void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// Keeps the compiler from moving a use of the accumulators across a wgmma that is in flight.
template <int COUNT>
FN void wgmma_fence_operands(f32 (&accumulators)[COUNT]) {
  UNROLL for (i32 i = 0; i < COUNT; ++i)
    asm volatile("" : "+f"(accumulators[i])::"memory");
}

// The same for a fragment of A, which has to be complete before the wgmma_fence.
FN void wgmma_fence_operands(u32x4& a) {
  asm volatile("" : "+r"(a[0]), "+r"(a[1]), "+r"(a[2]), "+r"(a[3])::"memory");
}

// Moves registers between the warpgroups of a workgroup. Each thread of this one is left with
// COUNT; asking for more waits until another has given them up.
template <int COUNT>
FN void setmaxnreg_dec() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}
template <int COUNT>
FN void setmaxnreg_inc() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
}
