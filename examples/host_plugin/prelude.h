// The kernel language in plain C++. It includes no header, so that a kernel compiles quickly.

// Words

using i32 = int;
using u32 = unsigned;
using i64 = long;
using u64 = unsigned long;
using f32 = float;
using u16 = unsigned short;

#define FN static inline
#define CONST static constexpr
#define SHARED(type, name, count) alignas(16) static type name[count]
#define INOUT(type) type&
#define INOUT_ARRAY(type, name, count) type(&name)[count]
#define UNROLL
#define NO_UNROLL
#define PRECISE
#define KERNEL static void tw_kernel()

template <int Count>
struct Words {
  Words() = default;
  explicit Words(u32 all) {
    for (u32& word : words) word = all;
  }
  template <class... Rest>
  Words(u32 first, u32 second, Rest... rest) : words{first, second, u32(rest)...} {}
  u32& operator[](i32 i) { return words[i]; }
  u32 operator[](i32 i) const { return words[i]; }

  u32 words[Count];
};
using u32x2 = Words<2>;
using u32x4 = Words<4>;

// The launch: this is Context of workgroup.hpp.

static const struct TwContext {
  const char* arguments;
  i32 workgroup;
  i32 thread;
  void (*barrier)(bool whole_workgroup);
}* tw_context;

KERNEL;
extern "C" void tw_entry(const TwContext* context) {
  tw_context = context;
  tw_kernel();
}

FN i32 workgroup_id() { return tw_context->workgroup; }
FN i32 thread_id() { return tw_context->thread; }
FN i32 lane_id() { return thread_id() % SUBGROUP_SIZE; }
FN i32 subgroup_id() { return thread_id() / SUBGROUP_SIZE; }

FN i32 argument_i32(i32 offset) { return *(const i32*)(tw_context->arguments + offset); }
FN i64 argument_i64(i32 offset) { return *(const i64*)(tw_context->arguments + offset); }
FN u64 argument_u64(i32 offset) { return *(const u64*)(tw_context->arguments + offset); }
FN f32 argument_f32(i32 offset) { return *(const f32*)(tw_context->arguments + offset); }

// Subgroups and barriers

FN void workgroup_barrier() { tw_context->barrier(true); }
FN void subgroup_barrier() { tw_context->barrier(false); }

// Gives each lane what all lanes offer. Calls take two boards in turn, so one barrier is enough.
template <class Value>
FN const Value* tw_exchange(const Value& value) {
  static Value boards[2][WORKGROUP_SIZE];
  static bool turns[WORKGROUP_SIZE];
  Value* board = boards[turns[thread_id()] ^= true];
  board[thread_id()] = value;
  subgroup_barrier();
  return board + subgroup_id() * SUBGROUP_SIZE;
}

FN u32 shuffle(u32 value, i32 lane) { return tw_exchange(value)[lane & (SUBGROUP_SIZE - 1)]; }
FN u32 shuffle_xor(u32 value, i32 mask) { return shuffle(value, lane_id() ^ mask); }
FN u32 shuffle_up(u32 value, i32 distance) { return shuffle(value, lane_id() - distance); }
FN u32 shuffle_down(u32 value, i32 distance) { return shuffle(value, lane_id() + distance); }
FN u64 subgroup_ballot(bool is_set) {
  const bool* votes = tw_exchange(is_set);
  u64 bits = 0;
  for (i32 lane = 0; lane < SUBGROUP_SIZE; ++lane) bits |= u64(votes[lane]) << lane;
  return bits;
}
FN bool subgroup_any(bool is_set) { return subgroup_ballot(is_set) != 0; }

// Global memory. Only one fiber runs at a time, so every access is coherent and atomic.

template <class Value>
FN Value& tw_at(u64 address) {
  if (address % sizeof(Value) != 0) __builtin_trap();  // as a GPU would
  return *(Value*)address;
}

FN u32 load_u8(u64 address) { return tw_at<unsigned char>(address); }
FN u32 load_u16(u64 address) { return tw_at<u16>(address); }
FN u32 load_u32(u64 address) { return tw_at<u32>(address); }
FN u32x2 load_u32x2(u64 address) { return tw_at<u32x2>(address); }
FN u32x4 load_u32x4(u64 address) { return tw_at<u32x4>(address); }
FN void store_u8(u64 address, u32 value) { tw_at<unsigned char>(address) = value; }
FN void store_u16(u64 address, u32 value) { tw_at<u16>(address) = value; }
FN void store_u32(u64 address, u32 value) { tw_at<u32>(address) = value; }
FN void store_u32x2(u64 address, u32x2 value) { tw_at<u32x2>(address) = value; }
FN void store_u32x4(u64 address, u32x4 value) { tw_at<u32x4>(address) = value; }
#define load_once_u32x4 load_u32x4
#define load_coherent_u32 load_u32
#define load_coherent_u32x4 load_u32x4
#define store_coherent_u32 store_u32
#define store_coherent_u32x4 store_u32x4

FN u32 atomic_add_u32(u64 address, u32 value) { return (tw_at<u32>(address) += value) - value; }
FN u64 atomic_load_u64(u64 address) { return tw_at<u64>(address); }
FN void atomic_store_u64(u64 address, u64 value) { tw_at<u64>(address) = value; }
FN void device_fence() {}

// Bits and conversions

FN u32 f32_bits(f32 x) { return __builtin_bit_cast(u32, x); }
FN f32 bits_f32(u32 bits) { return __builtin_bit_cast(f32, bits); }
FN i32 count_bits(u32 bits) { return __builtin_popcount(bits); }
FN i32 lowest_bit(u32 bits) { return __builtin_ffs(bits) - 1; }
FN u32 multiply_high(u32 a, u32 b) { return u32(u64(a) * b >> 32); }
FN u32 join_halves(u32 low, u32 high) { return (low & 0xffffu) | high << 16; }
FN u32 funnel_shift_right(u32 low, u32 high, i32 bits) {
  return u32((u64(high) << 32 | low) >> bits);
}

FN f32 f16_to_f32(u32 bits) { return __builtin_bit_cast(_Float16, u16(bits)); }
FN f32 tw_bf16_to_f32(u32 bits) { return bits_f32(bits << 16); }
FN u32 tw_to_f16(f32 x) { return __builtin_bit_cast(u16, _Float16(x)); }
FN u32 tw_to_bf16(f32 x) {
  return x != x ? 0x7fffu : (f32_bits(x) + 0x7fffu + (f32_bits(x) >> 16 & 1u)) >> 16;
}
FN u32 pack_f16x2(f32 low, f32 high) { return tw_to_f16(low) | tw_to_f16(high) << 16; }
FN u32 pack_bf16x2(f32 low, f32 high) { return tw_to_bf16(low) | tw_to_bf16(high) << 16; }

// Arithmetic

template <class A, class B>
FN auto min(A a, B b) {
  return b < a ? b : a;
}
template <class A, class B>
FN auto max(A a, B b) {
  return a < b ? b : a;
}
FN i32 abs(i32 x) { return x < 0 ? -x : x; }
FN i64 abs(i64 x) { return x < 0 ? -x : x; }
FN f32 abs(f32 x) { return __builtin_fabsf(x); }
FN f32 fma(f32 a, f32 b, f32 c) { return __builtin_fmaf(a, b, c); }
FN f32 sqrt(f32 x) { return __builtin_sqrtf(x); }
FN f32 floor(f32 x) { return __builtin_floorf(x); }
FN f32 fast_exp2(f32 x) { return __builtin_exp2f(x); }
FN f32 fast_reciprocal(f32 x) { return 1.0f / x; }
FN f32 natural_log(f32 x) { return __builtin_logf(x); }

FN f32 max_nan(f32 a, f32 b) { return a > b || a != a ? a : b; }
FN f32 min_nan(f32 a, f32 b) { return a < b || a != a ? a : b; }

// The matrix tile, 16 x 16 x 16. A lane holds a run of one row of C. So that it needs no other
// lane, it also holds that row of A, and the columns of B that the run crosses.

#ifdef MATRIX_TYPE
CONST i32 TW_RUN = 16 * 16 / SUBGROUP_SIZE;

struct MatrixA {
  f32 row[16];
};
struct MatrixB {
  f32 columns[TW_RUN][16];
};
struct MatrixC {
  f32 run[TW_RUN];
};
enum TwLayout { ROW_MAJOR, COLUMN_MAJOR };

FN i32 tw_row() { return lane_id() * TW_RUN / 16; }
FN i32 tw_column(i32 i) { return lane_id() * TW_RUN % 16 + i; }

template <class Value, class Element>
FN Value& tw_element(Element* start, i32 stride, TwLayout layout, i32 row, i32 column) {
  return layout == ROW_MAJOR ? ((Value*)(start + row * stride))[column]
                             : ((Value*)(start + column * stride))[row];
}

FN f32 tw_operand(u32 bits) { return MATRIX_TYPE == 1 ? f16_to_f32(bits) : tw_bf16_to_f32(bits); }

FN MatrixC matrix_zero() { return {}; }
FN MatrixC matrix_multiply_add(const MatrixA& a, const MatrixB& b, MatrixC c) {
  for (i32 i = 0; i < TW_RUN; ++i) {
    for (i32 k = 0; k < 16; ++k) c.run[i] += a.row[k] * b.columns[i][k];
  }
  return c;
}

template <class Element>
FN void MATRIX_LOAD_A(MatrixA& a, Element* array, i32 offset, i32 stride, TwLayout layout) {
  for (i32 k = 0; k < 16; ++k) {
    a.row[k] = tw_operand(tw_element<u16>(array + offset, stride, layout, tw_row(), k));
  }
}

template <class Element>
FN void MATRIX_LOAD_B(MatrixB& b, Element* array, i32 offset, i32 stride, TwLayout layout) {
  for (i32 i = 0; i < TW_RUN; ++i) {
    for (i32 k = 0; k < 16; ++k) {
      b.columns[i][k] =
          tw_operand(tw_element<u16>(array + offset, stride, layout, k, tw_column(i)));
    }
  }
}

template <class Element>
FN void MATRIX_STORE(const MatrixC& c, Element* array, i32 offset, i32 stride, TwLayout layout) {
  for (i32 i = 0; i < TW_RUN; ++i) {
    tw_element<f32>(array + offset, stride, layout, tw_row(), tw_column(i)) = c.run[i];
  }
}
#endif
