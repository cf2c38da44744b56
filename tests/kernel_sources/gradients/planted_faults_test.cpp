// The checker finds faults in long sums, however few of them the host can afford in float64.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "core/base/source_digest.hpp"
#include "core/tensor/coordinates.hpp"
#include "ops/call/request.hpp"
#include "tests/support/devices.hpp"
#include "tuner/check/checker.hpp"
#include "tuner/utility_kernels.hpp"

namespace tilewright::tuner {
namespace {

using testing::HasSubstr;

constexpr char kScaleText[] = R"(#define idx i32
KERNEL {
  u64 address = VALUES + u64(NUMBER * 4);
  if (thread_id() == 0) store_u32(address, f32_bits(bits_f32(load_u32(address)) * FACTOR));
})";
const core::KernelText kScale{"scale", kScaleText, core::source_digest(kScaleText)};

class PlantedFaults : public test::DeviceTest {
 protected:
  /// Multiplies the f32 of that number at `place`.
  static core::Launch scaling(const core::Place& place, int64_t number, double factor) {
    return core::Launch(kScale, core::Binding::generic, /*wide_indices=*/false)
        .grid(1, 64)
        .address("VALUES", place)
        .extent("NUMBER", number)
        .real("FACTOR", factor);
  }

  /// Main launch, join and bias. Its sums are split.
  core::Plan right_plan() const {
    const core::Target& target = core_device().target();
    core::Candidate candidate = core::best_guess(request_, target);
    candidate.config.set("splits", 5);
    return candidate.plan(*request_.problem, target);
  }

  std::string failure_of(const core::Plan& plan) const {
    const core::OwnedStream stream = core_device().create_stream();
    GuardedBuffers buffers(core_device(), stream.get(), *request_.problem, 1);
    return Checker(buffers).check(*build_utility(core_device(), plan), expectation_).failure;
  }

  const core::Request request_ = ops::make_request(ProblemLine::parse(
      "conv1d_backward_weight_with_bias grad_output=f32[4,8,2000] input=f32[4,8,2002] "
      "weight_size=8,1,3 groups=8 allow_tf32=false output=f32[8,1,3]:strides[1,0,9]"));
  const core::Operand& weight_ = request_.problem->operands()[2];
  const core::Operand& bias_ = request_.problem->operands()[3];
  /// So little effort that it buys only the first and the last element.
  const std::shared_ptr<const Expectation> expectation_ =
      std::make_shared<Expectation>(request_.problem, core::InputStyle::plain, 0, 1);
};

TEST_P(PlantedFaults, ARightPlanPasses) {
  EXPECT_THAT(expectation_->sample(weight_).elements, testing::ElementsAre(0, 23));
  EXPECT_EQ(failure_of(right_plan()), "");
}

TEST_P(PlantedFaults, AnyOneElementThatIsOffIsNamed) {
  for (const core::Operand* output : {&weight_, &bias_}) {
    for (int64_t element = 0; element < output->elements(); ++element) {
      core::Plan plan = right_plan();
      plan.launches.push_back(scaling(*output, output->offset_of(element), 1.02));
      const std::string place = core::coordinates_of(element, output->shape).text();
      EXPECT_THAT(failure_of(plan), HasSubstr(fmt::format("{}[{}]", output->name, place)));
    }
  }
}

TEST_P(PlantedFaults, OneSplitOfOneSumThatIsLostOrAddedTwiceIsFound) {
  for (const double factor : {0.0, 2.0}) {
    core::Plan plan = right_plan();
    ASSERT_GT(plan.scratch_bytes, 0);
    const core::Place partials(core::Place::Memory::scratch, 0, 0);
    plan.launches.insert(plan.launches.begin() + 1, scaling(partials, 10, factor));
    EXPECT_THAT(failure_of(plan), HasSubstr("output[3,0,0,0,1]"));
  }
}

TILEWRIGHT_ON_EACH_BACKEND(PlantedFaults);

}  // namespace
}  // namespace tilewright::tuner
