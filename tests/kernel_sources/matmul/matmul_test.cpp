// Matmul's variants against the float64 reference, which the differential test holds against
// PyTorch.
#include <tilewright/error.hpp>

#include <gmock/gmock.h>

#include "kernel_sources/matmul/problem.hpp"
#include "ops/call/request.hpp"
#include "tests/support/check.hpp"
#include "tests/support/devices.hpp"

namespace tilewright::kernels {
namespace {

Matmul problem_of(std::string_view line) {
  return static_cast<const Matmul&>(*ops::make_request(ProblemLine::parse(line)).problem);
}

Dims extents_of(std::string_view line) {
  const Matmul problem = problem_of(line);
  Dims extents = problem.batch;
  for (const int64_t extent : {problem.m, problem.n, problem.k}) extents.push_back(extent);
  return extents;
}

TEST(MatmulAxes, AreMergedAsFarAsEveryTensorAllows) {
  EXPECT_EQ(extents_of("linear input=f16[2,3,5,8] weight=f16[7,8]"), (Dims{1, 30, 7, 8}));
  EXPECT_EQ(extents_of("linear input=f16[6,1,8] weight=f16[7,8]"), (Dims{1, 6, 7, 8}));
  EXPECT_EQ(extents_of("matmul input=f16[2,3,5,8] other=f16[2,3,8,7]"), (Dims{6, 5, 7, 8}));
  EXPECT_EQ(extents_of("matmul input=f16[2,3,5,8] other=f16[2,1,8,7]"), (Dims{2, 15, 7, 8}));
  EXPECT_EQ(extents_of("matmul input=f16[8] other=f16[3,8,7]"), (Dims{3, 1, 7, 8}));
  EXPECT_EQ(extents_of("linear input=f16[2,5,8] weight=f16[7,8] a=f16[5,7] epilogue=add(acc,a)"),
            (Dims{2, 5, 7, 8}));
}

TEST(MatmulRule, NamesWhatDoesNotFit) {
  for (const auto& refused : {
           std::pair{"matmul input=f16[2,3] other=f16[4,5]", "has 3 terms to sum"},
           {"matmul input=f16[2,2,3] other=f16[3,3,5]", "do not broadcast"},
           {"matmul input=f16[] other=f16[3]", "at least one axis"},
           {"matmul input=f16[2,3] other=f32[3,5]", "other"},
           {"linear input=f16[2,3] weight=f16[2,5,3]", "at most 2 axes"},
           {"linear input=f16[2,3] weight=f16[5,3] bias=f16[3]", "bias is [3]"},
       }) {
    EXPECT_THAT([&] { ProblemLine::parse(refused.first); },
                testing::ThrowsMessage<InvalidArgument>(testing::HasSubstr(refused.second)));
  }
}

class Matmuls : public test::DeviceTest {
 protected:
  /// On a GPU, with every variant.
  void check(std::string_view line, bool on_matrix_units, bool generic = false) const {
    SCOPED_TRACE(line);
    test::CandidateFilter filter{.configs_per_variant = 1, .generic = generic};
    if (!device().description().is_gpu) {
      on_matrix_units = on_matrix_units && core_device().target().matrix_shape(DType::f16);
      filter.variant = on_matrix_units ? "gemm_matrix" : "gemm_registers";
    }
    test::expect_candidates_right(problem_of(line), device(), filter);
  }
};

TEST_P(Matmuls, LoadEachOperandAlongItsContiguousAxis) {
  check("linear input=f16[3,11,40] weight=f16[24,40] bias=f16[24] activation=relu", true, true);
  check("matmul input=f16[2,24,21]:strides[504,1,24] other=f16[21,20]", true);
  check("matmul input=f32[2,9,17]:strides[153,1,9] other=f32[17,5]", false);
}

TEST_P(Matmuls, BroadcastBatchesIntoATransposedOutput) {
  check(
      "matmul input=f16[2,1,8,16] other=f16[3,16,5] a=f32[8,1] "
      "output=f16[2,3,8,5]:strides[120,40,1,8] epilogue=mul(acc,a),acc",
      true);
}

TEST_P(Matmuls, TakeLongVectorsAndEmptyOnes) {
  check("matmul input=f32[20000] other=f32[20000]", false);
  check("linear input=f16[4,0] weight=f16[6,0] bias=f16[6]", true);
}

TILEWRIGHT_ON_EACH_BACKEND(Matmuls);

TEST(MatmulOffline, CompilesForHopperAndAmpere) {
  const Matmul problem = problem_of("matmul input=bf16[2,3,200,64] other=bf16[3,64,136]");
  test::expect_candidates_compile(problem, "sm_90a", {"hopper_gemm", 1, false});
  test::expect_candidates_compile(problem, "sm_80", {"gemm_pipelined", 1, false});
  test::expect_candidates_compile(
      problem_of("linear input=f16[200,21] weight=f16[40,21] constant_weight=true"), "sm_80",
      {"gemm_skinny", 1});
}

}  // namespace
}  // namespace tilewright::kernels
