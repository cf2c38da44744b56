// A sliding window's generic form is one binary, and right, at sizes far from where it was chosen.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

#include "core/device/registry.hpp"
#include "core/dispatch/jit.hpp"
#include "core/plan/candidates.hpp"
#include "ops/call/request.hpp"
#include "tests/support/devices.hpp"
#include "tuner/check/checker.hpp"

namespace tilewright {
namespace {

/// The line has the batch as {0}, the height as {1} and the width as {2}.
struct Layer {
  std::string_view variant;
  const char* line;
};

constexpr Layer kLayers[] = {
    {"register_tiled_1d", "conv1d input=f16[{0},1,{2}] weight=f16[4,1,10] bias=f16[4] stride=5"},
    {"register_tiled_1d", "conv1d input=bf16[{0},4,{2}] weight=bf16[4,1,4] padding=3 groups=4"},
    {"row_window",
     "conv2d input=f16[{0},2,{1},{2}] weight=f16[2,1,3,3] residual=f16[{0},2,{1},{2}] padding=1 "
     "groups=2"},
    {"channel_reduction", "conv2d input=f32[{0},5,{1},{2}] weight=f32[2,5,1,1]"},
    {"channels_last_window",
     "conv2d input=f16[{0},8,{1},{2}]:channels_last weight=f16[8,1,3,3] stride=2 padding=1 "
     "groups=8"},
    {"channels_last_window",
     "conv1d input=f16[{0},8,{2}]:channels_last weight=f16[1,8,7] padding=3 activation=tanh"},
    {"repacked_banded_depthwise",
     "conv2d input=f16[{0},2,{1},{2}]:channels_last weight=f16[2,1,9,9] padding=4 groups=2"},
    {"few_channels_mma", "conv2d input=f16[{0},3,{1},{2}] weight=f16[8,3,3,3] stride=2 padding=1"},
    {"thin_layer_mma",
     "conv2d input=f16[{0},3,{1},{2}]:channels_last weight=f16[8,3,3,3] stride=2 padding=1"},
    {"channels_last_mma",
     "conv2d input=bf16[{0},8,{1},{2}]:channels_last weight=bf16[8,1,5,5] padding=2 groups=8"},
};

core::Request request_at(const Layer& layer, int batch, int height, int width) {
  return ops::make_request(
      ProblemLine::parse(fmt::format(fmt::runtime(layer.line), batch, height, width)));
}

std::string definitions_of(const core::Plan& plan, const core::Target& target) {
  std::string text;
  for (const core::Launch& launch : plan.packing) text += launch.definitions(target);
  for (const core::Launch& launch : plan.launches) text += launch.definitions(target);
  return text;
}

/// Calls `use` with the plans of each layer's best guess at other sizes. Returns how many layers
/// the target serves.
template <class Use>
int for_other_sizes(const core::Target& target, Use use) {
  std::mt19937 random(1);
  const auto draw = [&](int low, int high) { return low + int(random() % (high - low + 1)); };
  int served = 0;
  for (const Layer& layer : kLayers) {
    const core::Request tuned = request_at(layer, 2, 16, 32);
    for (const core::Offer& offer : core::offers(tuned, target)) {
      if (offer.variant->name() != layer.variant || offer.configs.empty()) continue;
      ++served;
      const core::Candidate candidate{offer.variant, offer.configs.front(), core::Binding::generic};
      const std::string binary = definitions_of(candidate.plan(*tuned.problem, target), target);
      for (const int width : {21, 8 * draw(5, 20), 2 * draw(20, 70), 2 * draw(20, 70) + 1}) {
        const int batch = draw(1, 5);
        const core::Request other = request_at(layer, batch, draw(4, 40), width);
        SCOPED_TRACE(other.line);
        EXPECT_TRUE(offer.variant->can_reuse(*other.problem, target, candidate.config));
        const core::Plan plan = candidate.plan(*other.problem, target);
        EXPECT_EQ(definitions_of(plan, target), binary);
        use(other, plan);
      }
    }
  }
  return served;
}

TEST(GenericSlidingConvolutionOnHopper, IsOneBinary) {
  const core::Plugin* plugin = core::find_plugin("cuda");
  if (plugin == nullptr) GTEST_SKIP() << "it needs the CUDA plugin";
  EXPECT_EQ(for_other_sizes(plugin->find_target("sm_90a").value(), [](const auto&...) {}),
            std::ssize(kLayers));
}

using GenericSlidingConvolution = test::DeviceTest;

TEST_P(GenericSlidingConvolution, IsRightAtOtherSizes) {
  constexpr int64_t kReferenceEffort = 1 << 24;
  core::Jit jit(nullptr);
  const auto stream = core_device().create_stream();
  const auto expect_right = [&](const core::Request& request, const core::Plan& plan) {
    tuner::GuardedBuffers buffers(core_device(), stream.get(), *request.problem, 1);
    const auto expectation = std::make_shared<const tuner::Expectation>(
        request.problem, core::InputStyle::plain, 0, kReferenceEffort);
    const auto executable = core::Executable::build(jit, core_device(), plan);
    EXPECT_EQ(tuner::Checker(buffers).check(*executable, expectation).failure, "");
  };
  EXPECT_GE(for_other_sizes(core_device().target(), expect_right), 6);
}

TILEWRIGHT_ON_EACH_BACKEND(GenericSlidingConvolution);

}  // namespace
}  // namespace tilewright
