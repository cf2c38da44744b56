// Powers, logarithms and trigonometry, from the prelude's exp2, log and sqrt.
#include <cmath>

#include "core/expression/formula.hpp"

namespace tilewright::core {
namespace {

// By squaring. As in PyTorch, a negative exponent gives 0 unless the base is 1 or -1.
int64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t power = 1;
  uint64_t square = base;
  for (uint64_t bits = exponent; bits != 0; bits >>= 1, square *= square) {
    if ((bits & 1) != 0) power *= square;
  }
  return static_cast<int64_t>(power);
}

constexpr Operation kFunctions[] = {
    {"exp", 1, {"fast_exp(a)", TW_VALUE(std::exp(a))}},
    // Near 0 by Taylor's series, since the difference would cancel.
    {"expm1",
     1,
     {R"(f32 series = fma(fma(fma(0.0013888889f, a, 0.008333334f), a, 0.041666668f), a, 0.16666667f);
  return abs(a) < 0.25f ? a * fma(fma(series, a, 0.5f), a, 1.0f) : fast_exp(a) - 1.0f;)",
      TW_VALUE(std::expm1(a))}},
    {"log",
     1,
     {"abs(a - 1.0f) < 0.25f ? small_log1p(a - 1.0f) : a < 0.0f ? F32_NAN : natural_log(a)",
      TW_VALUE(std::log(a))}},
    {"log1p",
     1,
     {"abs(a) < 0.25f ? small_log1p(a) : a < -1.0f ? F32_NAN : natural_log(1.0f + a)",
      TW_VALUE(std::log1p(a))}},
    {"sqrt", 1, {"a < 0.0f ? F32_NAN : sqrt(a)", TW_VALUE(std::sqrt(a))}},
    {"rsqrt", 1, {"fast_reciprocal(op_sqrt(a))", TW_VALUE(1 / std::sqrt(a))}},
    {"pow",
     2,
     {R"(if (b == 0.0f || a == 1.0f || (a == -1.0f && abs(b) == F32_INFINITY)) return 1.0f;
  if (b == 1.0f || b == 2.0f || b == 3.0f) return b == 1.0f ? a : b == 2.0f ? a * a : a * a * a;
  f32 magnitude = fast_exp(b * op_log(abs(a)));
  if (floor(b) != b) return a < 0.0f && a > -F32_INFINITY ? F32_NAN : magnitude;
  return floor(0.5f * b) != 0.5f * b ? with_sign_of(a, magnitude) : magnitude;)",
      TW_VALUE(std::pow(a, b))},
     {R"(if (b < i64(0) && a != i64(1) && a != i64(-1)) return i64(0);
  u64 power = u64(1);
  u64 square = u64(a);
  for (u64 bits = u64(b); bits != u64(0); bits >>= 1) {
    if ((u32(bits) & 1u) != 0u) power *= square;
    square *= square;
  }
  return i64(power);)",
      TW_VALUE(integer_power(a, b))}},
    // Near 0 by Taylor's series, as above.
    {"erf",
     1,
     {R"(f32 s = a * a;
  f32 series = fma(fma(fma(0.005223978f, s, -0.026866171f), s, 0.11283792f), s, -0.37612639f);
  if (abs(a) < 0.5f) return a * fma(series, s, 1.1283792f);
  return with_sign_of(a, 1.0f - positive_erfc(abs(a)));)",
      TW_VALUE(std::erf(a))}},
    {"sin",
     1,
     {"abs(a) < 0.002f ? a : shifted_sine(abs(a), a < 0.0f ? 2 : 0)", TW_VALUE(std::sin(a))}},
    {"cos",
     1,
     {"abs(a) < 0.002f ? fma(-0.5f * a, a, 1.0f) : shifted_sine(abs(a), 1)",
      TW_VALUE(std::cos(a))}},
};

constexpr Helper kHelpers[] = {
    {"with_sign_of", R"(FN f32 with_sign_of(f32 source, f32 x) {
  return bits_f32((f32_bits(x) & 0x7fffffffu) | (f32_bits(source) & 0x80000000u));
})"},
    // An integer that orders as the float does. Devices may compare subnormals as zeros.
    {"ordered_bits", R"(FN i32 ordered_bits(f32 x) {
  i32 magnitude = i32(f32_bits(x) & 0x7fffffffu);
  return i32(f32_bits(x)) < 0 ? -magnitude : magnitude;
})"},
    // 2 atanh(x / (2 + x)) by Taylor's series, for |x| < 1/4. Near 1, a device's logarithm may have
    // only a small absolute error.
    {"small_log1p", R"(FN f32 small_log1p(f32 x) {
  f32 ratio = x * fast_reciprocal(2.0f + x);
  f32 s = ratio * ratio;
  return ratio * fma(fma(fma(0.2857143f, s, 0.4f), s, 0.6666667f), s, 2.0f);
})"},
    // Abramowitz and Stegun's 7.1.26, for x >= 0: good to 1.5e-7.
    {"positive_erfc", R"(FN f32 positive_erfc(f32 x) {
  f32 t = fast_reciprocal(fma(0.3275911f, x, 1.0f));
  f32 series = fma(1.061405429f, t, -1.453152027f);
  series = fma(fma(fma(series, t, 1.421413741f), t, -0.284496736f), t, 0.254829592f);
  return series * t * fast_exp(-x * x);
})"},
    // The tail is a power of 2, whose exponent is a minimax polynomial weighted by the tail itself:
    // it is off by 3e-8 before rounding, and falls for all x. An epilogue can afford no division.
    {"normal_cdf", R"(FN f32 normal_cdf(f32 x) {
  f32 t = abs(x);
  f32 power = fma(fma(-1.2394078e-6f, t, 2.1370872e-5f), t, -1.0736729e-4f);
  power = fma(fma(fma(power, t, -3.079747e-4f), t, 7.2582974e-3f), t, -5.2609388e-2f);
  f32 tail = fast_exp2(fma(fma(fma(power, t, -0.45917854f), t, -1.1511077f), t, -1.0f));
  return x < 0.0f ? tail : 1.0f - tail;
})"},
    // The digits of 1 / (2 pi) in base 2^32, from the whole part on.
    {"turn_digit", R"(FN u32 turn_digit(i32 i) {
  return i == 0 ? 0u : i == 1 ? 0x28be60dbu : i == 2 ? 0x9391054au : i == 3 ? 0x7f09d5f4u
       : i == 4 ? 0x7d4d3770u : i == 5 ? 0x36d8a566u : 0x4f10e410u;
})"},
    // sin(x + quarters * pi / 2) for x >= 2^-9, by Payne and Hanek's reduction: the fraction of a
    // turn comes from the 64 bits of 1 / (2 pi) that matter at x's exponent. It is mirrored into
    // a quarter turn on either side of 0, where Taylor's series serves.
    {"shifted_sine", R"(FN f32 shifted_sine(f32 x, i32 quarters) {
  if (f32_bits(x) >= 0x7f800000u) return F32_NAN;
  i32 first_bit = i32(f32_bits(x) >> 23) - 118;
  i32 digit = first_bit >> 5;
  u64 window = (u64(turn_digit(digit)) << 32 | u64(turn_digit(digit + 1))) << (first_bit & 31);
  window |= u64(turn_digit(digit + 2)) >> (32 - (first_bit & 31));
  u64 turns = window * u64((f32_bits(x) & 0x7fffffu) | 0x800000u) + (u64(quarters) << 62);
  if (i64(turns ^ (turns << 1)) < i64(0)) turns = (u64(1) << 63) - turns;
  f32 angle = f32(i64(turns)) * 3.4061216e-19f;
  f32 s = angle * angle;
  f32 series = fma(fma(fma(-2.5052108e-8f, s, 2.7557319e-6f), s, -1.9841270e-4f), s, 0.008333334f);
  return angle * fma(fma(series, s, -0.16666667f), s, 1.0f);
})"},
};

}  // namespace

std::span<const Operation> function_operations() { return kFunctions; }
std::span<const Helper> kernel_helpers() { return kHelpers; }

}  // namespace tilewright::core
