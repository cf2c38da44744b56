// The reference against sums worked out on paper, and the direct variant against the reference.
#include <gmock/gmock.h>

#include <numeric>

#include "kernel_sources/convolution/problem.hpp"
#include "ops/call/request.hpp"
#include "tests/support/check.hpp"
#include "tests/support/devices.hpp"

namespace tilewright::kernels {
namespace {

using testing::ElementsAre;

std::vector<double> reference_of(std::string_view line,
                                 const std::vector<std::vector<double>>& tensors) {
  const auto problem = ops::make_request(ProblemLine::parse(line)).problem;
  const std::vector<core::InputValues> inputs(tensors.begin(), tensors.end());
  std::vector<int64_t> elements(problem->operands().back().elements());
  std::iota(elements.begin(), elements.end(), 0);
  std::vector<double> results(elements.size());
  problem->reference(inputs, problem->operands().back(), elements, results);
  return results;
}

TEST(ConvolutionReference, GivesKnownSums) {
  EXPECT_THAT(
      reference_of("conv1d input=f32[1,1,5] weight=f32[1,1,2] bias=f32[1] stride=2 padding=1 "
                   "dilation=2 activation=relu",
                   {{1, 2, 3, 4, 5}, {10, -1}, {1}}),
      ElementsAre(0, 17, 41));
  EXPECT_THAT(reference_of("conv1d_backward_input grad_output=f32[1,1,2] weight=f32[1,1,2] "
                           "input_size=1,1,6 stride=3",
                           {{1, 2}, {10, 100}}),
              ElementsAre(10, 100, 0, 20, 200, 0));
}

TEST(ConvolutionPhases, ReachEachOutputThroughExactlyItsTaps) {
  for (int64_t draw = 0; draw < 4 * 4 * 5 * 3; ++draw) {
    const int64_t stride = 1 + draw % 4, dilation = 1 + draw / 4 % 4;
    const int64_t filter = 1 + draw / 16 % 5, pad = draw / 80, size = 23;
    const int64_t gradients = (size + 2 * pad - (filter - 1) * dilation - 1) / stride + 1;
    const auto tensor = [](int64_t length) {
      return TensorSpec::contiguous(DType::f32, {1, 1, length});
    };
    const Convolution conv({.input = tensor(gradients),
                            .weight = tensor(filter),
                            .output = tensor(size),
                            .stride = {stride},
                            .dilation = {dilation},
                            .pad_before = {pad},
                            .pad_after = {pad},
                            .backward = true});
    int64_t outputs = 0, taps = 0;
    for (const AxisPhase& phase : conv.phases(2)) {
      outputs += phase.outputs;
      taps += phase.taps;
      for (int64_t t = 0; t < phase.taps; ++t) {
        const int64_t tap = phase.first_tap + t * phase.tap_step;
        EXPECT_TRUE(tap >= 0 && tap < filter);
        EXPECT_EQ((phase.first_input + t * phase.dilation) * stride - pad + tap * dilation,
                  phase.first_output);
      }
    }
    EXPECT_EQ(outputs, size);
    EXPECT_EQ(taps, filter);
  }
}

class DirectConvolution : public test::DeviceTest {};

TEST_P(DirectConvolution, ServesAnyRankLayoutAndDirection) {
  for (const char* line : {
           "onnx_conv input=f32[2,4,3,4,3,5] weight=f32[6,2,2,1,2,3] bias=f32[6] group=2 "
           "auto_pad=SAME_LOWER",
           "conv2d input=bf16[2,5,6,7]:strides[0,1,70,5]:align[2] weight=bf16[7,5,3,2] "
           "residual=bf16[2,7,3,7] stride=2,1 padding=1 dilation=1,2 activation=gelu",
           "conv2d_backward_input grad_output=f16[1,4,3,3]:channels_last weight=f16[4,5,2,3] "
           "input_size=1,5,10,7 stride=3,2 activation=silu",
       }) {
    SCOPED_TRACE(line);
    test::expect_candidates_right(*ops::make_request(ProblemLine::parse(line)).problem, device(),
                                  {.variant = "direct"});
  }
}

TILEWRIGHT_ON_EACH_BACKEND(DirectConvolution);

}  // namespace
}  // namespace tilewright::kernels
