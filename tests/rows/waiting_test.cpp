// Variants whose workgroups wait for earlier ones. Lavapipe promises no forward progress, but on
// one thread it runs workgroups in order, so these kernels can be tested without a GPU.
#include <cstdlib>
#include <random>

#include "tests/rows/lines.hpp"
#include "tests/support/devices.hpp"

namespace tilewright::test {
namespace {

class Waiting : public DeviceTest {
 protected:
  /// The input is small integers, so the results are exact.
  void expect_exact(std::string_view line, std::string_view variant, const core::Config& config) {
    const char* threads = std::getenv("LP_NUM_THREADS");
    const bool is_in_order =
        !device().description().is_gpu && threads != nullptr && threads == std::string("1");
    if (!is_in_order && !core_device().target().has(TW_FEATURE_FORWARD_PROGRESS)) {
      GTEST_SKIP() << "workgroups may not wait here; on lavapipe, set LP_NUM_THREADS=1";
    }
    const auto problem = request_of(line).problem;
    std::mt19937 random(1);
    std::vector<double> memory(problem->operands()[0].span());
    for (double& value : memory) value = static_cast<int>(random() % 2001) - 1000;
    const auto& variants = problem->kind().variants;
    const core::Candidate candidate{*std::ranges::find(variants, variant, &core::Variant::name),
                                    config};
    core::Target target = core_device().target();
    target.features |= TW_FEATURE_FORWARD_PROGRESS;
    const core::Plan plan = candidate.plan(*problem, target);
    EXPECT_TRUE(device_results(*problem, memory, plan, core_device()) ==
                reference_results(*problem, memory));
  }
};

TEST_P(Waiting, AChainedScanClimbsSeveralLevels) {
  expect_exact("cumsum input=f32[2,300001]", "row_chained",
               {{"pack", 4}, {"team", 64}, {"packs", 1}, {"ahead_kib", 64}});
}

TEST_P(Waiting, TheLastSplitCollectsTheOthersStates) {
  expect_exact("argmax input=f32[2,30001] dim=1", "row_across_workgroups",
               {{"pack", 4}, {"team", 256}, {"packs", 1}, {"per_unit", 32}});
}

TILEWRIGHT_ON_EACH_BACKEND(Waiting);

}  // namespace
}  // namespace tilewright::test
