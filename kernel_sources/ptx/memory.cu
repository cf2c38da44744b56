// Plain accesses whose width must not be left to the compiler, and prefetches. A `u32` address is
// one of shared memory, as `shared_address` gives it.

// Not merged with another load of that address, whose result would have to stay in a register.
FN u32 ld_volatile_shared(u32 address) {
  u32 word;
  asm volatile("ld.volatile.shared.u32 %0, [%1];" : "=r"(word) : "r"(address) : "memory");
  return word;
}

FN u32x2 ld_shared_v2(u32 address) {
  u32 first, second;
  asm volatile("ld.shared.v2.u32 {%0, %1}, [%2];"
               : "=r"(first), "=r"(second)
               : "r"(address)
               : "memory");
  return u32x2(first, second);
}

FN u32x4 ld_shared_v4(u32 address) {
  u32x4 pack;
  asm volatile("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(pack[0]), "=r"(pack[1]), "=r"(pack[2]), "=r"(pack[3])
               : "r"(address)
               : "memory");
  return pack;
}

FN void st_shared(u32 address, u16 value) {
  asm volatile("st.shared.u16 [%0], %1;" ::"r"(address), "h"(value) : "memory");
}
FN void st_shared(u32 address, u32 value) {
  asm volatile("st.shared.u32 [%0], %1;" ::"r"(address), "r"(value) : "memory");
}
FN void st_shared(u32 address, f32 first, f32 second) {
  asm volatile("st.shared.v2.f32 [%0], {%1, %2};" ::"r"(address), "f"(first), "f"(second)
               : "memory");
}
// Predicated, where a condition around an asm statement would be a branch.
FN void st_shared_if(bool condition, u32 address, u32x4 pack) {
  asm volatile(
      "{ .reg .pred p; setp.ne.b32 p, %5, 0; @p st.shared.v4.u32 [%0], {%1, %2, %3, %4}; }" ::"r"(
          address),
      "r"(pack[0]), "r"(pack[1]), "r"(pack[2]), "r"(pack[3]), "r"(i32(condition))
      : "memory");
}

// A pack of 2 to 16 bytes in one load, from this workgroup's shared memory or another's.
template <int BYTES>
FN u32x4 load_shared_pack(const void* from) {
  if constexpr (BYTES == 16) {
    const uint4 words = *static_cast<const uint4*>(from);
    return u32x4(words.x, words.y, words.z, words.w);
  } else if constexpr (BYTES == 8) {
    const uint2 words = *static_cast<const uint2*>(from);
    return u32x4(words.x, words.y, 0u, 0u);
  } else if constexpr (BYTES == 4) {
    return u32x4(*static_cast<const u32*>(from), 0u, 0u, 0u);
  } else {
    return u32x4(*static_cast<const u16*>(from), 0u, 0u, 0u);
  }
}

FN void prefetch_l2(u64 address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }
