// The epilogues of pooling, reductions, softmax and interpolation, in each way that their kernels
// store. tests/python holds the reference against PyTorch.
#include <tilewright/error.hpp>

#include <gmock/gmock.h>

#include "ops/call/request.hpp"
#include "tests/support/check.hpp"
#include "tests/support/devices.hpp"

namespace tilewright::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class Epilogues : public DeviceTest {
 protected:
  void check(std::string_view line, const std::string& variant, bool generic = false) {
    SCOPED_TRACE(line);
    expect_candidates_right(*ops::make_request(ProblemLine::parse(line)).problem, device(),
                            {.variant = variant, .configs_per_variant = 1, .generic = generic});
  }
};

TEST_P(Epilogues, OfPooling) {
  check(
      "max_pool2d input=f16[2,16,9,11]:channels_last a=f32[16,1,1] kernel_size=3 stride=2 "
      "epilogue=relu(mul(acc,a)),acc",
      "direct", true);
  const char* planes =
      "avg_pool2d input=bf16[2,3,12,20] a=bf16[2,3,6,10] kernel_size=2 epilogue=add(acc,a)";
  check(planes, "register_tile");
  check(planes, "staged_tile");
  check("max_pool1d input=f16[3,37] a=f16[3,1] kernel_size=3 stride=2 epilogue=sub(acc,a)",
        "register_tile");
  check("avg_pool2d input=f32[1,2,20,24] a=f32[6] kernel_size=9 stride=3 epilogue=mul(acc,a)",
        "separable");
  check(
      "adaptive_avg_pool2d input=f16[2,16,7,7]:channels_last a=f16[2,1,1,1] output_size=1 "
      "epilogue=mul(acc,a),acc",
      "reduce_columns", true);
}

TEST_P(Epilogues, OfReductions) {
  check("mean input=f16[2,24,7,9]:channels_last a=f16[24] dim=2,3 epilogue=sigmoid(add(acc,a)),acc",
        "columns");
  check("amax input=f32[3,4,50] a=f32[3,4] output=f32[3,4]:strides[1,5] dim=2 epilogue=sub(a,acc)",
        "row_in_subgroup");
  check("var input=bf16[2,9000] dim=1 epilogue=rsqrt(add(acc,1e-05))", "row_across_workgroups",
        true);
}

TEST_P(Epilogues, OfSoftmax) {
  check("softmax input=f16[6,301] a=f32[6,1] b=f16[301] dim=1 epilogue=mul(mul(acc,a),b),acc",
        "row_in_registers", true);
  check(
      "softmax input=f16[3,1100] a=f16[3,1100]:align[2] output=f16[3,1100]:align[4] dim=1 "
      "epilogue=mul(acc,a)",
      "row_in_registers");
  check("softmax input=f32[41,7] a=f32[7] dim=1 epilogue=mul(acc,a)", "rows_in_shared");
  check("log_softmax input=f32[2,21,40] a=f16[2,21,40] dim=1 epilogue=mul(acc,a)",
        "columns_in_registers");
}

TEST_P(Epilogues, OfInterpolation) {
  const char* odd =
      "interpolate input=f16[2,3,7,9] a=f16[3,1,1] size=15,27 epilogue=relu(add(acc,a)),acc";
  check(odd, "flat_gather");
  check(odd, "gather", true);
  check(
      "interpolate input=f16[1,16,5,6]:channels_last a=f32[1,16,10,12] scale_factor=2 mode=linear "
      "epilogue=add(acc,a)",
      "separable");
}

TILEWRIGHT_ON_EACH_BACKEND(Epilogues);

TEST(EpilogueRules, TheAccumulatorAloneIsNoEpilogue) {
  EXPECT_EQ(ProblemLine::parse("softmax input=f32[2,3] dim=1 epilogue=acc").text(),
            "softmax input=f32[2,3] dim=-1");
}

TEST(EpilogueRules, RefuseWhatNoKernelCanServe) {
  const std::pair<const char*, const char*> cases[] = {
      {"sum input=i32[4] epilogue=neg(acc)", "needs a floating one"},
      {"mean input=f32[4] a=f32[] epilogue=a", "must read"},
      {"mean input=f32[4,5] a=f32[5] dim=1 epilogue=add(acc,a)", "broadcast"},
      {"softmax input=f32[4] a=i32[4] dim=0 epilogue=add(acc,a)", "i32"},
      {"softmax input=f32[4] dim=0 epilogue=add(acc,input)", "taken"},
      {"max_pool1d_with_indices input=f32[1,4] kernel_size=2 epilogue=neg(acc)", "epilogue"},
  };
  for (const auto& [line, words] : cases) {
    EXPECT_THAT([&] { ProblemLine::parse(line); }, ThrowsMessage<InvalidArgument>(HasSubstr(words)))
        << line;
  }
}

}  // namespace
}  // namespace tilewright::test
