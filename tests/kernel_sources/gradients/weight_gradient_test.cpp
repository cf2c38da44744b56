// The weight gradient's rule and plans. cli/conformance/weight_gradient.txt checks its kernels.
#include <tilewright/error.hpp>

#include <gmock/gmock.h>

#include "ops/call/request.hpp"
#include "tests/support/check.hpp"
#include "tests/support/devices.hpp"

namespace tilewright::kernels {
namespace {

core::Request request_of(std::string_view line) {
  return ops::make_request(ProblemLine::parse(line));
}

TEST(WeightGradientRule, NamesWhatDoesNotFit) {
  for (const auto& refused : {
           std::pair{"grad_output=f16[2,4,7] input=f16[2,3,8] weight_size=4,3,3", "make [2,4,6]"},
           {"grad_output=f16[2,5,6] input=f16[2,3,8] weight_size=4,3,3", "make [2,4,6]"},
           {"grad_output=f16[1,4,6] input=f16[2,3,8] weight_size=4,3,3", "make [2,4,6]"},
           {"grad_output=f16[4,6] input=f16[2,3,8] weight_size=4,3,3", "make [2,4,6]"},
           {"grad_output=f16[2,4,6] input=f16[2,3,8] weight_size=4,2,3", "has 3 channels"},
           {"grad_output=f16[2,4,6] input=f32[2,3,8] weight_size=4,3,3", "input"},
           {"grad_output=f16[2,4,6] input=f16[2,3,8] weight_size=4,3", "whole shape"},
           {"grad_output=f16[2,4,6] input=f16[2,3,8] weight_size=4,1,3 groups=3", "multiple"},
       }) {
    EXPECT_THAT([&] { request_of(std::string("conv1d_backward_weight ") + refused.first); },
                testing::ThrowsMessage<InvalidArgument>(testing::HasSubstr(refused.second)));
  }
}

class WeightGradients : public test::DeviceTest {};

TEST_P(WeightGradients, SplitLongSumsOnlyWhereScratchIsAllowed) {
  core::Request request = request_of(
      "conv1d_backward_weight_with_bias grad_output=f16[6,2,700] input=f16[6,2,702] "
      "weight_size=2,2,3");
  const core::Target& target = core_device().target();
  const auto scratch_bytes = [&] {
    return core::best_guess(request, target).plan(*request.problem, target).workspace_bytes();
  };
  EXPECT_GT(scratch_bytes(), 0);
  request.scratch_limit = 0;
  EXPECT_EQ(scratch_bytes(), 0);
  test::expect_candidates_right(*request.problem, device(), {"direct", 0, false});
}

TILEWRIGHT_ON_EACH_BACKEND(WeightGradients);

}  // namespace
}  // namespace tilewright::kernels
