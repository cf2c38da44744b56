// Results that follow from the definitions alone. The reference and every variant must give them.
#include <cmath>
#include <limits>

#include "tests/kernel_sources/rows/known_values.hpp"

namespace tilewright::test {
namespace {

using KnownValues = KnownValuesTest;

constexpr double kLowest = std::numeric_limits<float>::lowest();

TEST_P(KnownValues, SumsAndNorms) {
  const Values memory = {1, -2, 2, 0, 3, -4};
  expect("sum input=f32[2,3] dim=0", memory, {1, 1, -2});
  expect("mean input=f16[3,2] dim=1", memory, {-0.5, 1, -0.5});
  expect("prod input=bf16[2,3] dim=1", memory, {-4, 0});
  expect("vector_norm input=f32[2,3] dim=1 ord=1", memory, {5, 7});
  expect("vector_norm input=f32[2,3] dim=1 ord=2", memory, {3, 5});
  expect("vector_norm input=f32[3,2] dim=1 ord=inf", {1, -2, kNan, kInf, -kTiny, 0},
         {2, kNan, kTiny});
}

TEST_P(KnownValues, TheCastComesBeforeTheSum) {
  expect("sum input=f32[2] dtype=bf16", {257, -256}, {0});
  expect("sum input=f32[2] dtype=f16", {2049, -2048}, {0});
  expect("log_softmax input=f32[4099] dim=0 dtype=f16", {2048.75, 2048},
         Values(4099, -std::log(4099)));
  expect("sum input=f16[4] dtype=f32", {60000}, {240000});
  expect("mean input=f16[4096]", {60000}, {60000});
}

TEST_P(KnownValues, TheCastRoundsToNearestEvenAtBothEndsOfF16) {
  expect("sum input=f32[2] dtype=f16", {-2051, 2048}, {-4});
  expect("sum input=f32[2] dtype=f16", {65519, -65504}, {0});
  expect("sum input=f32[2] dtype=f16", {-65520, 65504}, {-kInf});
  expect("sum input=f32[2] dtype=f16", {kNan, 3e38}, {kNan});
  expect("sum input=f32[1024] dtype=f16", {0x1.8p-24}, {0x1p-13});
}

TEST_P(KnownValues, EmptyReductions) {
  expect("sum input=f32[2,0] dim=1", {0}, {0, 0});
  expect("mean input=f32[0]", {0}, {kNan});
  expect("prod input=f32[0] dim=0", {0}, {1});
  expect("var input=f32[0]", {0}, {kNan});
  expect("logsumexp input=f32[0] dim=0", {0}, {-kInf});
  expect("all input=bool[0]", {0}, {1});
}

TEST_P(KnownValues, SelectionsKeepNanSubnormalsAndTheFirstOfEquals) {
  const Values memory = {-0.0,  0,     -1,    0,       // the two zeros tie
                         0,     kTiny, kTiny, -kTiny,  // subnormals count
                         kInf,  -kNan, kNan,  -kInf,   // the first NaN wins, whatever its sign
                         -kInf, -kInf, -kInf, -kInf};
  expect("argmax input=f32[4,4] dim=1", memory, {0, 1, 1, 0});
  expect("argmin input=f32[4,4] dim=1", memory, {2, 3, 1, 0});
  expect("amax input=f32[4,4] dim=1", memory, {0, kTiny, kNan, -kInf});
  expect("amin input=f32[4,4] dim=1", memory, {-1, -kTiny, kNan, -kInf});
  expect("count_nonzero input=f32[4,4] dim=1", memory, {1, 3, 4, 4});
}

TEST_P(KnownValues, AFlattenedIndexCountsInRowMajorOrderWhateverTheStrides) {
  expect("argmax input=f32[2,3]:strides[1,2]", {0, 7, 0, 0, 7, 0}, {2});
}

TEST_P(KnownValues, TruthsLookAtEveryBit) {
  expect("any input=i64[3,2] dim=1", {0, 0x1p32, 0, 0, -0x1p63, 0}, {1, 0, 1});
  expect("all input=f16[2,2] dim=1", {kNan, 0x1p-24, 1, -0.0}, {1, 0});
}

TEST_P(KnownValues, VarianceWithAnyCorrection) {
  expect("var_mean input=f32[4] correction=0", {1, 2, 3, 6}, {3.5, 3});
  expect("std input=f32[4] correction=0.5", {1, 2, 3, 6}, {2});
  expect("var input=f32[2,2] dim=1 correction=3", {1, 2, 5, 5}, {kInf, kNan});
  expect("var_mean input=f32[2,2] dim=1", {1e30, 1e30, kInf, 1}, {0, kNan, double{1e30f}, kNan});
  expect("var_mean input=f32[1] correction=0", {kInf}, {kNan, kInf});
}

TEST_P(KnownValues, VarianceWhenTheMeanDwarfsTheSpread) {
  expect("var_mean input=f32[40000] correction=0", {8e6, 8e6 + 1, 8e6, 8e6 + 0.5},
         {11.0 / 64, 8e6 + 0.375});
}

TEST_P(KnownValues, TheMeanOfIntegersThatCancelIsZero) {
  const Values memory = {-1, 1, 0, 3, -2, -1, 2, 0, -3, 2, -1};
  expect("var_mean input=f32[33] correction=0", memory, {34.0 / 11, 0});
  expect("var_mean input=f32[11000] correction=0", memory, {34.0 / 11, 0});
}

TEST_P(KnownValues, VarianceWhenTheFirstElementIsFarOut) {
  constexpr double kCount = 1 << 16;
  Values memory(kCount, 0.25);
  memory[0] += kCount;
  expect("var_mean input=f32[65536] correction=0", memory, {kCount - 1, 1.25});
}

// One f32 that takes these terms one by one is wrong by far more than the tolerance.
TEST_P(KnownValues, LongSumsDoNotStall) {
  constexpr double kTerm = 0.1f;
  expect("sum input=f32[1000000]", {kTerm}, {1e6 * kTerm});
  expect("mean input=f32[60000,2] dim=0", {kTerm}, {kTerm, kTerm});
}

TEST_P(KnownValues, SoftmaxOfMaskedAndInfiniteRows) {
  const Values memory = {0, -kInf, 0, -kInf, -kInf,   -kInf,   kInf, 0,
                         1, kNan,  1, kInf,  kLowest, kLowest, -kInf};
  const double half = std::log(0.5);
  expect("softmax input=f32[5,3] dim=1", memory,
         {0.5, 0, 0.5, kNan, kNan, kNan, kNan, kNan, kNan, kNan, kNan, kNan, 0.5, 0.5, 0});
  expect(
      "log_softmax input=f32[5,3] dim=1", memory,
      {half, -kInf, half, kNan, kNan, kNan, kNan, kNan, kNan, kNan, kNan, kNan, half, half, -kInf});
  expect("logsumexp input=f32[5,3] dim=1", memory, {-half, -kInf, kInf, kNan, kLowest});
}

TEST_P(KnownValues, LogSoftmaxAtALargeOffset) {
  const double log_sum = std::log(1 + std::exp(1));
  expect("log_softmax input=f32[2] dim=0", {1e7, 1e7 + 1}, {-log_sum, 1 - log_sum});
}

TEST_P(KnownValues, ScansCarryNanOnlyForwards) {
  expect("cumsum input=f32[5] dim=0", {1, 2, kInf, -kInf, 3}, {1, 3, kInf, kNan, kNan});
  expect("cumprod input=f16[5] dim=0", {2, -3, 0, kInf, 1}, {2, -6, 0, kNan, kNan});
}

TEST_P(KnownValues, RankZero) {
  expect("sum input=f32[]", {3}, {3});
  expect("softmax input=f32[] dim=0", {3}, {1});
  expect("log_softmax input=f32[] dim=0", {3}, {0});
  expect("cumsum input=f32[]", {3}, {3});
}

TILEWRIGHT_ON_EACH_BACKEND(KnownValues);

}  // namespace
}  // namespace tilewright::test
