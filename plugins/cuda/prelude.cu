// The kernel language of docs/kernels.md, in CUDA C++ for sm_75 and later. It needs no header.

using i32 = int;
using u32 = unsigned;
using i64 = long;
using u64 = unsigned long;
using u16 = unsigned short;
using f32 = float;

#define FN __device__ __forceinline__
#define CONST constexpr
#define PRECISE
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")
#define INOUT(type) type&
#define INOUT_ARRAY(type, name, count) type(&name)[count]
#define SHARED(type, name, count) __shared__ __align__(16) type name[count]

template <int Count>
struct alignas(4 * Count) Words {
  u32 words[Count];

  Words() = default;
  FN explicit Words(u32 all) {
    UNROLL for (u32& word : words)
      word = all;
  }
  FN Words(u32 a, u32 b) : words{a, b} {}
  FN Words(u32 a, u32 b, u32 c, u32 d) : words{a, b, c, d} {}
  FN u32& operator[](int i) { return words[i]; }
  FN u32 operator[](int i) const { return words[i]; }
};
using u32x2 = Words<2>;
using u32x4 = Words<4>;

// Threads

FN i32 thread_id() { return threadIdx.x; }
FN i32 lane_id() { return threadIdx.x % 32; }
FN i32 subgroup_id() { return threadIdx.x / 32; }
FN i32 workgroup_id() { return blockIdx.x; }
FN void workgroup_barrier() { __syncthreads(); }
FN void subgroup_barrier() { __syncwarp(); }

FN u32 shuffle(u32 value, i32 lane) { return __shfl_sync(~0u, value, lane); }
FN u32 shuffle_xor(u32 value, i32 mask) { return __shfl_xor_sync(~0u, value, mask); }
FN u32 shuffle_up(u32 value, i32 distance) { return __shfl_up_sync(~0u, value, distance); }
FN u32 shuffle_down(u32 value, i32 distance) { return __shfl_down_sync(~0u, value, distance); }
FN u64 subgroup_ballot(bool vote) { return __ballot_sync(~0u, vote); }
FN bool subgroup_any(bool vote) { return __any_sync(~0u, vote); }

// Arguments. Any function may read them, since all are inlined into the entry point, whose one
// parameter PTX knows by name.

#define TW_QUOTE(name) #name
#define TW_PARAMETER_OF(kernel) TW_QUOTE(kernel) "_param_0"
#define TW_PARAMETER TW_PARAMETER_OF(KERNEL_NAME)

template <class Type, int Offset>
FN Type tw_argument() {
  Type value;
  if constexpr (sizeof(Type) == 8) {
    asm("ld.param.b64 %0, [" TW_PARAMETER "+%1];" : "=l"(value) : "n"(Offset));
  } else {
    asm("ld.param.b32 %0, [" TW_PARAMETER "+%1];" : "=r"(value) : "n"(Offset));
  }
  return value;
}
#define argument_i32(offset) (tw_argument<i32, offset>())
#define argument_i64(offset) (tw_argument<i64, offset>())
#define argument_u64(offset) (tw_argument<u64, offset>())
#define argument_f32(offset) __uint_as_float(tw_argument<u32, offset>())

// For native kernels: where a tensor map lies.
FN u64 argument_address(i32 offset) {
  u64 block;
  asm("mov.b64 %0, " TW_PARAMETER "; cvta.param.u64 %0, %0;" : "=l"(block));
  return block + offset;
}

// For native kernels too: instructions name shared memory by a 32-bit offset.
FN u32 shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// Memory. No load takes the non-coherent path: the compiler would be free to move it above the
// wait for the launch before.

template <class Type>
FN Type* tw_global(u64 address) {
  return static_cast<Type*>(__cvta_global_to_generic(address));
}

FN u32 load_u8(u64 address) { return *tw_global<unsigned char>(address); }
FN u32 load_u16(u64 address) { return *tw_global<u16>(address); }
FN u32 load_u32(u64 address) { return *tw_global<u32>(address); }
FN u32x2 load_u32x2(u64 address) {
  const uint2 v = *tw_global<uint2>(address);
  return {v.x, v.y};
}
FN u32x4 load_u32x4(u64 address) {
  const uint4 v = *tw_global<uint4>(address);
  return {v.x, v.y, v.z, v.w};
}
FN void store_u8(u64 address, u32 value) { *tw_global<unsigned char>(address) = value; }
FN void store_u16(u64 address, u32 value) { *tw_global<u16>(address) = value; }
FN void store_u32(u64 address, u32 value) { *tw_global<u32>(address) = value; }
// Written as an assignment, a vector is often stored word by word.
FN void store_u32x2(u64 address, u32x2 v) {
  asm volatile("st.global.v2.u32 [%0], {%1, %2};" ::"l"(address), "r"(v[0]), "r"(v[1]) : "memory");
}
FN void store_u32x4(u64 address, u32x4 v) {
  asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(v[0]), "r"(v[1]),
               "r"(v[2]), "r"(v[3])
               : "memory");
}

FN u32x4 load_once_u32x4(u64 address) {
  u32x4 v;
  asm volatile("ld.global.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(v[0]), "=r"(v[1]), "=r"(v[2]), "=r"(v[3])
               : "l"(address));
  return v;
}

FN u32 load_coherent_u32(u64 address) {
  u32 value;
  asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
  return value;
}
FN u32x4 load_coherent_u32x4(u64 address) {
  u32x4 v;
  asm volatile("ld.relaxed.gpu.global.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(v[0]), "=r"(v[1]), "=r"(v[2]), "=r"(v[3])
               : "l"(address)
               : "memory");
  return v;
}
FN void store_coherent_u32(u64 address, u32 value) {
  asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" ::"l"(address), "r"(value) : "memory");
}
FN void store_coherent_u32x4(u64 address, u32x4 v) {
  asm volatile("st.relaxed.gpu.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(v[0]),
               "r"(v[1]), "r"(v[2]), "r"(v[3])
               : "memory");
}
FN u32 atomic_add_u32(u64 address, u32 value) { return atomicAdd(tw_global<u32>(address), value); }
FN u64 atomic_load_u64(u64 address) {
  u64 value;
  asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
  return value;
}
FN void atomic_store_u64(u64 address, u64 value) {
  asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(address), "l"(value) : "memory");
}
FN void device_fence() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }

#if __CUDA_ARCH__ >= 900
#define HAS_PREFETCH
FN void prefetch_bytes(u64 address, i32 count) {
  const u64 first = (address + 15) & ~15ul;
  const i32 whole = (count - i32(first - address)) & ~15;
  if (whole > 0)
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first), "r"(whole));
}
#endif

// Numbers

FN u32 f32_bits(f32 x) { return __float_as_uint(x); }
FN f32 bits_f32(u32 bits) { return __uint_as_float(bits); }
FN u32 multiply_high(u32 a, u32 b) { return __umulhi(a, b); }
FN i32 count_bits(u32 bits) { return __popc(bits); }
FN i32 lowest_bit(u32 bits) { return __ffs(bits) - 1; }
FN u32 funnel_shift_right(u32 low, u32 high, u32 bits) { return __funnelshift_r(low, high, bits); }
FN u32 join_halves(u32 low, u32 high) { return __byte_perm(low, high, 0x5410); }
FN f32 natural_log(f32 x) { return logf(x); }

#define TW_UNARY(Result, name, Operand, instruction, to, from) \
  FN Result name(Operand x) {                                  \
    Result result;                                             \
    asm(instruction " %0, %1;" : to(result) : from(x));        \
    return result;                                             \
  }
#define TW_BINARY(Result, name, Operand, instruction, to, from)      \
  FN Result name(Operand a, Operand b) {                             \
    Result result;                                                   \
    asm(instruction " %0, %2, %1;" : to(result) : from(a), from(b)); \
    return result;                                                   \
  }
TW_UNARY(f32, fast_exp2, f32, "ex2.approx.ftz.f32", "=f", "f")
TW_UNARY(f32, fast_reciprocal, f32, "rcp.approx.ftz.f32", "=f", "f")
TW_UNARY(f32, tw_widen_f16, u16, "cvt.f32.f16", "=f", "h")
#if __CUDA_ARCH__ >= 800
TW_BINARY(u32, pack_f16x2, f32, "cvt.rn.f16x2.f32", "=r", "f")
TW_BINARY(u32, pack_bf16x2, f32, "cvt.rn.bf16x2.f32", "=r", "f")
TW_BINARY(f32, max_nan, f32, "max.NaN.f32", "=f", "f")
TW_BINARY(f32, min_nan, f32, "min.NaN.f32", "=f", "f")
#define HAS_PAIR_EXTREMES
TW_BINARY(u32, max_nan_f16x2, u32, "max.NaN.f16x2", "=r", "r")
TW_BINARY(u32, min_nan_f16x2, u32, "min.NaN.f16x2", "=r", "r")
TW_BINARY(u32, max_nan_bf16x2, u32, "max.NaN.bf16x2", "=r", "r")
TW_BINARY(u32, min_nan_bf16x2, u32, "min.NaN.bf16x2", "=r", "r")
#else
TW_UNARY(u16, tw_round_to_f16, f32, "cvt.rn.f16.f32", "=h", "f")
FN u32 tw_round_to_bf16(f32 x) {
  const u32 bits = f32_bits(x);
  return x != x ? 0x7fffu : (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16;
}
FN u32 pack_f16x2(f32 low, f32 high) {
  return join_halves(tw_round_to_f16(low), tw_round_to_f16(high));
}
FN u32 pack_bf16x2(f32 low, f32 high) {
  return join_halves(tw_round_to_bf16(low), tw_round_to_bf16(high));
}
FN f32 max_nan(f32 a, f32 b) { return a != a || b != b ? a + b : fmaxf(a, b); }
FN f32 min_nan(f32 a, f32 b) { return a != a || b != b ? a + b : fminf(a, b); }
#endif

FN f32 f16_to_f32(u32 bits) { return tw_widen_f16(u16(bits)); }

// The matrix tile: 16 x 16, as two mma.sync of 16 x 8.

#ifdef MATRIX_TYPE
#define ROW_MAJOR true
#define COLUMN_MAJOR false

struct MatrixA : u32x4 {};
struct MatrixB : u32x4 {};
struct MatrixC {
  f32 values[8];
};

FN MatrixC matrix_zero() { return {}; }

// An operand is four blocks of 8 lines and 16 bytes. `k_first` says whether its second block
// follows the first along K, as for B, or along the other axis, as for A.
template <class Element>
FN void tw_load_operand(u32x4& tile, const Element* start, i32 stride, bool k_first,
                        bool k_contiguous) {
  const bool down_first = k_first != k_contiguous;
  const char* bytes = reinterpret_cast<const char*>(start);
  const i32 line_bytes = stride * i32(sizeof(Element));
  const i32 block = lane_id() / 8;
  const i32 line = lane_id() % 8 + 8 * (down_first ? block % 2 : block / 2);
  const i32 chunk = down_first ? block / 2 : block % 2;
  const u32 address = shared_address(bytes + line * line_bytes + 16 * chunk);
#define TW_LDMATRIX(form)                                                      \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" form " {%0, %1, %2, %3}, [%4];" \
               : "=r"(tile[0]), "=r"(tile[1]), "=r"(tile[2]), "=r"(tile[3])    \
               : "r"(address)                                                  \
               : "memory")
  if (k_contiguous) {
    TW_LDMATRIX(".shared.b16");
  } else if (MATRIX_TYPE != 3) {
    TW_LDMATRIX(".trans.shared.b16");
  } else {  // ldmatrix cannot transpose 32-bit elements
    UNROLL for (i32 i = 0; i < 4; ++i) {
      const i32 k = lane_id() % 4 + 4 * (k_first ? i % 2 : i / 2);
      const i32 other = lane_id() / 4 + 8 * (k_first ? i / 2 : i % 2);
      tile[i] = reinterpret_cast<const u32*>(bytes + k * line_bytes)[other];
    }
  }
  if (MATRIX_TYPE == 3) {
    UNROLL for (u32& word : tile.words)
      asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(bits_f32(word)));
  }
}

template <class Element>
FN void tw_store_result(const MatrixC& tile, Element* start, i32 stride, bool row_major) {
  f32* values = reinterpret_cast<f32*>(start);
  const i32 line = stride * i32(sizeof(Element) / sizeof(f32));
  UNROLL for (i32 i = 0; i < 8; i += 2) {
    const i32 row = lane_id() / 4 + 8 * (i / 2 % 2);
    const i32 column = 2 * (lane_id() % 4) + 8 * (i / 4);
    if (row_major) {
      *reinterpret_cast<float2*>(values + row * line + column) = {tile.values[i],
                                                                  tile.values[i + 1]};
    } else {
      values[column * line + row] = tile.values[i];
      values[(column + 1) * line + row] = tile.values[i + 1];
    }
  }
}

#define MATRIX_LOAD_A(tile, array, offset, stride, layout) \
  tw_load_operand(tile, array + (offset), stride, false, layout == ROW_MAJOR)
#define MATRIX_LOAD_B(tile, array, offset, stride, layout) \
  tw_load_operand(tile, array + (offset), stride, true, layout == COLUMN_MAJOR)
#define MATRIX_STORE(tile, array, offset, stride, layout) \
  tw_store_result(tile, array + (offset), stride, layout == ROW_MAJOR)

#if MATRIX_TYPE == 1
#define TW_MMA "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
#elif MATRIX_TYPE == 2
#define TW_MMA "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
#else
#define TW_MMA "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
#endif

FN MatrixC matrix_multiply_add(MatrixA a, MatrixB b, MatrixC c) {
  UNROLL for (i32 side = 0; side < 2; ++side) {
    f32* sums = c.values + 4 * side;
    asm(TW_MMA " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[2 * side]), "r"(b[2 * side + 1]));
  }
  return c;
}
#endif

// The entry point. From sm_90 on, a launch starts while the one before it still runs, and waits
// here. Until then it may only prefetch into L2, which is coherent and so changes no result.

FN void tw_prefetch_inputs() {
#if defined(PREFETCH_COUNT) && __CUDA_ARCH__ >= 900
  constexpr u32 kMostHelpers = 128;
  if (threadIdx.x != WORKGROUP_SIZE - 1 || blockIdx.x >= kMostHelpers) return;
  const u32 helpers_log2 = 31 - __clz(min(gridDim.x, kMostHelpers));
  UNROLL for (i32 i = 0; i < PREFETCH_COUNT; ++i) {
    const u32 bytes = PREFETCH_BYTES(i);
    const u32 share = ((bytes >> helpers_log2) + 127) & ~127u;
    const u32 start = blockIdx.x * share;
    if (start >= bytes) continue;
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(PREFETCH_ADDRESS(i) + start),
                 "r"(min(share, bytes - start)));
  }
#endif
}

// Returns when all earlier work on the stream is complete and visible, and lets the next launch
// start.
FN void await_earlier_launches() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;" ::: "memory");
#endif
}

struct alignas(ARGUMENT_BYTES >= 128 ? 64 : 8) TwArguments {
  char bytes[ARGUMENT_BYTES];
};

#if RESIDENT_WORKGROUPS > 0
#define TW_BOUNDS __launch_bounds__(WORKGROUP_SIZE, RESIDENT_WORKGROUPS)
#else
#define TW_BOUNDS __launch_bounds__(WORKGROUP_SIZE)
#endif

#define TW_ENTRY(wait)                                                                    \
  FN void tw_body();                                                                      \
  extern "C" __global__ void TW_BOUNDS KERNEL_NAME(const __grid_constant__ TwArguments) { \
    tw_prefetch_inputs();                                                                 \
    wait;                                                                                 \
    tw_body();                                                                            \
  }                                                                                       \
  FN void tw_body()

#define KERNEL TW_ENTRY(await_earlier_launches())
// For a native kernel that sets itself up first, and calls await_earlier_launches on its own.
#define EARLY_KERNEL TW_ENTRY()
