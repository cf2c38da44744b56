// A warp's matrix instructions on 16-bit elements, on sm_80 and later. A fragment is made of 8 x 8
// blocks, one to a word: lane l has elements 2 * (l % 4) and the next of row l / 4.
#include "common/types.kernel"

// c (16 x 8) += a (16 x 16) * b (16 x 8, by columns)
template <int dtype>
FN void mma_m16n8k16(f32 (&c)[4], u32x4 a, u32x2 b) {
#define MMA_M16N8K16(types)                                                           \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32" types                          \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                       \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
  if constexpr (dtype == DTYPE_F16) {
    MMA_M16N8K16(".f16.f16");
  } else {
    MMA_M16N8K16(".bf16.bf16");
  }
}

// c (16 x 8) += a (16 x 8) * b (8 x 8, by columns)
template <int dtype>
FN void mma_m16n8k8(f32 (&c)[4], u32x2 a, u32 b) {
#define MMA_M16N8K8(types)                                                \
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32" types               \
               ".f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};" \
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])           \
               : "r"(a[0]), "r"(a[1]), "r"(b))
  if constexpr (dtype == DTYPE_F16) {
    MMA_M16N8K8(".f16.f16");
  } else {
    MMA_M16N8K8(".bf16.bf16");
  }
}

// Loads two blocks from shared memory. Lanes 0 to 15 give the address of a row each.
FN u32x2 ldmatrix_x2(u32 row_address) {
  u32 first, second;
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
               : "=r"(first), "=r"(second)
               : "r"(row_address)
               : "memory");
  return u32x2(first, second);
}

FN u32x2 ldmatrix_x2_trans(u32 row_address) {
  u32 first, second;
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
               : "=r"(first), "=r"(second)
               : "r"(row_address)
               : "memory");
  return u32x2(first, second);
}

// The same for four blocks, with an address from every lane.
FN u32x4 ldmatrix_x4(u32 row_address) {
  u32 words[4];
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(row_address)
               : "memory");
  return u32x4(words[0], words[1], words[2], words[3]);
}

// Stores two blocks, transposed, in the same way. It needs sm_90.
FN void stmatrix_x2_trans(u32 row_address, u32 first, u32 second) {
  asm volatile("stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%0], {%1, %2};" ::"r"(row_address),
               "r"(first), "r"(second)
               : "memory");
}

// Transposes a block among the warp's registers.
FN u32 movmatrix_trans(u32 block) {
  u32 result;
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(result) : "r"(block));
  return result;
}
