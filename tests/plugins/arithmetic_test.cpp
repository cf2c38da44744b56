// The prelude's conversions, selections and arithmetic, against the host's.
#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "core/tensor/element.hpp"
#include "kernel_sources/library.hpp"
#include "tests/plugins/kernel_test.hpp"

namespace tilewright::test {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

uint32_t bits(float x) { return std::bit_cast<uint32_t>(x); }
float real(uint32_t word) { return std::bit_cast<float>(word); }
double half_value(DType dtype, uint32_t word) {
  const auto low = static_cast<uint16_t>(word);
  return core::read_element(dtype, &low);
}

/// Equal, with zeros of the same sign, or both NaN.
bool is_same(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

/// Either zero will do when the two are compared.
bool is_extreme(double result, double a, double b, bool is_max) {
  if (std::isnan(a) || std::isnan(b)) return std::isnan(result);
  return result == (is_max ? std::max(a, b) : std::min(a, b));
}

std::pair<Words, Words> all_pairs(const Words& values) {
  std::pair<Words, Words> pairs;
  for (const uint32_t a : values) {
    for (const uint32_t b : values) {
      pairs.first.push_back(a);
      pairs.second.push_back(b);
    }
  }
  return pairs;
}

Words with_both_signs(Words magnitudes, uint32_t sign) {
  for (size_t i = magnitudes.size(); i > 0; --i) magnitudes.push_back(magnitudes[i - 1] | sign);
  return magnitudes;
}

Words random_words(size_t count, uint32_t seed) {
  std::mt19937 random(seed);
  Words words(count);
  for (uint32_t& word : words) word = random();
  return words;
}

/// Every tie between two neighbours of `dtype`, the floats on either side of it, and the specials.
Words rounding_cases(DType dtype) {
  Words cases = {0, 1, 0x007fffff, 0x7f7fffff, 0x7f800000, 0x7f800001, 0x7fc00000, 0x7fffffff};
  for (uint32_t low = 0; std::isfinite(half_value(dtype, low)); ++low) {
    const double value = half_value(dtype, low);
    const double next = half_value(dtype, low + 1);
    const double gap = std::isfinite(next) ? next - value : value - half_value(dtype, low - 1);
    const uint32_t tie = bits(static_cast<float>(value + gap / 2));
    cases.insert(cases.end(), {tie - 1, tie, tie + 1});
  }
  return with_both_signs(cases, 0x80000000);
}

class Arithmetic : public KernelTest {
 protected:
  /// The device's own, and on Vulkan the one that converts with integers.
  std::vector<std::string> targets() const {
    if (GetParam() == "vulkan") return {"", "spirv_basic"};
    return {""};
  }
};

TEST_P(Arithmetic, ConvertsEveryF16) {
  Words all(1 << 16);
  std::iota(all.begin(), all.end(), 0xabcd0000);
  for (const std::string& target : targets()) {
    const Words results = evaluate({"f32_bits(f16_to_f32(a))"}, all, all, target)[0];
    for (size_t i = 0; i < all.size(); ++i) {
      ASSERT_TRUE(is_same(real(results[i]), half_value(DType::f16, all[i])))
          << fmt::format("{} {:#x} gave {:#x}", target, i, results[i]);
    }
  }
}

TEST_P(Arithmetic, PacksToNearestEven) {
  for (const auto& [dtype, call] :
       {std::pair{DType::f16, "pack_f16x2(x, y)"}, {DType::bf16, "pack_bf16x2(x, y)"}}) {
    const Words low = rounding_cases(dtype);
    const Words high(low.rbegin(), low.rend());
    for (const std::string& target : targets()) {
      const Words results = evaluate({call}, low, high, target)[0];
      for (size_t i = 0; i < low.size(); ++i) {
        ASSERT_TRUE(
            is_same(half_value(dtype, results[i]), core::round_to(dtype, real(low[i]))) &&
            is_same(half_value(dtype, results[i] >> 16), core::round_to(dtype, real(high[i]))))
            << fmt::format("{} {}: {:#x} {:#x} gave {:#x}", target, call, low[i], high[i],
                           results[i]);
      }
    }
  }
}

/// `call` is one of folds/extremes.kernel's, and gets the extremes of the words `a` and `b`.
std::string of_extremes(std::string_view call, DType dtype, bool is_max) {
  return fmt::format("{0}({1}, {2}, with_word({1}, {2}, extremes_of({1}, {2}, a), b))", call,
                     static_cast<int>(dtype), is_max);
}

const std::string& extremes_text() { return kernels::kernel_text("folds/extremes.kernel").text; }

TEST_P(Arithmetic, SelectsF32WithNanAndSubnormals) {
  const auto [a, b] = all_pairs(with_both_signs({0, 1, 2, 0x007fffff, 0x00800000, bits(1), bits(3),
                                                 0x7f800000, 0x7f800001, 0x7fc00000, 0x7fffffff},
                                                0x80000000));
  const std::vector<std::string> calls = {"f32_bits(max_nan(x, y))", "f32_bits(min_nan(x, y))",
                                          of_extremes("extreme_word", DType::f32, true),
                                          of_extremes("extreme_word", DType::f32, false)};
  const auto results = evaluate(calls, a, b, {}, extremes_text());
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t call = 0; call < calls.size(); ++call) {
      ASSERT_TRUE(is_extreme(real(results[call][i]), real(a[i]), real(b[i]), call % 2 == 0))
          << fmt::format("{}: {:#x} {:#x} gave {:#x}", calls[call], a[i], b[i], results[call][i]);
    }
  }
}

/// Every pair of 16-bit edge cases in the low halves, beside other pairs in the high ones.
std::pair<Words, Words> edge_halves() {
  auto [a, b] = all_pairs(with_both_signs(
      {0, 1, 2, 0x7f, 0x3ff, 0x400, 0x3c00, 0x7bff, 0x7c00, 0x7c01, 0x7f7f, 0x7f80, 0x7f81, 0x7fff},
      0x8000));
  const size_t count = a.size();
  for (size_t i = 0; i < count; ++i) {
    a[i] |= a[i * 5 % count] << 16;
    b[i] |= b[i * 5 % count] << 16;
  }
  return {a, b};
}

void expect_extremes(DType dtype, bool is_max, uint32_t a, uint32_t b, uint32_t word, float value) {
  SCOPED_TRACE(fmt::format("{:#x} {:#x} gave {:#x} and {}", a, b, word, value));
  for (const int shift : {0, 16}) {
    EXPECT_TRUE(is_extreme(half_value(dtype, word >> shift), half_value(dtype, a >> shift),
                           half_value(dtype, b >> shift), is_max));
  }
  EXPECT_TRUE(is_extreme(value, half_value(dtype, word), half_value(dtype, word >> 16), is_max));
}

TEST_P(Arithmetic, SelectsEachHalfWithNanAndSubnormals) {
  const auto [a, b] = edge_halves();
  for (const std::string& target : targets()) {
    for (const auto& [dtype, is_max] : {std::pair{DType::f16, true},
                                        {DType::f16, false},
                                        {DType::bf16, true},
                                        {DType::bf16, false}}) {
      const std::vector<std::string> calls = {
          of_extremes("extreme_word", dtype, is_max),
          fmt::format("f32_bits({})", of_extremes("extreme_value", dtype, is_max))};
      SCOPED_TRACE(target + " " + calls[0]);
      const auto results = evaluate(calls, a, b, target, extremes_text());
      for (size_t i = 0; i < a.size() && !HasFailure(); ++i) {
        expect_extremes(dtype, is_max, a[i], b[i], results[0][i], real(results[1][i]));
      }
    }
  }
}

struct RealCase {
  const char* expression;
  double (*exact)(double x, double y);
};

class RealArithmetic : public KernelTest {
 protected:
  void expect_close(const std::vector<RealCase>& cases, const std::vector<float>& values) const {
    Words words;
    for (const float value : values) words.push_back(bits(value));
    const auto [a, b] = all_pairs(words);
    std::vector<std::string> expressions;
    for (const RealCase& each : cases) {
      expressions.push_back(fmt::format("f32_bits({})", each.expression));
    }
    const auto results = evaluate(expressions, a, b);
    for (size_t j = 0; j < cases.size(); ++j) {
      for (size_t i = 0; i < a.size(); ++i) {
        const auto exact = static_cast<float>(cases[j].exact(real(a[i]), real(b[i])));
        const float result = real(results[j][i]);
        const bool is_right = std::isfinite(exact) && exact != 0
                                  ? std::abs(result - exact) <= 2e-6 * std::abs(exact)
                                  : result == exact || is_same(result, exact);
        if (is_right) continue;
        ADD_FAILURE() << fmt::format("{} of {}, {} gave {}, not {}", cases[j].expression,
                                     real(a[i]), real(b[i]), result, exact);
        i += values.size() - 1 - i % values.size();
      }
    }
  }
};

TEST_P(RealArithmetic, KeepsNanAndInfinity) {
  expect_close({{"x + y", [](double x, double y) { return x + y; }},
                {"x - x", [](double x, double) { return x + -x; }},
                {"x - y", [](double x, double y) { return x - y; }},
                {"x * y", [](double x, double y) { return x * y; }},
                {"x * 0.0f", [](double x, double) { return x * 0; }},
                {"x / y", [](double x, double y) { return x / y; }},
                {"fma(x, y, 1.0f)", [](double x, double y) { return x * y + 1; }},
                {"sqrt(x)", [](double x, double) { return std::sqrt(x); }},
                {"floor(x)", [](double x, double) { return std::floor(x); }},
                {"abs(x)", [](double x, double) { return std::abs(x); }},
                {"x < y ? 1.0f : 0.0f", [](double x, double y) { return x < y ? 1.0 : 0.0; }},
                {"x != x ? 1.0f : 0.0f", [](double x, double) { return std::isnan(x) ? 1. : 0.; }}},
               {0, 1, -2.5F, 7e10F, kInfinity, -kInfinity, kNan});
}

TEST_P(RealArithmetic, ApproximationsAreCloseAndRightAtTheEnds) {
  expect_close({{"fast_exp2(x)", [](double x, double) { return std::exp2(x); }},
                {"fast_reciprocal(x)", [](double x, double) { return 1 / x; }},
                {"natural_log(x)", [](double x, double) { return std::log(x); }}},
               {0, 1, 0.3F, -0.7F, 2.9F, 17.25F, -100.5F, 127.5F, 128, -200, 1e-20F, 1e30F, -1e30F,
                kInfinity, -kInfinity, kNan});
}

TEST_P(RealArithmetic, MinAndMaxOfNumbers) {
  expect_close({{"min(x, y)", [](double x, double y) { return std::min(x, y); }},
                {"max(x, y)", [](double x, double y) { return std::max(x, y); }}},
               {0, 1, -2.5F, kInfinity, -kInfinity});
}

TEST_P(Arithmetic, PreciseExpressionsKeepTheirOrder) {
  const Words results = run({R"(KERNEL {
    if (thread_id() > 0) return;
    f32 large = bits_f32(word(0));
    PRECISE f32 lost = (large + bits_f32(word(1))) - large;
    set_word(2, f32_bits(lost));
  })"},
                            {bits(1e8F), bits(1), 7});
  EXPECT_EQ(real(results[2]), 0);
}

TEST_P(Arithmetic, IntegerFunctions) {
  Words a = random_words(256, 1);
  const Words b = random_words(256, 2);
  a[0] = 0;
  a[1] = 0x80000000;
  const auto results = evaluate(
      {"multiply_high(a, b)", "count_bits(a)", "lowest_bit(a)", "funnel_shift_right(a, b, i & 31)",
       "funnel_shift_right(a, b, b & 31u)", "min(i32(a), i32(b))", "max(a, b)",
       "max(i64(i32(a)), i64(b)) >> 1", "(u64(a) * u64(b)) / u64(b | 1u)", "join_halves(a, b)"},
      a, b);
  for (size_t i = 0; i < a.size(); ++i) {
    const uint64_t product = uint64_t{a[i]} * b[i];
    const uint64_t joined = uint64_t{b[i]} << 32 | a[i];
    const auto as_signed = [](uint32_t word) -> int64_t { return static_cast<int32_t>(word); };
    const std::vector<uint64_t> expected = {
        product >> 32,
        static_cast<uint64_t>(std::popcount(a[i])),
        a[i] == 0 ? UINT64_MAX : static_cast<uint64_t>(std::countr_zero(a[i])),
        joined >> (i & 31),
        joined >> (b[i] & 31),
        static_cast<uint64_t>(std::min(as_signed(a[i]), as_signed(b[i]))),
        std::max(a[i], b[i]),
        static_cast<uint64_t>(std::max<int64_t>(as_signed(a[i]), b[i]) >> 1),
        product / (b[i] | 1),
        (a[i] & 0xffff) | b[i] << 16};
    for (size_t j = 0; j < expected.size(); ++j) {
      ASSERT_EQ(results[j][i], static_cast<uint32_t>(expected[j])) << "expression " << j;
    }
  }
}

/// Of every length from 1 to 64 bits, and often next to a power of two.
uint64_t random_magnitude(std::mt19937_64& random) {
  const uint64_t highest = uint64_t{1} << random() % 64;
  const uint64_t lower[] = {0, 1, highest - 1, random(), random()};
  return highest | (lower[random() % 5] & (highest - 1));
}

TEST_P(Arithmetic, ConstantArgumentsGiveWhatTheDeviceComputes) {
  const std::vector<std::string> expressions = {
      "a * b - (~a ^ (a & b | 4u))",
      "a / max(b, 1u) + a % max(b, 1u) * 5u + min(a, b)",
      "i32(a) / max(i32(b), 1) + max(i32(a), 0) % max(i32(b), 1) * 5 + min(i32(a), i32(b))",
      "(a << (b & 31u)) + (a >> (b & 31u)) * 3u + u32(i32(a) >> (b & 31u)) * 5u",
      "i32(a < b) + 2 * i32(a <= b) + 4 * i32(a > b) + 8 * i32(a >= b) + 16 * i32(a == b)",
      "i32(i32(a) < i32(b)) + 2 * i32(i32(a) <= i32(b)) + 4 * i32(i32(a) > i32(b)) + 8 * "
      "i32(i32(a) >= i32(b))",
      "(-i64(i32(a)) * i64(b) >> 31) + i64(u64(a) * u64(b) >> 33) + i64(u16(a))",
      "(a != 0u) == (b != 1u) || !(a < 2u && b > 7u) != (a == b)"};
  const auto [a, b] = all_pairs({0, 1, 7, 0x7fffffff, 0x80000000, 0xfffffffd});
  std::string functions;
  std::vector<std::string> calls;
  for (size_t j = 0; j < expressions.size(); ++j) {
    functions += fmt::format(
        "FN u32 f{0}(u32 a, u32 b) {{ return u32({1}); }}\n"
        "FN u32 known{0}(i32 i) {{\nu32 value = 0u;\n",
        j, expressions[j]);
    for (size_t i = 0; i < a.size(); ++i) {
      functions += fmt::format("if (i == {}) value = f{}({}u, {}u);\n", i, j, a[i], b[i]);
    }
    functions += "return value;\n}\n";
    calls.push_back(fmt::format("known{}(i)", j));
  }
  EXPECT_EQ(evaluate(calls, a, b, {}, functions), evaluate(expressions, a, b));
}

TEST_P(Arithmetic, DividesSixtyFourBits) {
  constexpr size_t kCases = 1 << 14;
  constexpr size_t kValues = 8;  // of a case: its operands, and then the results
  std::mt19937_64 random(1);
  std::vector<uint64_t> expected;
  Words data(2 * kValues * kCases);
  for (size_t i = 0; i < kCases; ++i) {
    const uint64_t b = random_magnitude(random);
    uint64_t a = random_magnitude(random);
    if (i % 2 == 0) a = a / b * b - i / 2 % 2;
    const auto half = static_cast<int64_t>(a >> 1);
    const auto divisor = static_cast<int64_t>(b >> 1 | 1);
    expected.insert(expected.end(), {a, b, a / b, a % b, static_cast<uint64_t>(-half / divisor),
                                     static_cast<uint64_t>(half % divisor), a % 171, a / 855});
    std::memcpy(&data[2 * kValues * i], &expected[kValues * i], 2 * sizeof(uint64_t));
  }
  data = run({R"(
    FN i32 first_word() { return 16 * (workgroup_id() * WORKGROUP_SIZE + thread_id()); }
    FN u64 value(i32 i) {
      return u64(word(first_word() + 2 * i)) | u64(word(first_word() + 2 * i + 1)) << 32;
    }
    FN void set_value(i32 i, u64 x) {
      store_u32x2(word_address(first_word() + 2 * i), u32x2(u32(x), u32(x >> 32)));
    }
    KERNEL {
      u64 a = value(0), b = value(1);
      set_value(2, a / b);
      set_value(3, a % b);
      set_value(4, u64(-i64(a >> 1) / i64(b >> 1 | u64(1))));
      set_value(5, u64(i64(a >> 1) % i64(b >> 1 | u64(1))));
      set_value(6, a - a / u64(171) * u64(171));
      set_value(7, a / u64(171) / u64(5));
    })"},
             data, kCases / (2 * lanes()));
  for (size_t i = 0; i < expected.size(); ++i) {
    ASSERT_EQ(uint64_t{data[2 * i + 1]} << 32 | data[2 * i], expected[i])
        << fmt::format("value {} of {} and {}", i % kValues, expected[i - i % kValues],
                       expected[i - i % kValues + 1]);
  }
}

TILEWRIGHT_ON_EACH_BACKEND(Arithmetic);
TILEWRIGHT_ON_EACH_BACKEND(RealArithmetic);

}  // namespace
}  // namespace tilewright::test
