// cp.async: copies from global to shared memory that pass through no register, on sm_80 and later.

// Starts to copy BYTES to a shared address, if `is_wanted`. Those after the first `source_bytes`
// are not read, and arrive as zeros. The instruction takes at least 4, so 2 go through a register.
template <int BYTES>
FN void cp_async(u32 to, u64 from, bool is_wanted, i32 source_bytes = BYTES) {
#define PREDICATED_COPY(kind)                                                \
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %4, 0; @p cp.async." kind     \
               ".shared.global [%0], [%1], %2, %3; }" ::"r"(to),             \
               "l"(from), "n"(BYTES), "r"(source_bytes), "r"(i32(is_wanted)) \
               : "memory")
  if constexpr (BYTES == 16) {
    PREDICATED_COPY("cg");
  } else if constexpr (BYTES > 2) {
    PREDICATED_COPY("ca");
  } else if (is_wanted) {
    *static_cast<u16*>(__cvta_shared_to_generic(to)) = source_bytes > 0 ? load_u16(from) : 0;
  }
}

// Closes a group of this thread's copies.
FN void cp_async_commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for all but the last PENDING groups.
template <int PENDING>
FN void cp_async_wait() {
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

FN void cp_async_wait_all() { asm volatile("cp.async.wait_all;" ::: "memory"); }
