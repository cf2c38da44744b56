// The bound on a sum whose terms cancel.
#include "tuner/check/expectation.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "ops/call/request.hpp"

namespace tilewright::tuner {
namespace {

// The 2-norm of the terms of the one output, which is a dot product or a mean.
double norm_of_terms(const Inputs& inputs) {
  const std::span<const double> first = inputs.values[0].period();
  const std::span<const double> second = inputs.values[1].period();
  double squares = 0;
  for (size_t i = 0; i < first.size(); ++i) {
    squares += std::pow(first[i] * (second.empty() ? 1.0 / first.size() : second[i]), 2);
  }
  return std::sqrt(squares);
}

TEST(Expectation, ALoneSumIsHeldToTheSizeOfItsTerms) {
  for (const char* line : {"conv1d input=f32[1,1,2395] weight=f32[1,1,2395] allow_tf32=false",
                           "conv1d input=f32[1,7,100] weight=f32[1,7,100]",
                           "adaptive_avg_pool2d input=f32[1,1,52,54] output_size=1"}) {
    const auto problem = ops::make_request(ProblemLine::parse(line)).problem;
    const core::Operand& output = problem->operands().back();
    int cancelling = 0;
    for (uint64_t seed = 0; seed < 100; ++seed) {
      const Expectation expectation(problem, core::InputStyle::plain, seed, 1 << 20);
      const Sample& sample = expectation.sample(output);
      const double exact = sample.exact.at(0);
      const double terms = norm_of_terms(expectation.inputs());
      const auto passes_with_error = [&](double error) {
        const double result = exact + problem->tolerance(output) * error;
        return !expectation.mismatch(output, sample, {&result, 1});
      };
      cancelling += 2 * std::abs(exact) < terms / 4 ? 1 : 0;
      EXPECT_TRUE(passes_with_error(terms / 4)) << line << ", seed " << seed;
      EXPECT_FALSE(passes_with_error(2 * std::abs(exact) + 3 * terms)) << line << ", seed " << seed;
      EXPECT_FALSE(passes_with_error(std::nan("")));
    }
    EXPECT_GT(cancelling, 0) << line;
  }
}

}  // namespace
}  // namespace tilewright::tuner
