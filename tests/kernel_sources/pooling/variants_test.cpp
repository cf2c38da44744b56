// Every pooling variant against the reference, on the kinds of problem that kernels get wrong.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <random>

#include "core/device/registry.hpp"
#include "kernel_sources/pooling/problem.hpp"
#include "ops/call/request.hpp"
#include "tests/support/check.hpp"
#include "tests/support/devices.hpp"

namespace tilewright {
namespace {

using Lines = std::initializer_list<const char*>;

core::Request request_of(std::string_view line) {
  return ops::make_request(ProblemLine::parse(line));
}

class Pooling : public test::DeviceTest {
 protected:
  /// With no `variant`, all that accept a line.
  void expect_right(Lines lines, const std::string& variant = {}) {
    for (const char* line : lines) {
      SCOPED_TRACE(line);
      test::expect_candidates_right(
          *request_of(line).problem, device(),
          {.variant = variant, .configs_per_variant = variant.empty() ? 1 : 3});
    }
  }
};

TEST_P(Pooling, CeilModeAndDivisors) {
  expect_right({
      "avg_pool1d input=f16[2,3,100] kernel_size=4 stride=3 padding=2 ceil_mode=true",
      "avg_pool2d input=bf16[1,2,11,16] kernel_size=3,5 stride=2,3 padding=1,2 ceil_mode=true "
      "count_include_pad=false",
      "avg_pool2d input=f32[3,9,8] kernel_size=2 stride=3 padding=1 ceil_mode=true "
      "divisor_override=-7",
      "avg_pool3d input=f16[1,2,5,6,12] kernel_size=2,3,2 stride=2 padding=1,1,0 ceil_mode=true",
  });
}

TEST_P(Pooling, MaximaKeepNanSubnormalsAndTheFirstOfEquals) {
  expect_right({
      "max_pool2d input=bf16[2,3,12,32] kernel_size=3 stride=2 padding=1",
      "max_pool2d_with_indices input=f16[2,3,12,32] kernel_size=3 stride=2 padding=1",
      "max_pool2d_with_indices input=f32[1,3,10,9] kernel_size=2,3 stride=1,2 padding=1,0 "
      "dilation=2,1",
      "max_pool3d_with_indices input=bf16[1,2,5,6,8] kernel_size=2 stride=1,2,2 dilation=2,1,1",
  });
}

TEST_P(Pooling, WindowsWhollyInThePadding) {
  expect_right({"max_pool2d_with_indices input=f16[3,1,6] kernel_size=2 padding=1 dilation=2"});
}

TEST_P(Pooling, AdaptiveWindowsOverlapAndUpsample) {
  expect_right({
      "adaptive_avg_pool2d input=f16[2,3,28,24] output_size=6,5",
      "adaptive_avg_pool2d input=f32[3,5,4] output_size=7,none",
      "adaptive_max_pool2d_with_indices input=bf16[2,3,13,17] output_size=5,19",
      "adaptive_max_pool2d input=f16[2,8,9,7]:channels_last output_size=2,3",
  });
}

TEST_P(Pooling, GlobalWindowsNeitherOverflowNorStall) {
  expect_right({
      "adaptive_avg_pool2d input=f16[2,33,7,7] output_size=1",
      "adaptive_avg_pool2d input=f16[1,1,300,301] output_size=1",
      "adaptive_max_pool2d input=bf16[2,16,9,9]:channels_last output_size=1",
  });
}

TEST_P(Pooling, Chunks) {
  expect_right({
      "mean_pooling input=f16[2,100,3,8] chunk_size=32",
      "mean_pooling input=f32[1,64,3,4]:strides[0,40,8,1] chunk_size=32",
      "mean_pooling input=bf16[2,150,2,5] offsets=i32[4] indices=i32[6,2] chunk_size=32",
  });
}

TEST_P(Pooling, Layouts) {
  expect_right({
      "max_pool2d_with_indices input=f16[2,16,9,9]:channels_last kernel_size=3 stride=2 padding=1",
      "avg_pool2d input=bf16[1,7,8,9]:channels_last kernel_size=3 stride=1 padding=1",
      "max_pool2d input=f16[1,8,7,7]:strides[1176,1,168,24]:align[2] kernel_size=2",
      "avg_pool2d input=f16[2,2,8,16]:align[2] output=f16[2,2,4,8]:align[2] kernel_size=2",
      "max_pool2d input=f32[3,2,6,7]:strides[0,50,1,7] output=f32[3,2,3,3]:strides[60,30,8,2] "
      "kernel_size=2",
      "max_pool1d input=f16[1,70001,3] kernel_size=2",
  });
}

TEST_P(Pooling, PositionsPast32Bits) {
  expect_right({
      "max_pool1d_with_indices input=f16[2,5000000000]:strides[1,0] kernel_size=3 "
      "stride=1200000000",
      "avg_pool1d input=f32[2,5] kernel_size=2147483646 stride=1 padding=1073741823",
      "adaptive_max_pool2d_with_indices input=f16[1,1,70001] output_size=1,69000",
  });
}

TEST_P(Pooling, AnySubgroupStoresOddRows) {
  expect_right({"max_pool1d input=f16[1,3,4096] kernel_size=3",
                "avg_pool2d input=f32[2,5,64] kernel_size=2 stride=1"},
               "register_tile");
  expect_right({"max_pool2d input=bf16[2,9,55,55] kernel_size=3 stride=2 ceil_mode=true",
                "avg_pool1d input=f16[3,1001]:align[2] kernel_size=5 stride=2 padding=2"},
               "staged_tile");
}

TEST_P(Pooling, AnySubgroupSharesAWindow) {
  expect_right({"max_pool1d_with_indices input=f32[3,700] kernel_size=600 stride=50",
                "avg_pool2d input=f16[1,24,12,12]:channels_last kernel_size=9 stride=3"},
               "direct");
}

class WildChunkMap : public kernels::PoolingProblem {
  using PoolingProblem::PoolingProblem;

  void draw_input(const core::Operand& input, core::InputStyle style, uint64_t seed,
                  std::span<double> values) const override {
    if (input.dtype != DType::i32) return PoolingProblem::draw_input(input, style, seed, values);
    constexpr double kWild[] = {-2147483648.0, -1,       0,         0, 0, 1, 3, 40, 99,
                                101,           67108864, 2147483647};
    std::mt19937_64 random(seed);
    for (double& value : values) value = kWild[random() % std::size(kWild)];
  }
};

TEST_P(Pooling, ABadChunkMapStaysInsideTheTensors) {
  const kernels::ChunkMap map{TensorSpec::contiguous(DType::i32, {30}),
                              TensorSpec::contiguous(DType::i32, {200, 2})};
  const WildChunkMap problem(32, TensorSpec::contiguous(DType::f16, {1, 100, 1, 8}), map,
                             TensorSpec::contiguous(DType::f16, {1, 200, 1, 8}));
  test::expect_candidates_right(problem, device());
}

std::string random_line(std::mt19937& random) {
  const auto draw = [&](int low, int high) { return low + int(random() % (high - low + 1)); };
  const int rank = draw(1, 3);
  const int fold = draw(0, 2);
  std::string shape = fmt::format("{},{}", draw(1, 2), draw(1, 9));
  std::array<std::vector<int>, 4> parameters;
  for (int axis = 0; axis < rank; ++axis) {
    const int window = draw(1, 5 - rank / 2);
    const int dilation = fold == 0 ? 1 : draw(1, 2);
    const int length = window * dilation + draw(0, axis + 1 == rank ? 90 : 9);
    shape += fmt::format(",{}", axis + 1 == rank && draw(0, 1) == 1 ? (length + 7) & ~7 : length);
    parameters[0].push_back(window);
    parameters[1].push_back(draw(1, 4));
    parameters[2].push_back(draw(0, window / 2));
    parameters[3].push_back(dilation);
  }
  const std::string extra = fold == 0 ? fmt::format("count_include_pad={}", draw(0, 1) == 1)
                                      : fmt::format("dilation={}", fmt::join(parameters[3], ","));
  const char* dtype = std::array{"f16", "bf16", "f32"}[draw(0, 2)];
  const char* layout = std::array{"", "", "", ":channels_last", ":align[4]"}[draw(0, 4)];
  return fmt::format(
      "{}_pool{}d{} input={}[{}]{} kernel_size={} stride={} padding={} {} ceil_mode={}",
      fold == 0 ? "avg" : "max", rank, fold == 2 ? "_with_indices" : "", dtype, shape, layout,
      fmt::join(parameters[0], ","), fmt::join(parameters[1], ","), fmt::join(parameters[2], ","),
      extra, draw(0, 1) == 1);
}

TEST_P(Pooling, RandomGeometry) {
  const char* draws = std::getenv("TILEWRIGHT_TEST_DRAWS");
  std::mt19937 random(1);
  for (int i = 0; i < (draws != nullptr ? std::stoi(draws) : 8); ++i) {
    expect_right({random_line(random).c_str()});
  }
}

TILEWRIGHT_ON_EACH_BACKEND(Pooling);

TEST(PoolingOnHopper, EveryVariantCompiles) {
  for (const char* line : {
           "max_pool2d_with_indices input=f16[8,64,112,112] kernel_size=3 stride=2 padding=1",
           "avg_pool2d input=bf16[3,96,55,57] kernel_size=3 stride=2 ceil_mode=true",
           "adaptive_avg_pool2d input=f32[8,512,7,7] output_size=1",
           "mean_pooling input=f16[1,150,2,8] offsets=i32[4] indices=i32[6,2] chunk_size=32",
       }) {
    SCOPED_TRACE(line);
    test::expect_candidates_compile(*request_of(line).problem, "sm_90a",
                                    {.configs_per_variant = 1});
  }
}

TEST(PoolingGenericForm, HasOneSourceForAllLengths) {
  const core::Target target = *core::find_plugin("vulkan")->find_target("spirv");
  const auto source = [&](const std::string& line) {
    const core::Request request = request_of(line);
    const core::Variant* direct = request.problem->kind().variants.back();
    const core::Plan plan = direct->plan(*request.problem, target,
                                         {{"threads", 128}, {"slices", 1}}, core::Binding::generic);
    return plan.launches.front().definitions(target);
  };
  for (const char* pattern : {
           "avg_pool1d input=f16[2,3,{}] kernel_size=4 stride=3 ceil_mode=true",
           "max_pool2d_with_indices input=f32[2,8,{0},{0}]:channels_last kernel_size=3 padding=1",
           "adaptive_max_pool2d input=f16[2,3,{},9] output_size=4",
           "mean_pooling input=bf16[1,{},2,8] chunk_size=32",
       }) {
    for (const int length : {4, 37, 1024}) {
      EXPECT_EQ(source(fmt::format(fmt::runtime(pattern), length)),
                source(fmt::format(fmt::runtime(pattern), 100)));
    }
  }
}

}  // namespace
}  // namespace tilewright
