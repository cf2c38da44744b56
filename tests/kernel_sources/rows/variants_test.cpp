// Candidates against the float64 reference, on plain and on hostile inputs.
#include <fmt/format.h>

#include "tests/kernel_sources/rows/lines.hpp"
#include "tests/support/check.hpp"
#include "tests/support/devices.hpp"

namespace tilewright::test {
namespace {

class RowsTest : public DeviceTest {
 protected:
  void check(std::string_view line, const std::string& variant, bool generic = false) {
    SCOPED_TRACE(line);
    expect_candidates_right(*request_of(line).problem, device(),
                            {.variant = variant, .configs_per_variant = 1, .generic = generic});
  }
  void check_generic_too(std::string_view line, const std::string& variant) {
    check(line, variant, true);
  }
  bool has(uint64_t feature) const { return core_device().target().has(feature); }
};

/// These run at every subgroup width.
using EachVariant = RowsTest;

TEST_P(EachVariant, Reductions) {
  check_generic_too("argmin input=f16[301,49] dim=1", "rows_in_shared");
  check_generic_too("var_mean input=f16[37,100] dim=1", "row_in_subgroup");
  check_generic_too("argmax input=bf16[3,5,333] dim=2", "row_in_workgroup");
  check_generic_too("logsumexp input=f32[3,2,3001] dim=0,2", "row_across_workgroups");
  check_generic_too("sum input=f32[3,70,44] dim=1", "columns");
  check_generic_too("argmin input=f32[3000,6] dim=0", "columns_across_workgroups");
  check_generic_too("prod input=f32[9,50]:strides[3,31] dim=1", "strided");
}

TEST_P(EachVariant, Softmax) {
  check_generic_too("softmax input=bf16[301,37] dim=1", "rows_in_shared");
  check_generic_too("softmax input=f16[9,1027] dim=1", "row_in_registers");
  check("log_softmax input=f32[3,20001] dim=1", "row_online");
  check_generic_too("softmax input=bf16[5,20001] dim=1", "row_across_party");
  check("softmax input=f32[3,9000] dim=1", "row_across_workgroups");
  check_generic_too("softmax input=f32[2,21,44] dim=1", "columns_in_registers");
  check("log_softmax input=f32[1100,10] dim=0", "columns_online");
  check("softmax input=f32[5000,4] dim=0", "columns_across_workgroups");
  check_generic_too("softmax input=bf16[9,50]:strides[3,31] dim=1", "strided");
}

TEST_P(EachVariant, Scans) {
  check_generic_too("cumsum input=f32[301,23] dim=1", "rows_in_shared");
  check_generic_too("cumsum input=f32[9,515] dim=1", "row_in_workgroup");
  check("cumprod input=f32[3,20001] dim=1", "row_tiled");
  check_generic_too("cumsum input=f32[5,9001] dim=1", "row_across_party");
  check("cumsum input=f32[3,9001] dim=1", "row_across_workgroups");
  check_generic_too("cumsum input=f32[2,700,20] dim=1", "columns");
  check("cumprod input=f32[5000,4] dim=0", "columns_across_workgroups");
  check_generic_too("cumsum input=f16[9,50]:strides[3,31] dim=1", "strided");
}

TEST_P(EachVariant, InClusters) {
  if (!has(TW_FEATURE_CLUSTERS)) GTEST_SKIP() << "the device has no clusters";
  check_generic_too("softmax input=bf16[5,20001] dim=1", "row_across_cluster");
  check_generic_too("cumsum input=f32[5,20001] dim=1", "row_across_cluster");
}

TEST_P(EachVariant, Chained) {
  check_generic_too("cumsum input=f32[3,100001] dim=1", "row_chained");
  check("cumprod input=f32[9000001] dim=0", "row_chained");
}

TILEWRIGHT_ON_EACH_BACKEND(EachVariant);

using EachFold = RowsTest;

TEST_P(EachFold, OnOddRowsAndOnColumns) {
  const std::pair<const char*, const char*> folds[] = {
      {"sum", "f16"},          {"mean", "bf16"},
      {"prod", "f16"},         {"amax", "f16"},
      {"amin", "bf16"},        {"var", "bf16"},
      {"std", "f32"},          {"var_mean", "f32"},
      {"argmax", "f16"},       {"argmin", "f32"},
      {"logsumexp", "bf16"},   {"vector_norm ord=1", "f32"},
      {"vector_norm", "f16"},  {"vector_norm ord=inf", "bf16"},
      {"all", "bool"},         {"any", "i64"},
      {"any", "bf16"},         {"count_nonzero", "f16"},
      {"count_nonzero", "i32"}};
  for (const auto& [call, dtype] : folds) {
    check(fmt::format("{} input={}[40,1101] dim=1", call, dtype), "row_in_workgroup");
    check(fmt::format("{} input={}[11,42] dim=0", call, dtype), "columns");
  }
}

TILEWRIGHT_ON_EACH_BACKEND(EachFold);

using Layouts = RowsTest;

TEST_P(Layouts, ViewsOffAlignment) {
  check("sum input=f16[7,512]:align[2] dim=1", "");
  check("softmax input=f16[7,512]:align[2] dim=1", "row_in_registers");
  check("cumsum input=f32[7,300]:strides[301,1] dim=1", "row_in_workgroup");
}

TEST_P(Layouts, Broadcasts) {
  check("var input=f32[5,6,7]:strides[7,0,1] dim=1,2", "");
  check("prod input=f32[300,5]:strides[0,1] dim=0", "columns");
  check("softmax input=f32[5,9]:strides[0,1] dim=1", "");
}

TEST_P(Layouts, ChannelsLastAndItsSlices) {
  check("var_mean input=f16[2,5,6,7]:channels_last dim=0,2,3", "");
  check("amax input=f16[2,4,6,7]:strides[336,1,56,8] dim=2,3", "");
  check("softmax input=f16[2,7,3,5]:channels_last dim=1", "");
  check("argmax input=f16[2,5,3,4]:channels_last", "");
}

TEST_P(Layouts, ManyAxes) {
  check("sum input=f32[2,3,2,3,2,3,2,3] dim=0,2,4,6", "");
  check("any input=bool[3,4,5] dim=[]", "");
}

TEST_P(Layouts, SoftmaxIntoAnotherDtype) {
  check("softmax input=f16[5,1001] dim=1 dtype=f32", "row_in_registers");
  check("log_softmax input=f32[12,16] dim=0 dtype=bf16", "columns_in_registers");
}

TILEWRIGHT_ON_EACH_BACKEND(Layouts);

void expect_compiles(std::string_view line, const std::string& target) {
  SCOPED_TRACE(line);
  expect_candidates_compile(*request_of(line).problem, target,
                            {.configs_per_variant = 1, .generic = false});
}

TEST(Compiling, EveryVariantForHopper) {
  for (const char* line : {"var_mean input=f16[5,20001] dim=1", "all input=bool[3000,48] dim=0",
                           "std input=f16[900,7] dim=1", "softmax input=bf16[5,20001] dim=1",
                           "log_softmax input=f16[2000,64] dim=0", "softmax input=f16[900,7] dim=1",
                           "cumsum input=f32[5,20001]:align[4] dim=1",
                           "cumprod input=bf16[2000,64] dim=0", "cumsum input=f16[900,7] dim=1"}) {
    expect_compiles(line, "sm_90a");
  }
}

TEST(Compiling, OverFourBillionElements) {
  for (const char* line :
       {"argmin input=f16[5000000001]", "count_nonzero input=bool[70000,70000] dim=0",
        "softmax input=f16[2,2500000001] dim=1", "softmax input=f32[1000000,5000] dim=0",
        "cumsum input=f32[5000000001]", "cumsum input=f32[1000000,5000] dim=0",
        "cumsum input=f32[1000000000,5] dim=1"}) {
    expect_compiles(line, "spirv");
  }
  expect_compiles("argmin input=f16[5000000001]", "sm_90a");
  expect_compiles("cumsum input=f32[5000000001]", "sm_90a");
}

}  // namespace
}  // namespace tilewright::test
