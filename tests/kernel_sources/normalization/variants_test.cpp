// The norms' variants against the float64 reference, which the differential test holds against
// PyTorch.
#include "ops/call/request.hpp"
#include "tests/support/check.hpp"
#include "tests/support/devices.hpp"

namespace tilewright::test {
namespace {

core::Request request_of(std::string_view line) {
  return ops::make_request(ProblemLine::parse(line));
}

class Norms : public DeviceTest {
 protected:
  void check(std::string_view line, const std::string& variant, bool generic = false) {
    SCOPED_TRACE(line);
    expect_candidates_right(*request_of(line).problem, device(),
                            {.variant = variant, .configs_per_variant = 1, .generic = generic});
  }
};

TEST_P(Norms, InOnePass) {
  check("layer_norm input=f16[37,96] weight=f16[96] bias=f32[96] normalized_shape=96",
        "row_in_registers", true);
  check("rms_norm input=bf16[9,333] normalized_shape=333", "row_in_registers");
  check("group_norm input=f32[2,12,5,4]:channels_last bias=f32[12] num_groups=3",
        "row_in_registers");
  check("instance_norm input=f32[1,3,5000] weight=f32[3]", "row_across_party");
  if (core_device().target().has(TW_FEATURE_CLUSTERS))
    check("instance_norm input=bf16[1,3,20000] weight=f32[3]", "row_across_cluster", true);
}

TEST_P(Norms, WhoseLinesLieSideBySide) {
  check("instance_norm input=bf16[3,40,17,15]:channels_last weight=bf16[40]",
        "columns_across_party");
  check(
      "group_norm input=f32[2,96,19,19]:channels_last a=f32[2,96,19,19] num_groups=8 "
      "epilogue=add(acc,a),acc",
      "columns_across_party");
  check("group_norm input=f16[1,40,70,70]:channels_last num_groups=4", "columns_across_party");
}

TEST_P(Norms, AfterAReduction) {
  check(
      "group_norm input=f16[2,32,9,7]:channels_last weight=f16[32] num_groups=8 "
      "epilogue=silu(acc)",
      "reduce_columns", true);
  check("group_norm input=f32[2,20,30,31]:channels_last num_groups=2",
        "reduce_columns_across_workgroups");
  check("group_norm input=bf16[3,6,700] bias=bf16[6] num_groups=2", "reduce_row_in_workgroup");
  check("rms_norm input=f32[5,9]:strides[1,7] normalized_shape=9", "reduce_strided");
}

TEST_P(Norms, WithGivenStatistics) {
  check(
      "batch_norm input=f16[3,8,5,6]:channels_last running_mean=f32[8] running_var=f32[8] "
      "weight=f32[8] bias=f32[8]",
      "pointwise", true);
  check("batch_norm input=f32[1,1] running_mean=f32[1] running_var=f32[1]", "pointwise");
}

TEST_P(Norms, WithABroadcastOperandAndTwoOutputs) {
  const char* line =
      "layer_norm input=f16[6,5,16] a=f32[6,1,16] normalized_shape=16 epilogue=mul(acc,a),acc";
  check(line, "row_in_registers");
  check(line, "reduce_row_in_subgroup");
}

TILEWRIGHT_ON_EACH_BACKEND(Norms);

TEST(CompilingNorms, ForHopperAndPastFourBillionElements) {
  for (const char* line : {"group_norm input=bf16[2,64,64,64] weight=f32[64] num_groups=8",
                           "instance_norm input=f16[1,64,9000,9000]:channels_last"}) {
    SCOPED_TRACE(line);
    expect_candidates_compile(*request_of(line).problem, "sm_90a",
                              {.configs_per_variant = 1, .generic = false});
  }
}

}  // namespace
}  // namespace tilewright::test
