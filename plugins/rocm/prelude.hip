// The kernel language in HIP, for waves of 64 and of 32 lanes. docs/kernels.md has the contract.
// It is compiled without HIP's headers, on Clang's own attributes and built-in functions.

// Words

using i32 = int;
using u32 = unsigned;
using i64 = long;
using u64 = unsigned long;
using f32 = float;
using u16 = unsigned short;

#define TW_INLINE inline __attribute__((device, always_inline))
#define FN static TW_INLINE
#define CONST static constexpr
#define SHARED(type, name, count) __attribute__((shared, aligned(16))) type name[count]
#define INOUT(type) type&
#define INOUT_ARRAY(type, name, count) type(&name)[count]
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("nounroll")
#define PRECISE

template <class Element, int Count>
using TwVector = Element __attribute__((ext_vector_type(Count)));

template <int Count>
struct alignas(4 * Count) TwWords {
  TwWords() = default;
  TW_INLINE explicit TwWords(u32 all) {
    UNROLL for (i32 i = 0; i < Count; ++i)
      words[i] = all;
  }
  template <class... Rest>
  TW_INLINE TwWords(u32 first, u32 second, Rest... rest) : words{first, second, u32(rest)...} {}
  TW_INLINE u32& operator[](i32 i) { return words[i]; }
  TW_INLINE u32 operator[](i32 i) const { return words[i]; }

  u32 words[Count];
};
using u32x2 = TwWords<2>;
using u32x4 = TwWords<4>;

// The launch: this block is KernelArguments of kernels.cpp.

struct TwLaunch {
  u64 workgroups;
  u64 block[ARGUMENT_BYTES / 8];
};

#define TW_WORKGROUPS_IN_ROW (1 << 21)
#define TW_IN_CONSTANT_MEMORY __attribute__((address_space(4)))

template <class Value>
FN Value tw_argument(i32 offset) {
  auto* launch = (const TW_IN_CONSTANT_MEMORY char*)__builtin_amdgcn_kernarg_segment_ptr();
  return *(const TW_IN_CONSTANT_MEMORY Value*)(launch + sizeof(u64) + offset);
}

FN i32 argument_i32(i32 offset) { return tw_argument<i32>(offset); }
FN i64 argument_i64(i32 offset) { return tw_argument<i64>(offset); }
FN u64 argument_u64(i32 offset) { return tw_argument<u64>(offset); }
FN f32 argument_f32(i32 offset) { return tw_argument<f32>(offset); }

FN i32 thread_id() { return i32(__builtin_amdgcn_workitem_id_x()); }
FN i32 lane_id() { return thread_id() & (SUBGROUP_SIZE - 1); }
FN i32 subgroup_id() { return __builtin_amdgcn_readfirstlane(thread_id() / SUBGROUP_SIZE); }
FN i32 workgroup_id() {
  return i32(__builtin_amdgcn_workgroup_id_y() * TW_WORKGROUPS_IN_ROW +
             __builtin_amdgcn_workgroup_id_x());
}

#ifdef __AMDGCN_WAVEFRONT_SIZE
static_assert(SUBGROUP_SIZE == __AMDGCN_WAVEFRONT_SIZE, "the plan is for another wave size");
#endif

// HIP counts resident waves on each of a compute unit's four SIMDs.
CONST i32 TW_WANTED_WAVES = RESIDENT_WORKGROUPS * (WORKGROUP_SIZE / SUBGROUP_SIZE) / 4;
CONST i32 TW_RESIDENT_WAVES = TW_WANTED_WAVES < 1 ? 1 : TW_WANTED_WAVES > 8 ? 8 : TW_WANTED_WAVES;

#define KERNEL FN void tw_kernel()
KERNEL;

extern "C" __attribute__((global, amdgpu_flat_work_group_size(WORKGROUP_SIZE, WORKGROUP_SIZE),
                          amdgpu_waves_per_eu(TW_RESIDENT_WAVES))) void
KERNEL_NAME(TwLaunch launch) {
  // A grid that was folded into rows may have a few workgroups too many.
  if (u32(workgroup_id()) < launch.workgroups) tw_kernel();
}

// Subgroups and barriers

FN void workgroup_barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
FN void subgroup_barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

FN u32 shuffle(u32 value, i32 lane) { return __builtin_amdgcn_ds_bpermute(lane * 4, value); }
FN u32 shuffle_xor(u32 value, i32 mask) { return shuffle(value, lane_id() ^ mask); }
FN u32 shuffle_up(u32 value, i32 distance) { return shuffle(value, lane_id() - distance); }
FN u32 shuffle_down(u32 value, i32 distance) { return shuffle(value, lane_id() + distance); }
#if SUBGROUP_SIZE == 64
FN u64 subgroup_ballot(bool is_set) { return __builtin_amdgcn_ballot_w64(is_set); }
#else
FN u64 subgroup_ballot(bool is_set) { return __builtin_amdgcn_ballot_w32(is_set); }
#endif
FN bool subgroup_any(bool is_set) { return subgroup_ballot(is_set) != 0; }

// Global memory

#define TW_AT(type, address) ((__attribute__((address_space(1))) type*)(address))
#define TW_RELAXED __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT
using TwPair = TwVector<u32, 2>;
using TwQuad = TwVector<u32, 4>;

FN u32 load_u8(u64 address) { return *TW_AT(unsigned char, address); }
FN u32 load_u16(u64 address) { return *TW_AT(u16, address); }
FN u32 load_u32(u64 address) { return *TW_AT(u32, address); }
FN u32x2 load_u32x2(u64 address) {
  TwPair words = *TW_AT(TwPair, address);
  return __builtin_bit_cast(u32x2, words);
}
FN u32x4 load_u32x4(u64 address) {
  TwQuad words = *TW_AT(TwQuad, address);
  return __builtin_bit_cast(u32x4, words);
}
FN u32x4 load_once_u32x4(u64 address) {
  return __builtin_bit_cast(u32x4, __builtin_nontemporal_load(TW_AT(TwQuad, address)));
}

FN void store_u8(u64 address, u32 value) { *TW_AT(unsigned char, address) = value; }
FN void store_u16(u64 address, u32 value) { *TW_AT(u16, address) = value; }
FN void store_u32(u64 address, u32 value) { *TW_AT(u32, address) = value; }
FN void store_u32x2(u64 address, u32x2 value) {
  *TW_AT(TwPair, address) = __builtin_bit_cast(TwPair, value);
}
FN void store_u32x4(u64 address, u32x4 value) {
  *TW_AT(TwQuad, address) = __builtin_bit_cast(TwQuad, value);
}

FN u32 atomic_add_u32(u64 address, u32 value) {
  return __hip_atomic_fetch_add(TW_AT(u32, address), value, TW_RELAXED);
}
FN u64 atomic_load_u64(u64 address) { return __hip_atomic_load(TW_AT(u64, address), TW_RELAXED); }
FN void atomic_store_u64(u64 address, u64 value) {
  __hip_atomic_store(TW_AT(u64, address), value, TW_RELAXED);
}
FN void device_fence() { __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "agent"); }

// Only atomics go past the caches that a compute unit, or a chiplet, has to itself.
FN u32 load_coherent_u32(u64 address) { return __hip_atomic_load(TW_AT(u32, address), TW_RELAXED); }
FN void store_coherent_u32(u64 address, u32 value) {
  __hip_atomic_store(TW_AT(u32, address), value, TW_RELAXED);
}
FN u32x4 load_coherent_u32x4(u64 address) {
  TwVector<u64, 2> halves = {atomic_load_u64(address), atomic_load_u64(address + 8)};
  return __builtin_bit_cast(u32x4, halves);
}
FN void store_coherent_u32x4(u64 address, u32x4 value) {
  auto halves = __builtin_bit_cast(TwVector<u64, 2>, value);
  atomic_store_u64(address, halves[0]);
  atomic_store_u64(address + 8, halves[1]);
}

// Bits

FN u32 f32_bits(f32 x) { return __builtin_bit_cast(u32, x); }
FN f32 bits_f32(u32 bits) { return __builtin_bit_cast(f32, bits); }
FN i32 count_bits(u32 bits) { return __builtin_popcount(bits); }
FN i32 lowest_bit(u32 bits) { return bits == 0 ? -1 : __builtin_ctz(bits); }
FN u32 multiply_high(u32 a, u32 b) { return u32(u64(a) * b >> 32); }
FN u32 join_halves(u32 low, u32 high) { return (low & 0xffffu) | high << 16; }
FN u32 funnel_shift_right(u32 low, u32 high, i32 bits) {
  return u32((u64(high) << 32 | low) >> (bits & 31));
}

// Conversions

FN f32 f16_to_f32(u32 bits) { return f32(__builtin_bit_cast(_Float16, u16(bits))); }
FN u32 pack_f16x2(f32 low, f32 high) {
  return __builtin_bit_cast(u32, TwVector<_Float16, 2>{_Float16(low), _Float16(high)});
}

FN u32 tw_round_to_bf16(f32 x) {
  u32 bits = f32_bits(x);
  return x != x ? 0x7fffu : (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16;
}
FN u32 pack_bf16x2(f32 low, f32 high) {
  return tw_round_to_bf16(low) | tw_round_to_bf16(high) << 16;
}

// Selections. HIP keeps subnormals.

FN f32 max_nan(f32 a, f32 b) { return __builtin_isunordered(a, b) ? a + b : __builtin_fmaxf(a, b); }
FN f32 min_nan(f32 a, f32 b) { return __builtin_isunordered(a, b) ? a + b : __builtin_fminf(a, b); }

// Arithmetic

template <class A, class B>
FN auto min(A a, B b) {
  return __builtin_elementwise_min(decltype(a + b)(a), decltype(a + b)(b));
}
template <class A, class B>
FN auto max(A a, B b) {
  return __builtin_elementwise_max(decltype(a + b)(a), decltype(a + b)(b));
}
template <class Number>
FN Number abs(Number x) {
  return __builtin_elementwise_abs(x);
}
FN f32 fma(f32 a, f32 b, f32 c) { return __builtin_fmaf(a, b, c); }
FN f32 sqrt(f32 x) { return __builtin_sqrtf(x); }
FN f32 floor(f32 x) { return __builtin_floorf(x); }
FN f32 fast_exp2(f32 x) { return __builtin_amdgcn_exp2f(x); }
FN f32 fast_reciprocal(f32 x) { return __builtin_amdgcn_rcpf(x); }
FN f32 natural_log(f32 x) { return __builtin_logf(x); }

// The matrix tile, 16 x 16 x 16. A lane holds a run along K of row `lane % 16` of A and of that
// column of B, and some rows of that column of C.

#ifdef MATRIX_TYPE
#if SUBGROUP_SIZE == 64  // MFMA on CDNA: each 16 lanes have a quarter of K, and of C's rows
CONST i32 TW_OPERAND_RUN = 4;
CONST i32 TW_RESULT_ROWS = 4;
FN i32 tw_first_k() { return lane_id() / 16 * 4; }
FN i32 tw_result_row(i32 i) { return lane_id() / 16 * 4 + i; }
#define TW_MULTIPLY_F16(a, b, c) __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0)
#define TW_MULTIPLY_BF16(a, b, c) __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, c, 0, 0, 0)
#elif defined(__gfx1200__) || defined(__gfx1201__)  // RDNA 4: each 16 lanes have half of both
// AMD numbers the first half's K as 0-3 and 8-11. Any order that A and B share gives the same sum.
CONST i32 TW_OPERAND_RUN = 8;
CONST i32 TW_RESULT_ROWS = 8;
FN i32 tw_first_k() { return lane_id() / 16 * 8; }
FN i32 tw_result_row(i32 i) { return lane_id() / 16 * 8 + i; }
#define TW_MULTIPLY_F16 __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12
#define TW_MULTIPLY_BF16 __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12
#else  // WMMA on RDNA 3: each 16 lanes have all of K, and every other row of C
CONST i32 TW_OPERAND_RUN = 16;
CONST i32 TW_RESULT_ROWS = 8;
FN i32 tw_first_k() { return 0; }
FN i32 tw_result_row(i32 i) { return 2 * i + lane_id() / 16; }
#define TW_MULTIPLY_F16 __builtin_amdgcn_wmma_f32_16x16x16_f16_w32
#define TW_MULTIPLY_BF16 __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32
#endif

using MatrixA = TwVector<short, TW_OPERAND_RUN>;
using MatrixB = MatrixA;
using MatrixC = TwVector<f32, TW_RESULT_ROWS>;
enum TwLayout { ROW_MAJOR, COLUMN_MAJOR };

FN MatrixC matrix_zero() { return MatrixC(0.0f); }

FN MatrixC matrix_multiply_add(MatrixA a, MatrixB b, MatrixC c) {
#if MATRIX_TYPE == 1
  using Halves = TwVector<_Float16, TW_OPERAND_RUN>;
  return TW_MULTIPLY_F16(__builtin_bit_cast(Halves, a), __builtin_bit_cast(Halves, b), c);
#elif MATRIX_TYPE == 2
  return TW_MULTIPLY_BF16(a, b, c);
#else
#error ROCm has matrices of f16 and bf16 only
#endif
}

// The array was written as another type, hence may_alias.
template <class Element>
FN MatrixA tw_load_operand(const Element* start, i32 stride, bool k_is_innermost) {
  typedef short __attribute__((may_alias)) Half;
  auto* halves = (const Half*)__builtin_assume_aligned(start, 16);
  i32 pitch = stride * i32(sizeof(Element)) / 16 * 8;  // shows the compiler that rows are aligned
  i32 outer = lane_id() % 16;
  MatrixA run;
  UNROLL for (i32 i = 0; i < TW_OPERAND_RUN; ++i) {
    i32 k = tw_first_k() + i;
    run[i] = halves[k_is_innermost ? outer * pitch + k : k * pitch + outer];
  }
  return run;
}

template <class Element>
FN void tw_store_result(MatrixC tile, Element* start, i32 stride, TwLayout layout) {
  typedef f32 __attribute__((may_alias)) Result;
  auto* results = (Result*)start;
  i32 pitch = stride * i32(sizeof(Element) / 4);
  i32 column = lane_id() % 16;
  UNROLL for (i32 i = 0; i < TW_RESULT_ROWS; ++i) {
    i32 row = tw_result_row(i);
    results[layout == ROW_MAJOR ? row * pitch + column : column * pitch + row] = tile[i];
  }
}

#define MATRIX_LOAD_A(tile, array, offset, stride, layout) \
  ((tile) = tw_load_operand((array) + (offset), stride, (layout) == ROW_MAJOR))
#define MATRIX_LOAD_B(tile, array, offset, stride, layout) \
  ((tile) = tw_load_operand((array) + (offset), stride, (layout) == COLUMN_MAJOR))
#define MATRIX_STORE(tile, array, offset, stride, layout) \
  tw_store_result(tile, (array) + (offset), stride, layout)
#endif
