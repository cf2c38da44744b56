// Results that the output can hold, though the partial results of a plain f32 kernel could not.
#include <cmath>

#include "tests/kernel_sources/rows/known_values.hpp"

namespace tilewright::test {
namespace {

using Ranges = KnownValuesTest;

TEST_P(Ranges, SumsWhosePartialSumsOverflow) {
  constexpr double kHuge = 0x1.8p127;
  expect("mean input=f32[1024]", {kHuge}, {kHuge});
  expect("sum input=bf16[5,2] dim=0", {kHuge, 1, kHuge, 1, kHuge, 1, -kHuge, 1, -kHuge, 1},
         {kHuge, 5});
  expect("cumsum input=f32[6]", {-kHuge, kHuge, kHuge, kHuge, -kHuge, -kInf},
         {-kHuge, 0, kHuge, kInf, kHuge, -kInf});
}

TEST_P(Ranges, EachLineHasItsOwnScale) {
  // Rows of 5 * 2^k and -5 * 2^k, but for the last, where one element dwarfs the others.
  const Values scales = {0x1p120, 0x1p60, 1, 0x1p-70, 0x1p-120};
  Values memory, norms, deviations;
  for (const double scale : scales) {
    for (int i = 0; i < 36; ++i) memory.push_back(i % 2 == 0 ? 5 * scale : -5 * scale);
    norms.push_back(30 * scale);
    deviations.push_back(5 * scale);
  }
  for (int i = 0; i < 36; ++i) memory.push_back(i == 29 ? 0x1p100 : 0x1p-100);
  norms.push_back(0x1p100);
  deviations.push_back(0x1p100 * std::sqrt(35) / 36);
  expect("vector_norm input=bf16[6,36] dim=1", memory, norms);
  expect("std input=f32[6,36] dim=1 correction=0", memory, deviations);
}

TEST_P(Ranges, VarianceAtBothEnds) {
  expect("var_mean input=f32[4100] correction=0", {0x1p62, -0x1p62}, {0x1p124, 0});
  expect("std input=f32[4,2] dim=0 correction=0", {0x1.8p127, 0x1p-100, -0x1.8p127, 0x1.00002p-100},
         {0x1.8p127, 0x1p-120});
}

TEST_P(Ranges, NormsOfAnyOrder) {
  const Values memory = {3, -4, 5, 0x3p100, 0x4p100, 0x5p100, 0, 0, 0, 0, kInf, 2, 0, kNan, 1};
  expect("vector_norm input=f32[5,3] dim=1 ord=3", memory, {6, 0x6p100, 0, kInf, kNan});
  expect("vector_norm input=f32[5,3] dim=1 ord=-1", memory,
         {60.0 / 47, 0x1p100 * 60 / 47, 0, 0, kNan});
  expect("vector_norm input=f32[5,3] dim=1 ord=0", memory, {3, 3, 0, 2, 2});
  expect("vector_norm input=f32[5,3] dim=1 ord=-inf", memory, {3, 0x3p100, 0, 0, kNan});
  expect("vector_norm input=f32[2] ord=0.5", {4, -9}, {25});
  expect("vector_norm input=f32[2] ord=1e300", {4, -9}, {9});
}

TEST_P(Ranges, AZeroFactorWinsOverAnyOthers) {
  Values memory(100);
  for (size_t i = 0; i < memory.size(); ++i) memory[i] = static_cast<double>(i);
  expect("prod input=f32[100]", memory, {0});
  expect("cumprod input=f32[100]", memory, Values(100, 0));
}

TEST_P(Ranges, ProductsLeaveTheRangeAndComeBack) {
  const Values memory = {0x1p-100, 0x1p-100, -0x1p-100, 0x1p120, 0x1p120, 0x3p120, 0x1p120, kTiny};
  expect("prod input=f32[8]", memory, {-0x3p31});
  expect("cumprod input=f32[8]", memory, {0x1p-100, 0, 0, 0, -0x1p-60, -0x3p60, -kInf, -0x3p31});
  expect("prod input=f16[24]",
         {0x1p15,  0x1p15,  0x1p15,  0x1p15,  0x1p15,  0x1p15,  0x1p15,  0x1p15,
          0x1p15,  0x1p15,  0x1p15,  0x1p15,  0x1p-15, 0x1p-15, 0x1p-15, 0x1p-15,
          0x1p-15, 0x1p-15, 0x1p-15, 0x1p-15, 0x1p-15, 0x1p-15, 0x1p-15, 0x1p-14},
         {2});
  const Values halves = {0x1p-12, 0x1p-12, 0x1p-12, 0x1p-12, 0x1p-24, 0x3p-24, 0x1p15, 0x1p15};
  expect("cumprod input=f16[8] dtype=f32", halves,
         {0x1p-12, 0x1p-24, 0x1p-36, 0x1p-48, 0x1p-72, 0x3p-96, 0x3p-81, 0x3p-66});
}

// In plain f32 each pair's product rounds to 1, and the whole is out by 3e-3.
TEST_P(Ranges, LongProductsDoNotDrift) {
  constexpr double kStep = 0x1.4p-13;
  expect("prod input=f32[250000]", {1 + kStep, 1 - kStep}, {std::pow(1 - kStep * kStep, 125000)});
}

TEST_P(Ranges, IntegersAreExactAndWrapAround) {
  expect("sum input=i64[5]", {0x1p62, 0x1p62, 3, -0x1p63, 0x1p32 - 1}, {0x1p32 + 2});
  expect("prod input=i32[2,3] dim=1", {65537, -65537, 3, -0x1p31, -0x1p31, 4},
         {-3.0 * 65537 * 65537, 0});
  expect("cumsum input=i32[3] dtype=i32", {0x1p31 - 1, 1, -1}, {0x1p31 - 1, -0x1p31, 0x1p31 - 1});
  expect("sum input=f32[3] dtype=i64", {2.75, -0.5, -1.5}, {1});
  const Values ranked = {0x1p40, 0x1p40 + 0x1p31, -0x1p63, -0x1p63, -0x1p63, -0x1p63};
  expect("argmax input=i64[2,3] dim=1", ranked, {1, 0});
  expect("amax input=i64[2,3] dim=1", ranked, {0x1p40 + 0x1p31, -0x1p63});
}

TILEWRIGHT_ON_EACH_BACKEND(Ranges);

}  // namespace
}  // namespace tilewright::test
