// Which of the rewrites whose gain is in doubt a network takes.
#include <fmt/format.h>

#include "ops/call/request.hpp"
#include "ops/runtime/runtime_state.hpp"
#include "tests/graph/support.hpp"
#include "tuner/tuner.hpp"

namespace tilewright::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Rivalries : public OperatorTest {
 protected:
  /// Two projections of 8 channels to 64, and their sum.
  Network block(int64_t batch, const Runtime& used) const {
    const std::string text = "input %x f16[" + std::to_string(batch) + ",8,64,64]:channels_last\n" +
                             "%skip = conv2d input=%x weight=%w bias=%b\n"
                             "%a = elementwise expression=mul(a,2) a=%x\n"
                             "%y = conv2d input=%a weight=%w bias=%b residual=%skip\n"
                             "output y %y";
    return Network(graph_of(text, {{"w", {64, 8, 1, 1}}, {"b", {64}}}), {device(), used});
  }

  void store_times(const Runtime& used, std::span<const NetworkPlan::Step> steps, double seconds) {
    for (const NetworkPlan::Step& step : steps) {
      const tuner::Job job(ops::make_request(*step.problem), core_device());
      cache::Winner winner = job.record_of(core::best_guess(job.request, core_device().target()));
      winner.device = job.model;
      winner.seconds = seconds;
      used.internal().tuner().context().store.cache().store({.winners = {winner}});
    }
  }

  static bool is_lean(const NetworkPlan& plan) {
    return plan.steps.back().nodes == std::vector<std::string>{"skip", "y"};
  }
};

TEST_P(Rivalries, TheFormWithTheSmallerTimesRuns) {
  for (const double lean_seconds : {1e-3, 1.0}) {
    const Runtime cached({.tuning = TuningMode::off});
    const Network network = block(20, cached);
    const NetworkPlan plain = network.plan();
    ASSERT_FALSE(is_lean(plain));
    store_times(cached, plain.steps, 0.1);
    EXPECT_FALSE(is_lean(network.plan()));
    store_times(cached, plain.rivals, lean_seconds);
    ASSERT_EQ(is_lean(network.plan()), lean_seconds < 0.1);
    if (lean_seconds > 0.1) continue;

    const TensorSpec spec = network.graph().inputs()[0].example;
    const Tensor ones =
        Tensor::from_values(std::vector(spec.elements(), 1.0F), spec.dtype, spec.shape, device());
    const std::vector<double> y = network(ones.as_strided(spec.shape, spec.strides)).values();
    EXPECT_EQ(std::ranges::count(y, 9 + 17), std::ssize(y));
  }
}

TEST_P(Rivalries, ARewriteThatNoOtherStepNoticesHasItsOwnVerdict) {
  std::string text = "input %x0 f16[40,64,64,64]:channels_last\noutput y %y\n";
  for (const int i : {0, 1}) {
    text += fmt::format(
        "%mean{0} = mean input=%x{0} dim=2,3 keepdim=true\n"
        "%hidden{0} = conv2d input=%mean{0} weight=%w activation=relu\n"
        "%gates{0} = conv2d input=%hidden{0} weight=%w activation=sigmoid\n"
        "%scaled{0} = elementwise expression=mul(a,b) a=%x{0} b=%gates{0}\n"
        "%x{1} = conv2d input=%scaled{0} weight=%w activation={2}\n",
        i, i + 1, i == 0 ? "relu" : "silu");
  }
  text += "%y = max_pool2d input=%x2 kernel_size=2";
  const Runtime cached({.tuning = TuningMode::off});
  const Network network(graph_of(text, {{"w", {64, 64, 1, 1}}}), {device(), cached});
  const NetworkPlan plain = network.plan();
  store_times(cached, plain.steps, 0.1);
  store_times(cached, plain.rivals, 0.09);
  store_times(cached, {&plain.rivals.back(), 1}, 0.12);

  std::vector<std::string> operators;
  for (const NetworkPlan::Step& step : network.plan().steps) {
    operators.emplace_back(step.problem->operator_name());
  }
  EXPECT_THAT(operators,
              ElementsAre("squeeze_excite", "matmul", "squeeze_excite", "conv2d", "max_pool2d"));
}

TEST_P(Rivalries, ASavedLaunchIsWorthTuningAtAnySize) {
  const std::string text = R"(input %x f16[1,8,6,6]:channels_last
%a = conv2d input=%x weight=%w
%b = conv2d input=%a weight=%depthwise groups=16 padding=1
%c = conv2d input=%x weight=%w activation=relu
%d = conv2d input=%c weight=%depthwise groups=16 stride=2
output b %b
output d %d)";
  const Runtime cached({.tuning = TuningMode::off});
  const Network network(graph_of(text, {{"w", {16, 8, 1, 1}}, {"depthwise", {16, 1, 3, 3}}}),
                        {device(), cached});
  const NetworkPlan plain = network.plan();
  ASSERT_EQ(plain.rivals.size(), 2);
  store_times(cached, plain.steps, 0.1);
  store_times(cached, {plain.rivals.data(), 1}, 0.21);
  store_times(cached, {&plain.rivals.back(), 1}, 0.19);

  std::vector<std::vector<std::string>> nodes;
  for (const NetworkPlan::Step& step : network.plan().steps) nodes.push_back(step.nodes);
  EXPECT_THAT(nodes, ElementsAre(ElementsAre("a"), ElementsAre("b"), ElementsAre("c", "d")));

  const TensorSpec spec = network.graph().inputs()[0].example;
  const Tensor ones =
      Tensor::from_values(std::vector(spec.elements(), 1.0F), spec.dtype, spec.shape, device())
          .as_strided(spec.shape, spec.strides);
  EXPECT_THAT(network.call({&ones, 1})[1].values(), testing::Each(8 * 9));
}

TEST_P(Rivalries, TheSecondReadOfALargeNormIsWorthTuning) {
  const auto rivals = [&](int side) {
    const std::string text = fmt::format(R"(input %x f16[1,8,{0},{0}]:channels_last
%a = conv2d input=%x weight=%w
%y = group_norm input=%a num_groups=4
output y %y)",
                                         side);
    std::vector<std::string> lines;
    const Network network(graph_of(text, {{"w", {64, 8, 1, 1}}}), {device(), runtime()});
    for (const NetworkPlan::Step& step : network.plan().rivals)
      lines.push_back(step.problem->text());
    return lines;
  };
  EXPECT_THAT(rivals(512), ElementsAre(testing::HasSubstr("statistics=group"),
                                       testing::StartsWith("elementwise")));
  EXPECT_THAT(rivals(64), IsEmpty());
}

TEST_P(Rivalries, ASmallSavingIsNotWorthTuning) {
  EXPECT_THAT(block(1, runtime()).plan().rivals, IsEmpty());
}

TILEWRIGHT_ON_EACH_BACKEND(Rivalries);

}  // namespace
}  // namespace tilewright::test
