// The weight gradient's rule, plans and kernels. cli/conformance/weight_gradient.txt has more
// shapes.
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

TEST_P(WeightGradients, EveryVariantIsRightInBothLayouts) {
  for (const char* line : {
           "conv2d_backward_weight grad_output=f16[3,8,3,4]:channels_last "
           "input=f16[3,8,5,7]:channels_last weight_size=8,4,3,2 stride=2 padding=1 groups=2",
           "conv1d_backward_weight grad_output=f16[2,5,40] input=f16[2,4,42] weight_size=5,4,2 "
           "dilation=2",
       }) {
    test::expect_candidates_right(*request_of(line).problem, device(), {"", 1, false});
  }
}

TEST(WeightGradientsOnHopper, Compile) {
  for (const auto& [variant, line] : {
           std::pair{"hopper_boxes",
                     "grad_output=f32[2,8,5,7] input=f32[2,3,11,16] stride=2 "
                     "weight_size=8,3,3,4"},
           {"hopper_boxes", "grad_output=f16[2,8,4,32] input=f16[2,8,6,34] weight_size=8,8,3,3"},
           {"hopper_diagonals",
            "grad_output=f16[2,2,9,72] input=f16[2,2,9,72] weight_size=2,1,5,5 padding=2 groups=2"},
       }) {
    const core::Request request = request_of(std::string("conv2d_backward_weight ") + line);
    test::expect_candidates_compile(*request.problem, "sm_90a", {variant, 1});
  }
}

TILEWRIGHT_ON_EACH_BACKEND(WeightGradients);

}  // namespace
}  // namespace tilewright::kernels
