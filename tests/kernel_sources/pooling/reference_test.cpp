// The reference, against values worked out by hand.
#include <gmock/gmock.h>

#include <cmath>
#include <limits>
#include <numeric>

#include "ops/call/request.hpp"

namespace tilewright {
namespace {

using testing::DoubleEq;
using testing::ElementsAre;
using testing::IsNan;
using Values = std::vector<double>;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

std::shared_ptr<const core::Problem> problem_of(std::string_view line) {
  return ops::make_request(ProblemLine::parse(line)).problem;
}

/// The last of the line's outputs.
Values results(std::string_view line, const std::vector<Values>& inputs) {
  const auto problem = problem_of(line);
  const std::vector<core::InputValues> values(inputs.begin(), inputs.end());
  const core::Operand& output = problem->operands().back();
  std::vector<int64_t> elements(output.elements());
  std::iota(elements.begin(), elements.end(), 0);
  Values exact(elements.size());
  problem->reference(values, output, elements, exact);
  return exact;
}

Values counting(int count) {
  Values values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

TEST(PoolingReference, CeilModeCountsThePaddingButNotWhatLiesBeyondIt) {
  const std::string line =
      "avg_pool1d input=f32[1,4] kernel_size=3 stride=2 padding=1 ceil_mode=true";
  EXPECT_THAT(results(line, {{3, 6, 9, 12}}), ElementsAre(3, 9, 6));
  EXPECT_THAT(results(line + " count_include_pad=false", {{3, 6, 9, 12}}), ElementsAre(4.5, 9, 12));
}

TEST(PoolingReference, DivisorOverrideHoldsForEveryWindow) {
  EXPECT_THAT(
      results("avg_pool2d input=f32[1,2,3] kernel_size=2 ceil_mode=true divisor_override=-2",
              {{1, 2, 3, 4, 5, 6}}),
      ElementsAre(-6, -4.5));
}

TEST(PoolingReference, IndicesNameTheFirstOfEqualsAndTheLastNan) {
  const Values input = {1, 5, 5, kNan, 9, kNan, -0.0, 0.0, -1, -kInf, -kInf, -kInf};
  EXPECT_THAT(results("max_pool1d_with_indices input=f32[1,12] kernel_size=3", {input}),
              ElementsAre(1, 5, 6, 9));
  EXPECT_THAT(results("max_pool1d input=f32[1,12] kernel_size=3", {input}),
              ElementsAre(5, IsNan(), 0, -kInf));
}

TEST(PoolingReference, IndicesSkipThePaddingAndIgnoreTheLayout) {
  EXPECT_THAT(results("max_pool1d_with_indices input=f32[1,3] kernel_size=3 stride=1 padding=1 "
                      "dilation=2",
                      {{-kInf, -kInf, -kInf}}),
              ElementsAre(1));
  EXPECT_THAT(results("max_pool2d_with_indices input=f32[1,2,2,2]:channels_last kernel_size=2",
                      {{0, 0, 0, 7, 7, 0, 0, 0}}),
              ElementsAre(2, 1));
}

TEST(PoolingReference, AdaptiveWindowsOverlapAndUpsample) {
  EXPECT_THAT(results("adaptive_avg_pool2d input=f32[1,1,5] output_size=1,3", {counting(5)}),
              ElementsAre(0.5, 2, 3.5));
  EXPECT_THAT(results("adaptive_avg_pool2d input=f32[1,2,1] output_size=5,1", {{2, 4}}),
              ElementsAre(2, 2, 3, 4, 4));
}

TEST(PoolingReference, AShortChunkIsDividedByWhatItHolds) {
  EXPECT_THAT(results("mean_pooling input=f32[1,35,1,1] chunk_size=32", {counting(35)}),
              ElementsAre(DoubleEq(15.5), DoubleEq(33)));
}

TEST(PoolingReference, RaggedChunksFollowTheirSequences) {
  EXPECT_THAT(results("mean_pooling input=f32[1,40,1,1] offsets=i32[3] indices=i32[3,2] "
                      "chunk_size=32",
                      {counting(40), {0, 3, 40}, {0, 0, 1, 0, 1, 1}}),
              ElementsAre(DoubleEq(1), DoubleEq(18.5), DoubleEq(37)));
}

TEST(PoolingReference, DrawnChunkMapsCoverTheAxisOnce) {
  const auto problem =
      problem_of("mean_pooling input=f32[1,150,1,1] offsets=i32[4] indices=i32[6,2] chunk_size=32");
  Values offsets(4);
  Values indices(12);
  problem->draw_input(problem->operands()[1], core::InputStyle::plain, 1, offsets);
  problem->draw_input(problem->operands()[2], core::InputStyle::plain, 2, indices);
  Values expected;
  for (int sequence = 0; sequence < 3; ++sequence) {
    for (int chunk = 0; 32 * chunk < offsets[sequence + 1] - offsets[sequence]; ++chunk) {
      expected.insert(expected.end(), {1.0 * sequence, 1.0 * chunk});
    }
  }
  EXPECT_EQ(offsets.front(), 0);
  EXPECT_EQ(offsets.back(), 150);
  EXPECT_EQ(indices, expected);
}

}  // namespace
}  // namespace tilewright
