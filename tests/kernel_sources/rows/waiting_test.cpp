// Variants whose workgroups wait for one another.
#include <fmt/format.h>

#include <numeric>
#include <random>

#include "core/base/hash.hpp"
#include "tests/kernel_sources/rows/lines.hpp"
#include "tests/support/devices.hpp"

namespace tilewright::test {
namespace {

core::Plan plan_of(const core::Problem& problem, std::string_view variant,
                   const core::Config& config, const core::Target& target) {
  const auto& variants = problem.kind().variants;
  const core::Candidate candidate{*std::ranges::find(variants, variant, &core::Variant::name),
                                  config};
  return candidate.plan(problem, target);
}

/// Integers from -1,000 to 1,000, times `unit`.
std::vector<double> random_input(const core::Problem& problem, double unit) {
  std::mt19937 random(1);
  std::vector<double> memory(problem.operands()[0].span());
  for (double& value : memory) value = (static_cast<int>(random() % 2001) - 1000) * unit;
  return memory;
}

/// The launch's kernel with its workgroups renumbered, so that neighbours start far apart.
core::KernelText scattered(const core::Launch& launch) {
  int64_t step = launch.workgroups() * 5 / 8;
  while (std::gcd(step, launch.workgroups()) != 1) ++step;
  core::KernelText text = launch.text();
  text.text.insert(0, fmt::format("FN i32 scattered_id() {{ return workgroup_id() * {} % {}; }}\n"
                                  "#define workgroup_id scattered_id\n",
                                  step, launch.workgroups()));
  text.digest = core::digest({text.text});
  return text;
}

/// The launch's kernel with a spin limit of 0.
core::KernelText impatient(const core::Launch& launch) {
  constexpr std::string_view kLimit = "SPIN_LIMIT = ";
  core::KernelText text = launch.text();
  text.text.insert(text.text.find(kLimit) + kLimit.size(), "0 * ");
  text.digest = core::digest({text.text});
  return text;
}

class Waiting : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (!IsSkipped()) target_ = core_device().target();
  }

  /// Sums of small integers are exact.
  void expect_exact(const core::Problem& problem, const core::Plan& plan) {
    const std::vector<double> memory = random_input(problem, 1);
    EXPECT_TRUE(device_results(problem, memory, plan, core_device()) ==
                reference_results(problem, memory));
  }

  /// With more workgroups than the device runs at once, some wait for one that cannot start.
  void expect_same_bits_when_scattered(std::string_view line, std::string_view variant,
                                       const core::Config& config) {
    SCOPED_TRACE(line);
    const auto problem = request_of(line).problem;
    const std::vector<double> memory = random_input(*problem, 0.0037);
    core::Plan plan = plan_of(*problem, variant, config, target_);
    const std::vector<double> in_order = device_results(*problem, memory, plan, core_device());
    const core::KernelText text = scattered(plan.launches.back());
    plan.launches.back().text(text);
    EXPECT_TRUE(device_results(*problem, memory, plan, core_device()) == in_order);
  }

  int64_t too_many_workgroups() const { return 64 * target_.compute_units; }

  core::Target target_;
};

core::Config small_tiles() { return {{"pack", 4}, {"team", 64}, {"packs", 1}}; }
core::Config small_chained_tiles() {
  return {{"pack", 4}, {"team", 64}, {"packs", 1}, {"ahead_kib", 64}};
}

TEST_P(Waiting, AChainedScanClimbsSeveralLevels) {
  const auto problem = request_of("cumsum input=f32[2,300001]").problem;
  expect_exact(*problem, plan_of(*problem, "row_chained", small_chained_tiles(), target_));
}

TEST_P(Waiting, AChainedScanComputesMissingTotalsItself) {
  expect_same_bits_when_scattered(
      fmt::format("cumsum input=f32[2,{}]", too_many_workgroups() * 256 + 1), "row_chained",
      small_chained_tiles());
}

TEST_P(Waiting, APartyComputesMissingStatesItself) {
  for (const char* call : {"softmax", "log_softmax", "cumsum"}) {
    expect_same_bits_when_scattered(
        fmt::format("{} input=f32[{},1001] dim=1", call, too_many_workgroups()), "row_across_party",
        small_tiles());
  }
}

TEST_P(Waiting, APartyOfANormFillsItsBoardItself) {
  for (const int ahead : {0, 1}) {
    expect_same_bits_when_scattered(
        fmt::format("group_norm input=f32[{},8,200]:channels_last num_groups=4",
                    too_many_workgroups()),
        "columns_across_party",
        {{"lanes", 2}, {"threads", 64}, {"packs", 2}, {"stash", 0}, {"ahead", ahead}});
  }
}

// Each workgroup helps another, whose owner may have stored its results already.
TEST_P(Waiting, ABoardTakesNoStateOfASplitThatWasOverwritten) {
  const auto problem =
      request_of("group_norm input=f32[64,8,1000]:channels_last num_groups=4").problem;
  const std::vector<double> memory = random_input(*problem, 0.0037);
  core::Plan plan =
      plan_of(*problem, "columns_across_party",
              {{"lanes", 2}, {"threads", 64}, {"packs", 2}, {"stash", 0}, {"ahead", 0}}, target_);
  const std::vector<double> apart = device_results(*problem, memory, plan, core_device());
  const core::KernelText text = impatient(plan.launches.back());
  plan.launches.back().text(text);
  EXPECT_TRUE(device_results(*problem, memory, plan, core_device(), /*in_place=*/true) == apart);
}

TEST_P(Waiting, StatesWithIntegersTravelWhole) {
  for (const char* line : {"cumsum input=i32[2,1001]", "cumsum input=i64[2,501]"}) {
    const auto problem = request_of(line).problem;
    core::Config config = small_chained_tiles();
    config.set("pack", 2);
    for (const char* variant : {"row_chained", "row_across_party"}) {
      config.set("packs", variant == std::string_view("row_chained") ? 1 : 2);
      expect_exact(*problem, plan_of(*problem, variant, config, target_));
    }
  }
}

// The join by mailboxes waits only for workgroups that have started, which lavapipe's threads
// allow.
TEST_P(Waiting, SplitsJoinToTheSameBitsInAnyOrder) {
  const core::Config config = {{"pack", 4}, {"team", 64}, {"packs", 1}, {"per_unit", 128}};
  if (!device().description().is_gpu) target_.features |= TW_FEATURE_FORWARD_PROGRESS;
  const std::string input = fmt::format("input=f32[2,{}] dim=1", too_many_workgroups() * 256 + 1);
  expect_same_bits_when_scattered("var_mean " + input, "row_across_workgroups", config);
  const auto problem = request_of("argmax " + input).problem;
  expect_exact(*problem, plan_of(*problem, "row_across_workgroups", config, target_));
}

TILEWRIGHT_ON_EACH_BACKEND(Waiting);

}  // namespace
}  // namespace tilewright::test
