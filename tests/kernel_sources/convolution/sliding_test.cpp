// The sliding-window variants against the reference.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>
#include <random>

#include "core/device/registry.hpp"
#include "core/dispatch/jit.hpp"
#include "core/plan/candidates.hpp"
#include "core/plan/unspecified.hpp"
#include "ops/call/request.hpp"
#include "tests/support/check.hpp"
#include "tests/support/devices.hpp"
#include "tuner/check/checker.hpp"

namespace tilewright {
namespace {

using testing::AllOf;
using testing::Gt;
using testing::Le;
using Lines = std::initializer_list<const char*>;

core::Request request_of(std::string_view line) {
  return ops::make_request(ProblemLine::parse(line));
}

class SlidingConvolution : public test::DeviceTest {
 protected:
  void expect_right(const std::string& variant, Lines lines) {
    for (const char* line : lines) {
      SCOPED_TRACE(line);
      test::expect_candidates_right(*request_of(line).problem, device(), {.variant = variant});
    }
  }
};

TEST_P(SlidingConvolution, RowWindow) {
  expect_right(
      "row_window",
      {
          "conv2d input=f16[2,6,9,16] weight=f16[6,1,3,3] bias=f16[6] residual=f16[2,6,9,16] "
          "padding=1 groups=6 activation=relu",
          "conv2d input=bf16[1,3,13,15]:align[2] weight=bf16[7,3,3,2]:align[2] stride=2,3 "
          "padding=1",
          "conv3d input=f32[1,4,4,5,8] weight=f32[6,2,2,3,3] padding=1 dilation=1,2,1 groups=2",
          "conv2d_backward_input grad_output=f16[1,6,7,11] weight=f16[6,2,3,3] input_size=1,4,7,12 "
          "pads=2,1,0,0 groups=2",
      });
}

TEST_P(SlidingConvolution, AnySubgroupStoresOddRows) {
  expect_right("register_tiled_1d",
               {
                   "conv1d input=bf16[3,4,512] weight=bf16[4,1,4] bias=bf16[4] padding=3 groups=4",
                   "conv1d input=f32[1,2,200] weight=f32[5,2,3] stride=2 dilation=7",
               });
}

TEST_P(SlidingConvolution, ChannelReduction) {
  expect_right("channel_reduction",
               {
                   "conv2d input=f16[2,40,6,12] weight=f16[3,40,1,1] bias=f16[3] activation=silu",
                   "conv2d input=f32[1,7,5,5]:strides[0,40,8,1] weight=f32[2,7,1,1]",
               });
}

TEST_P(SlidingConvolution, ChannelsLastWindow) {
  expect_right(
      "channels_last_window",
      {
          "conv2d input=f16[2,24,9,10]:channels_last weight=f16[24,1,3,3] bias=f16[24] "
          "residual=f16[2,24,9,10]:channels_last padding=1 groups=24 activation=gelu",
          "conv2d input=bf16[1,7,9,8]:channels_last weight=bf16[7,1,5,3] stride=2 padding=2 "
          "groups=7",
          "conv3d input=f32[1,8,3,4,5]:channels_last weight=f32[12,4,2,3,2] padding=1 groups=2",
          "conv2d input=f16[1,32,5,7]:channels_last weight=f16[3,32,1,1]",
          "conv2d_backward_input grad_output=f16[1,8,6,6]:channels_last weight=f16[8,1,3,2] "
          "input_size=1,8,8,7 groups=8",
      });
}

const Lines kBandedLines = {
    "conv2d input=f16[3,2,40,72] weight=f16[2,1,13,13] bias=f16[2] padding=6 groups=2",
    "conv2d input=bf16[5,3,14,13] weight=bf16[6,1,7,5] residual=bf16[5,6,14,11] padding=3,1 "
    "groups=3 activation=relu",
    "conv2d_backward_input grad_output=f16[2,2,70,20] weight=f16[2,1,5,9] input_size=2,2,70,28 "
    "padding=2,0 groups=2",
};

const Lines kRepackedLines = {
    "conv2d input=f16[2,16,20,19]:channels_last weight=f16[16,1,9,9] bias=f16[16] padding=4 "
    "groups=16 activation=relu",
    "conv2d_backward_input grad_output=f16[2,6,9,13] weight=f16[6,1,7,11] residual=f16[2,6,9,21] "
    "input_size=2,6,9,21 padding=3,1 groups=6",
};

TEST_P(SlidingConvolution, BandsOnTheMatrixTile) {
  const core::Target& target = core_device().target();
  if (!target.matrix_shape(DType::f16)) GTEST_SKIP() << "it needs matrix units";
  expect_right("repacked_banded_depthwise", kRepackedLines);
  if (target.cuda_architecture() >= 80) return;
  expect_right("banded_depthwise_matrix",
               {
                   "conv2d input=f16[2,2,40,72] weight=f16[2,1,13,13] padding=6 groups=2",
                   "conv2d input=f16[2,3,14,13] weight=f16[6,1,7,5] residual=f16[2,6,14,11] "
                   "bias=f16[6] padding=3,1 groups=3 activation=relu",
               });
}

const Lines kFewChannelLines = {
    "conv2d input=f16[2,3,30,44] weight=f16[64,3,7,7] bias=f16[64] stride=2 padding=3",
    "conv2d input=bf16[2,16,14,14] weight=bf16[10,8,3,3] residual=bf16[2,10,14,14] padding=1 "
    "groups=2 activation=silu",
    "conv3d input=f16[1,8,4,5,140]:channels_last weight=f16[48,4,3,3,3] padding=1 groups=2",
};

const Lines kToeplitzLines = {
    "conv2d input=f16[3,40,23,35]:channels_last weight=f16[40,1,7,7] bias=f16[40] padding=3 "
    "groups=40",
    "conv2d_backward_input grad_output=bf16[2,16,7,9]:channels_last weight=bf16[16,4,3,3] "
    "residual=bf16[2,16,14,17] input_size=2,16,14,17 stride=2 padding=1 groups=4",
};

const Lines kThinLines = {
    "conv3d input=f16[1,3,4,18,24]:channels_last weight=f16[40,3,2,7,7] bias=f16[40] stride=1,2,2 "
    "padding=1,3,3 activation=relu",
    "conv2d input=bf16[2,16,9,11]:channels_last weight=bf16[3,16,3,3] residual=bf16[2,3,9,11] "
    "padding=2 dilation=2",
};

TEST_P(SlidingConvolution, OnWarpProducts) {
  if (core_device().target().cuda_architecture() < 80) GTEST_SKIP() << "it needs CUDA";
  expect_right("banded_depthwise", kBandedLines);
  expect_right("few_channels_mma", kFewChannelLines);
  expect_right("channels_last_mma", kToeplitzLines);
  expect_right("thin_layer_mma", kThinLines);
}

/// A channels-last depthwise problem with infinities in its first channel, whose outputs are left
/// unchecked.
class InfiniteChannel final : public core::Problem {
 public:
  explicit InfiniteChannel(const core::Problem& problem) : problem_(problem) {
    for (const core::Operand& operand : problem.operands()) {
      operand.is_output ? add_output(operand.name, operand) : add_input(operand.name, operand);
    }
  }

  const core::Kind& kind() const override { return problem_.kind(); }
  int64_t reference_cost() const override { return problem_.reference_cost(); }
  bool terms_may_cancel() const override { return true; }

  void draw_input(const core::Operand& input, core::InputStyle style, uint64_t seed,
                  std::span<double> values) const override {
    problem_.draw_input(input, style, seed, values);
    if (input.slot != 0) return;
    for (size_t i = 0; i < values.size(); i += 23 * input.shape[1]) values[i] = INFINITY;
  }

  void reference(std::span<const core::InputValues> inputs, const core::Operand& output,
                 std::span<const int64_t> elements, std::span<double> results) const override {
    problem_.reference(inputs, output, elements, results);
    const int64_t pixels = output.shape[2] * output.shape[3];
    for (size_t i = 0; i < elements.size(); ++i) {
      if (elements[i] / pixels % output.shape[1] == 0) results[i] = core::unspecified();
    }
  }

 private:
  const core::Problem& problem_;
};

TEST_P(SlidingConvolution, AnInfinityStaysInItsGroup) {
  const core::Target& target = core_device().target();
  const core::Request request = request_of(
      "conv2d input=f16[2,8,11,13]:channels_last weight=f16[8,1,5,3] bias=f16[8] stride=2,1 "
      "padding=1 groups=8");
  const auto spoiled = std::make_shared<const InfiniteChannel>(*request.problem);
  const auto expectation =
      std::make_shared<const tuner::Expectation>(spoiled, core::InputStyle::plain, 0, 1 << 24);
  const auto stream = core_device().create_stream();
  tuner::GuardedBuffers buffers(core_device(), stream.get(), *spoiled, 1);
  core::Jit jit(nullptr);
  int variants = 0;
  for (const core::Offer& offer : core::offers(request, target)) {
    if (offer.configs.empty() || !offer.variant->name().starts_with("channels_last")) continue;
    const core::Candidate candidate{offer.variant, offer.configs.front()};
    const auto executable =
        core::Executable::build(jit, core_device(), candidate.plan(*request.problem, target));
    EXPECT_EQ(tuner::Checker(buffers).check(*executable, expectation).failure, "")
        << candidate.text();
    ++variants;
  }
  EXPECT_EQ(variants, target.cuda_architecture() >= 80 ? 2 : 1);
}

std::string random_line(std::mt19937& random) {
  const auto draw = [&](int low, int high) { return low + int(random() % (high - low + 1)); };
  const int rank = draw(1, 3);
  const bool is_backward = draw(0, 3) == 0;
  const int groups = draw(1, 8);
  const int inputs = draw(0, 1) == 0 ? 1 : draw(1, 8);
  const int outputs = inputs == 1 && draw(0, 2) > 0 ? 1 : draw(1, 9);
  std::vector<int> input = {draw(1, 3), groups * inputs};
  std::vector<int> output = {input[0], groups * outputs};
  std::vector<int> weight = {groups * outputs, inputs};
  std::array<std::vector<int>, 3> parameters;
  for (int axis = 0; axis < rank; ++axis) {
    const int taps = draw(1, 8 - 2 * rank + 1);
    const int stride = is_backward ? 1 : draw(1, 2);
    const int padding = draw(0, taps - 1);
    const int dilation = draw(0, 3) == 0 ? 2 : 1;
    const int length = taps * dilation + draw(0, axis + 1 == rank ? 40 : 8);
    input.push_back(axis + 1 == rank && draw(0, 1) == 1 ? (length + 7) & ~7 : length);
    output.push_back((input.back() + 2 * padding - (taps - 1) * dilation - 1) / stride + 1);
    weight.push_back(taps);
    parameters[0].push_back(stride);
    parameters[1].push_back(padding);
    parameters[2].push_back(dilation);
  }
  const char* dtype = std::array{"f16", "bf16", "f32"}[draw(0, 2)];
  const char* layout = std::array{"", "", ":channels_last", ":align[4]"}[draw(0, 3)];
  const std::string tensors =
      is_backward ? fmt::format("_backward_input grad_output={}[{}]{} input_size={}", dtype,
                                fmt::join(output, ","), layout, fmt::join(input, ","))
                  : fmt::format(" input={}[{}]{}", dtype, fmt::join(input, ","), layout);
  return fmt::format("conv{}d{} weight={}[{}] stride={} padding={} dilation={} groups={}", rank,
                     tensors, dtype, fmt::join(weight, ","), fmt::join(parameters[0], ","),
                     fmt::join(parameters[1], ","), fmt::join(parameters[2], ","), groups);
}

TEST_P(SlidingConvolution, RandomGeometry) {
  constexpr std::string_view kVariants[] = {"row_window",
                                            "register_tiled_1d",
                                            "channel_reduction",
                                            "channels_last_window",
                                            "banded_depthwise",
                                            "few_channels_mma",
                                            "channels_last_mma",
                                            "thin_layer_mma",
                                            "banded_depthwise_matrix",
                                            "repacked_banded_depthwise"};
  const char* draws = std::getenv("TILEWRIGHT_TEST_DRAWS");
  std::mt19937 random(1);
  for (int i = 0; i < (draws != nullptr ? std::stoi(draws) : 5); ++i) {
    const std::string line = random_line(random);
    int variants = 0;
    for (const core::Offer& offer : core::offers(request_of(line), core_device().target())) {
      if (offer.configs.empty() || std::ranges::count(kVariants, offer.variant->name()) == 0)
        continue;
      expect_right(std::string(offer.variant->name()), {line.c_str()});
      ++variants;
    }
    EXPECT_GT(variants, 0) << line;
  }
}

TILEWRIGHT_ON_EACH_BACKEND(SlidingConvolution);

struct RowStep {
  int64_t weights = 0;
  int64_t products = 0;
};

/// The most of each in one unrolled step, over the configurations of `row_window` for a 3x3 filter.
RowStep longest_row_step(const char* line, const core::Target& target) {
  const core::Request request = request_of(line);
  RowStep longest;
  for (const core::Offer& offer : core::offers(request, target)) {
    if (offer.variant->name() != "row_window") continue;
    for (const core::Config& config : offer.configs) {
      const core::Plan plan = core::Candidate{offer.variant, config}.plan(*request.problem, target);
      const std::string text = plan.launches.front().definitions(target);
      const auto constant = [&](const std::string& name) {
        const std::string definition = "#define " + name + " ";
        return std::stoll(text.substr(text.find(definition) + definition.size()));
      };
      const int64_t weights =
          constant("STEP_CHANNELS") * constant("ROW_TAPS") * 3 * config["channels"];
      longest = {std::max(longest.weights, weights),
                 std::max(longest.products, weights * config["rows"] * config["columns"])};
    }
  }
  return longest;
}

TEST(SlidingConvolutionSteps, AreUnrolledAsFarAsTheTargetAllows) {
  const char* line = "conv2d input=f32[512,16,64,64] weight=f32[4,16,3,3]";
  core::Target target = *core::find_plugin("vulkan")->find_target("spirv");
  EXPECT_THAT(longest_row_step(line, target).products, AllOf(Gt(200), Le(512)));
  target.max_unrolled_products = 200;
  EXPECT_THAT(longest_row_step(line, target).products, AllOf(Gt(0), Le(200)));
  target.max_unrolled_products = 0;
  EXPECT_GT(longest_row_step(line, target).products, 512);
}

TEST(SlidingConvolutionSteps, OfFewProductsHaveFewLoadsOnVulkan) {
  core::Target target = *core::find_plugin("vulkan")->find_target("spirv");
  for (const int compute_units : {1, 132}) {
    target.compute_units = compute_units;
    EXPECT_THAT(
        longest_row_step("conv2d input=f32[1,16,9,9] weight=f32[24,16,3,3]", target).weights,
        AllOf(Gt(0), Le(110)));
  }
}

TEST(SlidingConvolutionOnHopper, EveryVariantCompiles) {
  const auto expect_compiles = [](const std::string& variant, Lines lines) {
    for (const char* line : lines) {
      SCOPED_TRACE(line);
      test::expect_candidates_compile(*request_of(line).problem, "sm_90a",
                                      {.variant = variant, .configs_per_variant = 1});
    }
  };
  expect_compiles("banded_depthwise", kBandedLines);
  expect_compiles("few_channels_mma", kFewChannelLines);
  expect_compiles("channels_last_mma", kToeplitzLines);
  expect_compiles("thin_layer_mma", kThinLines);
  expect_compiles("repacked_banded_depthwise", kRepackedLines);
  expect_compiles("row_window", {"conv2d input=f16[2,8,28,28] weight=f16[8,2,3,3] groups=4"});
  expect_compiles("register_tiled_1d",
                  {"conv1d input=bf16[1,1,4000] weight=bf16[8,1,10] stride=5"});
  expect_compiles("channel_reduction", {"conv2d input=f32[1,64,32,32] weight=f32[3,64,1,1]"});
  expect_compiles("channels_last_window",
                  {"conv2d input=f16[2,32,28,28]:channels_last weight=f16[32,1,3,3] groups=32"});
}

}  // namespace
}  // namespace tilewright
