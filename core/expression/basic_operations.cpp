// Arithmetic, comparisons, logic and casts.
#include <algorithm>
#include <cmath>

#include "core/expression/formula.hpp"
#include "core/tensor/element.hpp"

namespace tilewright::core {
namespace {

using enum Operation::Typing;

// Integers wrap around, which only unsigned ones may do in C++.
uint64_t wrapping(int64_t x) { return static_cast<uint64_t>(x); }

// A division by zero gives 0, and leaves the dividend as its remainder.
int64_t truncated_quotient(int64_t a, int64_t b) {
  return b == 0 ? 0 : b == -1 ? static_cast<int64_t>(-wrapping(a)) : a / b;
}
int64_t truncated_rest(int64_t a, int64_t b) { return b == 0 ? a : b == -1 ? 0 : a % b; }
double truncated_rest(double a, double b) { return std::fmod(a, b); }

template <class Number>
Number floored_rest(Number a, Number b) {
  const Number rest = truncated_rest(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

int64_t floored_quotient(int64_t a, int64_t b) {
  return truncated_quotient(a, b) - (floored_rest(a, b) != truncated_rest(a, b) ? 1 : 0);
}
double floored_quotient(double a, double b) {
  if (b == 0) return a / b;
  const double rest = std::fmod(a, b);
  return std::nearbyint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
}

// NaN wins.
template <class Number>
Number least(Number a, Number b) {
  return std::isnan(a) || a < b ? a : b;
}
template <class Number>
Number greatest(Number a, Number b) {
  return std::isnan(a) || a > b ? a : b;
}

constexpr Formula<int64_t> kSameInteger = {"a", TW_VALUE(a)};

/// A row whose two formulas have the same value on the host.
constexpr Operation for_any_number(std::string_view name, int arity, std::string_view real_text,
                                   std::string_view integer_text, auto value,
                                   Operation::Typing typing = promoted) {
  return {name, arity, {real_text, value}, {integer_text, value}, typing};
}

constexpr Operation kOperations[] = {
    {"add", 2, {"a + b", TW_VALUE(a + b)}, {"i64(u64(a) + u64(b))", TW_VALUE(wrapping(a) + b)}},
    {"sub", 2, {"a - b", TW_VALUE(a - b)}, {"i64(u64(a) - u64(b))", TW_VALUE(wrapping(a) - b)}},
    {"mul", 2, {"a * b", TW_VALUE(a * b)}, {"i64(u64(a) * u64(b))", TW_VALUE(wrapping(a) * b)}},
    {"div", 2, {"a / b", TW_VALUE(a / b)}},
    {"neg",
     1,
     {"bits_f32(f32_bits(a) ^ 0x80000000u)", TW_VALUE(-a)},
     {"i64(u64(0) - u64(a))", TW_VALUE(-wrapping(a))}},
    {"abs",
     1,
     {"bits_f32(f32_bits(a) & 0x7fffffffu)", TW_VALUE(std::abs(a))},
     {"a < i64(0) ? i64(u64(0) - u64(a)) : a", TW_VALUE(a < 0 ? -wrapping(a) : wrapping(a))}},
    for_any_number("sign", 1, "op_gt(a, 0.0f) ? 1.0f : op_lt(a, 0.0f) ? -1.0f : 0.0f",
                   "min(max(a, i64(-1)), i64(1))", TW_VALUE((a > 0) - (a < 0))),
    for_any_number("min", 2, "min_nan(a, b)", "min(a, b)", TW_VALUE(least(a, b))),
    for_any_number("max", 2, "max_nan(a, b)", "max(a, b)", TW_VALUE(greatest(a, b))),
    for_any_number("clamp", 3, "min_nan(max_nan(a, b), c)", "min(max(a, b), c)",
                   TW_VALUE(least(greatest(a, b), c))),

    {"floor", 1, {"floor(a)", TW_VALUE(std::floor(a))}, kSameInteger},
    {"ceil", 1, {"-floor(-a)", TW_VALUE(std::ceil(a))}, kSameInteger},
    {"trunc", 1, {"with_sign_of(a, floor(abs(a)))", TW_VALUE(std::trunc(a))}, kSameInteger},
    {"round",
     1,
     {R"(f32 whole = floor(abs(a));
  f32 fraction = abs(a) - whole;
  bool goes_up = fraction > 0.5f || (fraction == 0.5f && floor(0.5f * whole) != 0.5f * whole);
  return with_sign_of(a, goes_up ? whole + 1.0f : whole);)",
      TW_VALUE(std::nearbyint(a))},
     kSameInteger},

    // Exact, by long division of the significands, eight bits at a time.
    for_any_number("fmod", 2, R"(u32 x = f32_bits(a) & 0x7fffffffu;
  u32 y = f32_bits(b) & 0x7fffffffu;
  if (x >= 0x7f800000u || y > 0x7f800000u || y < 0x800000u) return F32_NAN;
  if (x < y) return a;
  u32 divisor = (y & 0x7fffffu) | 0x800000u;
  u32 rest = ((x & 0x7fffffu) | 0x800000u) % divisor;
  for (i32 bits = i32(x >> 23) - i32(y >> 23); bits > 0; bits -= 8) {
    rest = (rest << min(bits, 8)) % divisor;
  }
  PRECISE f32 fraction = f32(rest) * 1.1920929e-7f;
  return with_sign_of(a, fraction * bits_f32(y & 0x7f800000u));)",
                   "b == i64(0) ? a : b == i64(-1) ? i64(0) : a - a / b * b",
                   TW_VALUE(truncated_rest(a, b))),
    for_any_number("remainder", 2, R"(f32 rest = op_fmod(a, b);
  return rest != 0.0f && (rest < 0.0f) != (b < 0.0f) ? rest + b : rest;)",
                   R"(if (b == i64(0) || b == i64(-1)) return b == i64(0) ? a : i64(0);
  i64 rest = a - a / b * b;
  return rest != i64(0) && (rest ^ b) < i64(0) ? rest + b : rest;)",
                   TW_VALUE(floored_rest(a, b))),
    for_any_number("floor_divide", 2, R"(if (b == 0.0f) return a / b;
  f32 rest = op_fmod(a, b);
  return op_round((a - rest) / b) - (rest != 0.0f && (rest < 0.0f) != (b < 0.0f) ? 1.0f : 0.0f);)",
                   R"(if (b == i64(0) || b == i64(-1)) return i64(u64(a) * u64(b));
  i64 whole = a / b;
  return whole * b != a && (a ^ b) < i64(0) ? whole - i64(1) : whole;)",
                   TW_VALUE(floored_quotient(a, b))),
    {"trunc_divide",
     2,
     {"op_trunc(a / b)", TW_VALUE(std::trunc(round_to(DType::f32, a / b)))},
     {"b == i64(0) || b == i64(-1) ? i64(u64(a) * u64(b)) : a / b",
      TW_VALUE(truncated_quotient(a, b))}},

    for_any_number("eq", 2, "!is_nan(a) && ordered_bits(a) == ordered_bits(b)", "a == b",
                   TW_VALUE(a == b), predicate),
    for_any_number("ne", 2, "!op_eq(a, b)", "a != b", TW_VALUE(a != b), predicate),
    for_any_number("lt", 2, "!is_nan(a) && !is_nan(b) && ordered_bits(a) < ordered_bits(b)",
                   "a < b", TW_VALUE(a < b), predicate),
    for_any_number("le", 2, "!is_nan(a) && !is_nan(b) && ordered_bits(a) <= ordered_bits(b)",
                   "a <= b", TW_VALUE(a <= b), predicate),
    for_any_number("gt", 2, "op_lt(b, a)", "a > b", TW_VALUE(a > b), predicate),
    for_any_number("ge", 2, "op_le(b, a)", "a >= b", TW_VALUE(a >= b), predicate),
    for_any_number("isnan", 1, "is_nan(a)", "false", TW_VALUE(std::isnan(a)), predicate),
    for_any_number("isinf", 1, "f32_bits(a) << 1 == 0xff000000u", "false", TW_VALUE(std::isinf(a)),
                   predicate),
    for_any_number("logical_not", 1, "!op_bool(a)", "a == i64(0)", TW_VALUE(a == 0), predicate),
    for_any_number("logical_and", 2, "op_bool(a) && op_bool(b)", "a != i64(0) && b != i64(0)",
                   TW_VALUE(a != 0 && b != 0), predicate),
    for_any_number("logical_or", 2, "op_bool(a) || op_bool(b)", "a != i64(0) || b != i64(0)",
                   TW_VALUE(a != 0 || b != 0), predicate),
    for_any_number("logical_xor", 2, "op_bool(a) != op_bool(b)", "(a != i64(0)) != (b != i64(0))",
                   TW_VALUE((a != 0) != (b != 0)), predicate),
    {"bitwise_and", 2, {}, {"a & b", TW_VALUE(a & b)}},
    {"bitwise_or", 2, {}, {"a | b", TW_VALUE(a | b)}},
    {"bitwise_xor", 2, {}, {"a ^ b", TW_VALUE(a ^ b)}},
    for_any_number("where", 3, "a ? b : c", "a ? b : c", TW_VALUE(a != 0 ? b : c), selection),

    {"f32", 1, {"a", TW_VALUE(round_to(DType::f32, a))}},
    {"f16", 1, {"round_to(DTYPE_F16, a)", TW_VALUE(round_to(DType::f16, a))}},
    {"bf16", 1, {"round_to(DTYPE_BF16, a)", TW_VALUE(round_to(DType::bf16, a))}},
    {"i32", 1, {}, kSameInteger, cast, DType::i32},
    {"i64", 1, {}, kSameInteger, cast, DType::i64},
    for_any_number("bool", 1, "f32_bits(a) << 1 != 0u", "a != i64(0)", TW_VALUE(a != 0), predicate),
};

}  // namespace

std::span<const Operation> basic_operations() { return kOperations; }

}  // namespace tilewright::core
