// The kernel language in GLSL. docs/kernels.md has the contract. The compiler puts `#version` and
// TW_NATIVE_F16, which the target decides, before the plan's definitions.

#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int16 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_EXT_spirv_intrinsics : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
#extension GL_KHR_shader_subgroup_vote : require
#ifdef MATRIX_TYPE
#extension GL_KHR_cooperative_matrix : require
#if MATRIX_TYPE == 2
#extension GL_EXT_bfloat16 : require
#endif
#endif
#pragma use_vulkan_memory_model

spirv_execution_mode(capabilities = [4466], 4461, 32);  // SignedZeroInfNanPreserve
#if TW_NATIVE_F16
// GLSL can give a mode only one width, so the loader adds SignedZeroInfNanPreserve for these 16.
spirv_execution_mode(capabilities = [4464], 4459, 16);  // DenormPreserve
spirv_execution_mode(capabilities = [4467], 4462, 16);  // RoundingModeRTE
#endif

// Words

#define i32 int
#define u32 uint
#define i64 int64_t
#define u64 uint64_t
#define f32 float
#define u16 uint16_t
#define u32x2 uvec2
#define u32x4 uvec4

#define FN
#define CONST const
#define SHARED(type, name, count) shared type name[count]
#define INOUT(type) inout type
#define INOUT_ARRAY(type, name, count) inout type name[count]
#define UNROLL [[unroll]]
#define NO_UNROLL [[dont_unroll]]
#define PRECISE precise
#define KERNEL void tw_kernel()

// What the compiler calls in place of 64-bit divisions. `const` parameters are passed by value.

#ifdef TW_WIDE_DIVISIONS
u64 tw_unsigned_quotient(const u64 a, const u64 b) {
  if (u32((a | b) >> 32) == 0u) return u64(u32(a) / u32(b));
  // Too small for any rounding to overshoot, so each step finds about 16 more bits.
  f32 inverse = 0.99999f / f32(b);
  u64 quotient = 0ul, rest = a;
  NO_UNROLL for (i32 steps = 0; steps < 8 && rest >= b; ++steps) {
    u64 part = max(u64(f32(rest) * inverse), 1ul);
    quotient += part;
    rest -= part * b;
  }
  return quotient;
}

i64 tw_signed_quotient(const i64 a, const i64 b) {
  i64 magnitude = i64(tw_unsigned_quotient(u64(abs(a)), u64(abs(b))));
  return (a ^ b) < 0l ? -magnitude : magnitude;
}

u64 tw_unsigned_remainder(const u64 a, const u64 b) { return a - tw_unsigned_quotient(a, b) * b; }
i64 tw_signed_remainder(const i64 a, const i64 b) { return a - tw_signed_quotient(a, b) * b; }
#endif

// The launch: this block is PushConstants of kernel.hpp.

#define TW_PUSHED_WORDS 30

layout(push_constant, std430) uniform TwLaunch {
  u32 words[TW_PUSHED_WORDS];
  u32 workgroups;
} tw_launch;

#if ARGUMENT_BYTES > 4 * TW_PUSHED_WORDS
layout(binding = 0, std140) uniform TwSpilled {
  u32x4 packs[(ARGUMENT_BYTES / 4 - TW_PUSHED_WORDS + 3) / 4];
} tw_spilled;
#endif

u32 tw_argument_word(i32 i) {
#if ARGUMENT_BYTES > 4 * TW_PUSHED_WORDS
  i32 spilled = i - TW_PUSHED_WORDS;
  if (spilled >= 0) return tw_spilled.packs[spilled >> 2][spilled & 3];
#endif
  return tw_launch.words[i];
}

i32 argument_i32(i32 offset) { return i32(tw_argument_word(offset / 4)); }
f32 argument_f32(i32 offset) { return uintBitsToFloat(tw_argument_word(offset / 4)); }
u64 argument_u64(i32 offset) {
  return packUint2x32(u32x2(tw_argument_word(offset / 4), tw_argument_word(offset / 4 + 1)));
}
i64 argument_i64(i32 offset) { return i64(argument_u64(offset)); }

// Only with full subgroups is their order known, so threads are numbered by subgroup.
i32 lane_id() { return i32(gl_SubgroupInvocationID & u32(SUBGROUP_SIZE - 1)); }
i32 subgroup_id() { return i32(gl_SubgroupID); }
i32 thread_id() { return subgroup_id() * SUBGROUP_SIZE + lane_id(); }

// A device that limits a grid's width gets long grids folded into rows. The others are spared the
// reads of constants, each a cache miss before the kernel's first load.
layout(constant_id = 0) const bool TW_FOLDS_GRIDS = true;

i32 workgroup_id() {
  if (!TW_FOLDS_GRIDS) return i32(gl_WorkGroupID.x);
  return i32(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x);
}

layout(local_size_x = WORKGROUP_SIZE) in;
KERNEL;

void main() {
#ifdef TW_WIDE_DIVISIONS
  // Glslang drops the functions that nothing calls.
  if (false) tw_unsigned_remainder(0ul, u64(tw_signed_remainder(0l, 1l)));
#endif
  // A grid that was folded into rows may have a few workgroups too many.
  if (!TW_FOLDS_GRIDS || u32(workgroup_id()) < tw_launch.workgroups) tw_kernel();
}

// Subgroups and barriers

void workgroup_barrier() { barrier(); }
void subgroup_barrier() {
  controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared,
                 gl_SemanticsAcquireRelease);
}

u32 shuffle(u32 value, i32 lane) { return subgroupShuffle(value, u32(lane)); }
u32 shuffle_xor(u32 value, i32 mask) { return subgroupShuffleXor(value, u32(mask)); }
u32 shuffle_up(u32 value, i32 distance) { return subgroupShuffleUp(value, u32(distance)); }
u32 shuffle_down(u32 value, i32 distance) { return subgroupShuffleDown(value, u32(distance)); }
u64 subgroup_ballot(bool is_set) { return packUint2x32(subgroupBallot(is_set).xy); }
bool subgroup_any(bool is_set) { return subgroupAny(is_set); }

// Global memory

#define TW_POINTER(bytes) layout(buffer_reference, std430, buffer_reference_align = bytes)
TW_POINTER(1) buffer TwU8 { uint8_t value; };
TW_POINTER(2) buffer TwU16 { u16 value; };
TW_POINTER(4) buffer TwU32 { u32 value; };
TW_POINTER(8) buffer TwU64 { u64 value; };
TW_POINTER(8) buffer TwU32x2 { u32x2 value; };
TW_POINTER(16) buffer TwU32x4 { u32x4 value; };
TW_POINTER(16) buffer TwCoherentU32x4 { devicecoherent u32x4 value; };

u32 load_u8(u64 address) { return u32(TwU8(address).value); }
u32 load_u16(u64 address) { return u32(TwU16(address).value); }
u32 load_u32(u64 address) { return TwU32(address).value; }
u32x2 load_u32x2(u64 address) { return TwU32x2(address).value; }
u32x4 load_u32x4(u64 address) { return TwU32x4(address).value; }
u32x4 load_once_u32x4(u64 address) { return TwU32x4(address).value; }
u32x4 load_coherent_u32x4(u64 address) { return TwCoherentU32x4(address).value; }

void store_u8(u64 address, u32 value) { TwU8(address).value = uint8_t(value); }
void store_u16(u64 address, u32 value) { TwU16(address).value = u16(value); }
void store_u32(u64 address, u32 value) { TwU32(address).value = value; }
void store_u32x2(u64 address, u32x2 value) { TwU32x2(address).value = value; }
void store_u32x4(u64 address, u32x4 value) { TwU32x4(address).value = value; }
void store_coherent_u32x4(u64 address, u32x4 value) { TwCoherentU32x4(address).value = value; }

#define TW_RELAXED gl_ScopeDevice, gl_StorageSemanticsNone, gl_SemanticsRelaxed
u32 atomic_add_u32(u64 address, u32 value) {
  return atomicAdd(TwU32(address).value, value, TW_RELAXED);
}
u32 load_coherent_u32(u64 address) { return atomicLoad(TwU32(address).value, TW_RELAXED); }
void store_coherent_u32(u64 address, u32 value) {
  atomicStore(TwU32(address).value, value, TW_RELAXED);
}
u64 atomic_load_u64(u64 address) { return atomicLoad(TwU64(address).value, TW_RELAXED); }
void atomic_store_u64(u64 address, u64 value) {
  atomicStore(TwU64(address).value, value, TW_RELAXED);
}
void device_fence() {
  memoryBarrier(gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_SemanticsAcquireRelease);
}

// Bits

u32 f32_bits(f32 x) { return floatBitsToUint(x); }
f32 bits_f32(u32 bits) { return uintBitsToFloat(bits); }
i32 count_bits(u32 bits) { return bitCount(bits); }
i32 lowest_bit(u32 bits) { return findLSB(bits); }

u32 multiply_high(u32 a, u32 b) {
  u32 high, low;
  umulExtended(a, b, high, low);
  return high;
}

u32 join_halves(u32 low, u32 high) { return pack32(u16vec2(low, high)); }

// Not as one 64-bit shift: lavapipe crashes on that with 16 lanes.
u32 funnel_shift_right(u32 low, u32 high, u32 bits) { return low >> bits | high << 1 << (31u - bits); }

// Conversions

// The result is in the high half. Not by VK_KHR_shader_bfloat16, with which NVIDIA truncates.
u32 tw_round_to_bf16(f32 x) {
  u32 bits = x != x ? 0x7fff0000u : f32_bits(x);
  return bits + 0x7fffu + ((bits & 0x10000u) >> 16);
}

u32 pack_bf16x2(f32 low, f32 high) {
  return (tw_round_to_bf16(low) >> 16) | (tw_round_to_bf16(high) & 0xffff0000u);
}

#if TW_NATIVE_F16
f32 f16_to_f32(u32 bits) { return f32(unpackFloat2x16(bits).x); }
u32 pack_f16x2(f32 low, f32 high) { return packFloat2x16(f16vec2(vec2(low, high))); }
#else
f32 f16_to_f32(u32 bits) {
  u32 magnitude = bits & 0x7fffu;
  u32 wide = (magnitude << 13) + (magnitude >= 0x7c00u ? 0x70000000u : 0x38000000u);
  if (magnitude < 0x400u) wide = f32_bits(f32(magnitude) / 16777216.0f);
  return bits_f32(wide | ((bits & 0x8000u) << 16));
}

u32 tw_round_to_f16(f32 x) {
  u32 wide = f32_bits(x) & 0x7fffffffu;
  u32 magnitude = min((wide - 0x38000000u + 0xfffu + ((wide >> 13) & 1u)) >> 13, 0x7c00u);
  if (wide < 0x38800000u) magnitude = u32(roundEven(bits_f32(wide) * 16777216.0f));
  if (wide > 0x7f800000u) magnitude = 0x7fffu;
  return magnitude | ((f32_bits(x) >> 16) & 0x8000u);
}

u32 pack_f16x2(f32 low, f32 high) { return tw_round_to_f16(low) | (tw_round_to_f16(high) << 16); }
#endif

// Selections. Devices flush f32 subnormals, so these order the bits: as signed integers, floats
// keep their order unless both are negative.

f32 tw_select_f32(f32 a, f32 b, bool wants_max) {
  i32 x = floatBitsToInt(a), y = floatBitsToInt(b);
  i32 chosen = ((x & y) < 0) != wants_max ? max(x, y) : min(x, y);
  return intBitsToFloat(a != a || b != b ? 0x7fc00000 : chosen);
}

f32 max_nan(f32 a, f32 b) { return tw_select_f32(a, b, true); }
f32 min_nan(f32 a, f32 b) { return tw_select_f32(a, b, false); }

// Arithmetic

f32 fast_exp2(f32 x) { return exp2(x); }
f32 fast_reciprocal(f32 x) { return 1.0f / x; }
f32 natural_log(f32 x) { return log(x); }

// The matrix tile

#ifdef MATRIX_TYPE
#if MATRIX_TYPE == 1
#define TwOperand float16_t
#elif MATRIX_TYPE == 2
#define TwOperand bfloat16_t
#else
#error Vulkan has matrices of f16 and bf16 only
#endif

#define MatrixA coopmat<TwOperand, gl_ScopeSubgroup, MATRIX_M, MATRIX_K, gl_MatrixUseA>
#define MatrixB coopmat<TwOperand, gl_ScopeSubgroup, MATRIX_K, MATRIX_N, gl_MatrixUseB>
#define MatrixC coopmat<f32, gl_ScopeSubgroup, MATRIX_M, MATRIX_N, gl_MatrixUseAccumulator>
#define ROW_MAJOR gl_CooperativeMatrixLayoutRowMajor
#define COLUMN_MAJOR gl_CooperativeMatrixLayoutColumnMajor

#define matrix_zero() MatrixC(0.0f)
#define matrix_multiply_add(a, b, c) coopMatMulAdd(a, b, c)
#define MATRIX_LOAD_A(tile, array, offset, stride, order) \
  coopMatLoad(tile, array, u32(offset), u32(stride), order)
#define MATRIX_LOAD_B MATRIX_LOAD_A
TW_POINTER(16) buffer TwPacks { u32x4 values[]; };
#define MATRIX_FETCH(tile, address, stride, order) \
  coopMatLoad(tile, TwPacks(address).values, 0u, u32(stride), order)
#define MATRIX_STORE(tile, array, offset, stride, order) \
  coopMatStore(tile, array, u32(offset), u32(stride), order)
#endif
