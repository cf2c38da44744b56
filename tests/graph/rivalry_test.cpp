// Which of a network's two forms runs.
#include "ops/call/request.hpp"
#include "ops/runtime/runtime_state.hpp"
#include "tests/graph/support.hpp"
#include "tuner/tuner.hpp"

namespace tilewright::test {
namespace {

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

TEST_P(Rivalries, ASmallSavingIsNotWorthTuning) {
  EXPECT_THAT(block(1, runtime()).plan().rivals, IsEmpty());
}

TILEWRIGHT_ON_EACH_BACKEND(Rivalries);

}  // namespace
}  // namespace tilewright::test
