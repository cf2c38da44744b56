// Convolutions that yield their output's mean and variance, and the check of those.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <tilewright/operator.hpp>

#include "core/base/source_digest.hpp"
#include "core/tensor/coordinates.hpp"
#include "ops/call/request.hpp"
#include "tests/support/check.hpp"
#include "tests/support/devices.hpp"
#include "tuner/check/checker.hpp"
#include "tuner/utility_kernels.hpp"

namespace tilewright::test {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;
using testing::Pointwise;

core::Request request_of(std::string_view line) {
  return ops::make_request(ProblemLine::parse(line));
}

TEST(MomentsRule, RefusesWhatHasNoStatistics) {
  const std::string layer = "conv1d input=f16[2,4,9] weight=f16[6,4,3] ";
  for (const auto& [line, reason] : std::vector<std::pair<std::string, std::string>>{
           {layer + "statistics=group", "needs num_groups"},
           {layer + "num_groups=2", "goes with statistics=group"},
           {layer + "statistics=group num_groups=4", "does not divide"},
           {layer + "statistics=batch epilogue=acc,neg(acc)", "must have one result"},
           {layer + "statistics=batch moments=f32[2,2,6]", "moments"},
           {"conv1d input=f16[4,9] weight=f16[6,4,3] statistics=instance", "a batch axis"},
           {"conv1d input=f16[0,4,9] weight=f16[6,4,3] statistics=batch", "no elements"}}) {
    EXPECT_THAT([&] { ProblemLine::parse(line); },
                testing::ThrowsMessage<InvalidArgument>(HasSubstr(reason)));
  }
}

class Moments : public DeviceTest {
 protected:
  void check(std::string_view line, bool generic = false) {
    SCOPED_TRACE(line);
    expect_candidates_right(*request_of(line).problem, device(),
                            {.variant = "direct", .configs_per_variant = 1, .generic = generic});
  }
};

TEST_P(Moments, AreThoseOfTheOutputAsStored) {
  const auto tensor = [&](const std::vector<float>& values, const Dims& shape) {
    return Tensor::from_values(values, DType::f16, shape, device());
  };
  // Above 4096, f16 holds only multiples of 4, so the outputs lose what the halves add.
  const std::vector<Tensor> inputs = {tensor({0.5F, 8.5F, 0.5F, 16.5F}, {2, 1, 2}),
                                      tensor({1, 2}, {2, 1, 1}), tensor({4096, 4096}, {2})};
  const auto moments = [&](const std::string& scope) {
    const Runtime untuned({.tuning = TuningMode::off});
    return Operator("conv1d statistics=" + scope, untuned).call(inputs).at(1).values();
  };
  EXPECT_THAT(moments("instance"),
              Pointwise(DoubleNear(1e-3), {4100, 4104, 4104, 4112, 16, 64, 64, 256}));
  EXPECT_THAT(moments("batch"), Pointwise(DoubleNear(1e-3), {4102, 4108, 44, 176}));
  EXPECT_THAT(moments("group num_groups=1"),
              Pointwise(DoubleNear(1e-3), {4102, 4102, 4108, 4108, 44, 44, 176, 176}));
}

TEST_P(Moments, FollowAnyKernel) {
  check(
      "conv2d input=f16[2,3,40,50]:channels_last weight=f16[24,3,1,1] bias=f16[24] "
      "activation=relu statistics=group num_groups=2",
      /*generic=*/true);
  check(
      "conv1d_backward_input grad_output=bf16[3,2,20] weight=bf16[2,6,2] bias=bf16[6] stride=2 "
      "input_size=3,6,40 statistics=group num_groups=3 moments=f32[2,3,6]:strides[1,16,2]");
}

constexpr char kScaleText[] = R"(#define idx i32
KERNEL {
  u64 address = VALUES + u64(NUMBER * 4);
  if (thread_id() == 0) store_u32(address, f32_bits(bits_f32(load_u32(address)) * 1.02f));
})";
const core::KernelText kScale{"scale", kScaleText, core::source_digest(kScaleText)};

TEST_P(Moments, TheCheckerNamesAnyOneThatIsOffHoweverSmallItsEffort) {
  const core::Request request =
      request_of("conv1d input=f32[2,2,500] weight=f32[3,2,1] activation=relu statistics=instance");
  const core::Operand& moments = request.problem->operands().back();
  const auto expectation =
      std::make_shared<const tuner::Expectation>(request.problem, core::InputStyle::plain, 0, 1);
  const core::Target& target = core_device().target();
  const core::Plan right = core::best_guess(request, target).plan(*request.problem, target);
  const core::OwnedStream stream = core_device().create_stream();
  tuner::GuardedBuffers buffers(core_device(), stream.get(), *request.problem, 1);
  tuner::Checker checker(buffers);
  const auto failure_of = [&](const core::Plan& plan) {
    return checker.check(*tuner::build_utility(core_device(), plan), expectation).failure;
  };
  EXPECT_EQ(failure_of(right), "");
  for (int64_t element = 0; element < moments.elements(); ++element) {
    core::Plan plan = right;
    plan.launches.emplace_back(kScale, core::Binding::generic, /*wide_indices=*/false)
        .grid(1, 64)
        .address("VALUES", moments)
        .extent("NUMBER", element);
    const std::string place = core::coordinates_of(element, moments.shape).text();
    EXPECT_THAT(failure_of(plan), HasSubstr(fmt::format("moments[{}]", place)));
  }
}

TILEWRIGHT_ON_EACH_BACKEND(Moments);

}  // namespace
}  // namespace tilewright::test
