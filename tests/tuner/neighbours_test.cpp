// Sizes that run on what was tuned at another.
#include <fmt/format.h>
#include <tilewright/own_kernel.hpp>
#include <tilewright/tuning.hpp>

#include <cstdlib>
#include <random>

#include "ops/call/request.hpp"
#include "ops/syntax/sized_line.hpp"
#include "tests/tuner/fixture.hpp"
#include "tests/tuner/softmax_calls.hpp"
#include "tuner/search/recheck.hpp"
#include "tuner/tuner.hpp"

namespace tilewright::tuner {
namespace {

using test::softmax_is_right;
using test::softmax_line;

core::Request request_of(const std::string& line) {
  return ops::make_request(ProblemLine::parse(line));
}

TEST(SizedLines, ALayerKeepsItsChannelsFiltersAndLayout) {
  const auto layer_of = [](const std::string& rest) {
    return ops::split_sizes(request_of("conv1d " + rest).line).layer;
  };
  const std::string layer = layer_of("input=f16[1,8,100] weight=f16[4,8,3]");
  EXPECT_EQ(layer, layer_of("input=f16[3,8,57] weight=f16[4,8,3]"));
  EXPECT_NE(layer, layer_of("input=f16[1,8,100] weight=f16[6,8,3]"));
  EXPECT_NE(layer, layer_of("input=f16[1,8,100] weight=f16[4,8,3] stride=2"));
  EXPECT_NE(layer, layer_of("input=f16[1,8,100]:channels_last weight=f16[4,8,3]"));
}

TEST(SizedLines, AResizedLayersOperandsFollowItsOutput) {
  const auto line = [](int length, int output_length) {
    return request_of(
        fmt::format("conv1d input=f16[1,8,{}] weight=f16[4,8,3] residual=f16[1,4,{}] stride=2",
                    length, output_length));
  };
  const core::Request tuned = line(100, 49);
  const std::vector<core::Request> resized = tuned.resized(tuned);
  for (const core::Request& wanted : {line(101, 50), line(50, 24), line(200, 99)}) {
    EXPECT_EQ(std::ranges::count(resized, wanted.line, &core::Request::line), 1) << wanted.line;
  }
}

class NeighboursTest : public test::TuningFixture {};

TEST_P(NeighboursTest, HalfToTwiceRunsAtOnceInAnyProcessAndTuneStillSpecializes) {
  {
    const Runtime first(settings());
    EXPECT_TRUE(softmax_is_right(first, device(), 100));
  }
  const Runtime runtime(settings());
  for (const int length : {50, 101, 102, 200})
    EXPECT_TRUE(softmax_is_right(runtime, device(), length));
  EXPECT_EQ(runtime.statistics().compiles, 0);
  EXPECT_EQ(runtime.statistics().timings, 0);

  const ProblemLine line = softmax_line(101);
  EXPECT_TRUE(explain(runtime, device(), line).choice.generic);
  EXPECT_EQ(tune(runtime, device(), {&line, 1}).at(0).origin, Origin::tuned);
  for (const int length : {1000, 1999}) EXPECT_TRUE(softmax_is_right(runtime, device(), length));
  EXPECT_EQ(runtime.statistics().problems_tuned, 2);
}

TEST_P(NeighboursTest, WithARatioOfOneEverySizeIsTuned) {
  Settings exact = settings();
  exact.neighbour_ratio = 1;
  const Runtime runtime(exact);
  for (const int length : {100, 101}) EXPECT_TRUE(softmax_is_right(runtime, device(), length));
  EXPECT_EQ(runtime.statistics().problems_tuned, 2);
}

TEST_P(NeighboursTest, AGenericFormThatIsWrongNeverServes) {
  // It is right for up to ten elements.
  const KernelDefinition definition{
      .name = "copying",
      .source = R"(KERNEL {
        idx i = global_thread_id();
        if (i < Y_SHAPE(0)) store_element(Y_DTYPE, Y, i, load_element(X_DTYPE, X, i % 10));
      })",
      .inputs = {"x"},
      .outputs = {{"y",
                   [](const ReferenceTensors& all, const Dims& at) { return all.at("x", at); }}},
      .grid = [](const KernelCase&) { return KernelDefinition::Grid{1, 64}; },
      .shape_generic = true};
  const OwnKernel kernel(definition, Runtime(settings()));
  const auto run = [&](int64_t count) {
    const Tensor x = Tensor::from_values(std::vector(count, 1.0F), DType::f32, {count}, device());
    kernel.run(x, Tensor::empty(x.spec(), device()));
  };
  run(10);
  if (device().description().is_gpu) GTEST_SKIP() << "there it is checked ahead, at the tuned size";
  EXPECT_THAT([&] { run(16); }, testing::ThrowsMessage<Error>(testing::HasSubstr("wrong")));
}

// TILEWRIGHT_TEST_SEEDS asks for more rounds.
TEST_P(NeighboursTest, GenericFormsAreRightFarFromTheLengthThatTheyWereCheckedOn) {
  using Line = std::string (*)(int batch, int length);
  static constexpr Line kLayers[] = {
      [](int n, int l) {
        return fmt::format("conv1d input=f16[{},16,{}] weight=f16[16,16,3] bias=f16[16] stride=2",
                           n, l);
      },
      [](int n, int l) {
        return fmt::format(
            "conv1d input=f32[{},8,{}]:channels_last weight=f32[8,1,5] groups=8 padding=2", n, l);
      },
      [](int n, int l) {
        return fmt::format(
            "conv1d_backward_input grad_output=f16[{0},16,{1}] weight=f16[16,8,4] "
            "input_size={0},8,{2} stride=2 padding=1",
            n, l, 2 * l);
      },
      [](int n, int l) {
        return fmt::format("linear input=f16[{},{},32] weight=f16[16,32]", n, l);
      },
      [](int n, int l) { return fmt::format("group_norm input=f32[{},4,{}] num_groups=2", n, l); },
      [](int n, int l) { return fmt::format("max_pool1d input=f32[{},3,{}] kernel_size=3", n, l); },
      [](int n, int l) { return fmt::format("softmax input=f32[{},{}] dim=-1", n, l); },
  };
  constexpr int kTunedLength = 64;
  const char* seeds = std::getenv("TILEWRIGHT_TEST_SEEDS");
  std::mt19937 random(17);
  Settings far_reaching = settings();
  far_reaching.neighbour_ratio = 64;
  Tuner tuner(far_reaching);
  core::Device& device = core_device();

  for (const Line layer : kLayers) {
    ASSERT_EQ(tuner.choose({request_of(layer(1, kTunedLength)), device}, device, true).origin,
              Origin::tuned);
    tuner.choose({request_of(layer(1, kTunedLength + 1)), device}, device, true);
    for (int round = 0; round < (seeds != nullptr ? std::stoi(seeds) : 3); ++round) {
      const int length =
          static_cast<int>(round % 3 == 0 ? 5 + random() % 12 : 300 + random() % 1200);
      const Job job(request_of(layer(static_cast<int>(1 + random() % 3), length)), device);
      const Tuner::Choice choice = tuner.choose(job, device, true);
      ASSERT_EQ(choice.candidate.binding, core::Binding::generic) << job.request.line;
      Recheck recheck(tuner.context(), device, job, {});
      EXPECT_NE(recheck.checked(choice.candidate), nullptr)
          << job.request.line << ": " << recheck.failure(choice.candidate);
    }
  }
  EXPECT_EQ(tuner.statistics().problems_tuned, std::ssize(kLayers));
}

TILEWRIGHT_ON_EACH_BACKEND(NeighboursTest);

}  // namespace
}  // namespace tilewright::tuner
