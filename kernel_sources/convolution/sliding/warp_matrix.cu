// A warp's matrix instructions, for 16-bit DTYPE on sm_80 and later. In a fragment, a lane holds
// elements 2 * quad_member() and the next of row quad_id().
#include "common/elements.kernel"
#include "ptx/cp_async.cu"

#if DTYPE == DTYPE_F16
#define OPERAND_TYPES ".f16.f16"
#else
#define OPERAND_TYPES ".bf16.bf16"
#endif

FN i32 quad_id() { return lane_id() >> 2; }
FN i32 quad_member() { return lane_id() & 3; }

// Where tap number `tap` along an axis of the filter lies.
FN idx stored_tap_offset(i32 axis, i32 tap) {
  return (FLIPS ? FILTER(axis) - 1 - tap : tap) * TAP_STRIDE(axis);
}

FN u32x2 load_shared_pair(u32 address) {
  u32 first, second;
  asm volatile("ld.shared.v2.u32 {%0, %1}, [%2];"
               : "=r"(first), "=r"(second)
               : "r"(address)
               : "memory");
  return u32x2(first, second);
}

// Two 8 x 8 blocks, whose rows' addresses lanes 0 to 15 give.
FN u32x2 load_two_blocks(u32 row_address) {
  u32 first, second;
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
               : "=r"(first), "=r"(second)
               : "r"(row_address)
               : "memory");
  return u32x2(first, second);
}

FN u32 transposed_block(u32 block) {
  u32 result;
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(result) : "r"(block));
  return result;
}

// Word i of member j becomes word j of member i.
FN u32x4 transposed_in_quad(u32x4 words) {
  UNROLL for (i32 bit = 1; bit <= 2; bit *= 2) {
    bool is_upper = (lane_id() & bit) != 0;
    UNROLL for (i32 low = 0; low < 4; ++low) {
      if ((low & bit) != 0) continue;
      u32 received = shuffle_xor(is_upper ? words[low] : words[low + bit], bit);
      words[low] = is_upper ? received : words[low];
      words[low + bit] = is_upper ? words[low + bit] : received;
    }
  }
  return words;
}

// c (16 x 8) += a (16 x 16) * b (16 x 8, by columns)
FN void multiply_add(f32 (&c)[4], u32x4 a, u32x2 b) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32" OPERAND_TYPES
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

template <int BYTES>
FN u32x4 read_shared(const u16* from) {
  if constexpr (BYTES == 16) {
    uint4 words = *reinterpret_cast<const uint4*>(from);
    return u32x4(words.x, words.y, words.z, words.w);
  } else if constexpr (BYTES == 8) {
    uint2 words = *reinterpret_cast<const uint2*>(from);
    return u32x4(words.x, words.y, 0u, 0u);
  } else {
    return u32x4(BYTES == 4 ? *reinterpret_cast<const u32*>(from) : u32(*from));
  }
}
