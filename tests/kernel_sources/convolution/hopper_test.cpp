// The wgmma variant: compiled everywhere, and run where there is a Hopper GPU.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <random>

#include "core/device/registry.hpp"
#include "kernel_sources/convolution/sm90/search.hpp"
#include "ops/call/request.hpp"
#include "tests/support/check.hpp"
#include "tests/support/devices.hpp"

namespace tilewright::kernels::hopper {
namespace {

std::shared_ptr<const core::Problem> problem_of(std::string_view line) {
  return ops::make_request(ProblemLine::parse(line)).problem;
}

// Any direction, rank, layout and epilogue; one in three has more tiles than the device has units.
std::string random_line(std::mt19937& random) {
  const auto pick = [&](std::initializer_list<int64_t> values) {
    return values.begin()[random() % values.size()];
  };
  const int rank = static_cast<int>(pick({1, 2, 2, 3}));
  const bool backward = pick({0, 0, 1}) != 0;
  const int64_t groups = pick({1, 1, 1, 2});
  const int64_t summed = groups > 1 ? pick({16, 64}) : pick({9, 24, 64, 80, 200});
  const int64_t written = pick({5, 32, 64, 100, 136});
  const int64_t batch = pick({1, 3, 40});
  Dims source = {batch, groups * summed};
  Dims result = {batch, groups * written};
  Dims weight = backward ? Dims{groups * summed, written} : Dims{groups * written, summed};
  Dims stride, padding, dilation;
  const bool pointwise = pick({0, 0, 0, 1}) != 0;
  for (int axis = 0; axis < rank; ++axis) {
    weight.push_back(pointwise ? 1 : pick({1, 2, 3, 3, 5}));
    stride.push_back(pointwise ? 1 : pick({1, 1, 2, 3}));
    dilation.push_back(pick({1, 1, 2}));
    padding.push_back(pointwise ? 0 : pick({0, 1, 4}));
    const int64_t reach = (weight.back() - 1) * dilation.back() + 1;
    const int64_t wide = std::max(reach, rank == 1   ? pick({64, 333, 1000})
                                         : rank == 2 ? pick({7, 16, 30})
                                                     : pick({4, 9}));
    const int64_t narrow = (wide + 2 * padding.back() - reach) / stride.back() + 1;
    source.push_back(backward ? narrow : wide);
    result.push_back(backward ? wide : narrow);
  }
  const auto dtype = name_of(static_cast<DType>(pick({0, 1, 1, 2})));
  const char* layout = pick({0, 1}) != 0 ? ":channels_last" : "";
  std::string line = fmt::format(
      "conv{}d{}={}[{}]{} weight={}[{}]{} stride={} padding={} dilation={} groups={}", rank,
      backward ? fmt::format("_backward_input input_size={} grad_output", result.text()) : " input",
      dtype, source.text(), layout, dtype, weight.text(), layout, stride.text(), padding.text(),
      dilation.text(), groups);
  if (pick({0, 1}) != 0) line += " constant_weight=true";
  if (pick({0, 0, 1}) != 0) {
    line += fmt::format(" scale=f32[{}{}]", result[1], std::string_view(",1,1,1", 2 * rank));
    if (pick({0, 1}) != 0) return line + " epilogue=relu(mul(acc,scale))";
    return line +
           fmt::format(" a={0}[{1}]{2} b=f32[{1}] epilogue=y:add(mul(acc,scale),a);y,mul(y,b)",
                       dtype, result.text(), layout);
  }
  if (pick({0, 1}) != 0) line += fmt::format(" bias={}[{}] activation=relu", dtype, result[1]);
  if (pick({0, 0, 1}) != 0) line += fmt::format(" residual={}[{}]{}", dtype, result.text(), layout);
  return line;
}

TEST(HopperBoxes, CompilesEveryForm) {
  for (const char* line : {
           "conv2d input=f16[64,64,28,28] weight=f16[128,64,3,3] bias=f16[128] padding=1",
           "conv2d input=bf16[1,512,7,7]:channels_last weight=bf16[64,512,3,3]:channels_last "
           "residual=bf16[1,64,5,5]:channels_last activation=gelu",
           "conv2d input=f16[8,64,16,16] weight=f16[256,64,1,1] constant_weight=true",
           "conv2d input=f16[1,256,6,6] weight=f16[64,256,3,3] scale=f32[64,1,1] a=f32[1,64,4,4] "
           "epilogue=y:mul(acc,scale);y,mul(relu(y),a)",
           "conv3d_backward_input grad_output=f32[1,32,4,8,8] weight=f32[32,48,3,3,3] "
           "input_size=1,48,8,16,16 stride=2 padding=1",
       }) {
    SCOPED_TRACE(line);
    test::expect_candidates_compile(*problem_of(line), "sm_90a", {.variant = "hopper_boxes"});
  }
}

TEST(HopperBoxes, EveryShapeFitsTheDevice) {
  const core::Plugin* cuda = core::find_plugin("cuda");
  if (cuda == nullptr) GTEST_SKIP() << "the CUDA backend was not built";
  const Target target = cuda->find_target("sm_90a").value();
  std::mt19937 random(1);
  for (int draw = 0; draw < 200; ++draw) {
    const std::string line = random_line(random);
    const auto problem = problem_of(line);
    const auto& conv = static_cast<const Convolution&>(*problem);
    const std::vector<Shape> shapes = promising_shapes(conv, target);
    EXPECT_FALSE(shapes.empty()) << line;
    for (const Shape& shape : shapes) {
      const Shape stored = Shape::from(shape.config());
      EXPECT_EQ(stored.config(), shape.config()) << line;
      const Geometry geometry(conv, stored.fold);
      const BoxLoads loads(geometry, stored);
      const sm90::Gemm gemm(target, stored.tiling, work_of(geometry, stored, loads));
      EXPECT_TRUE(gemm.fits) << line;
      EXPECT_EQ(gemm.workgroups % shape.tiling.pair(), 0) << line;
      EXPECT_LT(gemm.shared_bytes(), target.dynamic_shared_bytes) << line;
      EXPECT_GE(gemm.wgmma_n * shape.tiling.n_warpgroups, product(shape.box)) << line;
      EXPECT_GE(gemm.b_stage_bytes, product(loads.loaded) * shape.tiling.line_bytes) << line;
    }
  }
}

TEST(HopperBoxes, OneGenericKernelServesOddAndEvenLengths) {
  const core::Plugin* cuda = core::find_plugin("cuda");
  if (cuda == nullptr) GTEST_SKIP() << "the CUDA backend was not built";
  const Target target = cuda->find_target("sm_90a").value();
  for (const char* rest : {"", ":channels_last", ":channels_last constant_weight=true"}) {
    const auto of_size = [&](int batch, int length) {
      return problem_of(fmt::format("conv1d input=f16[{},128,{}]{} weight=f16[128,128,7] padding=3",
                                    batch, length, rest));
    };
    const auto tuned = of_size(2, 6400);
    const Variant& variant =
        **std::ranges::find(tuned->kind().variants, "hopper_boxes", &Variant::name);
    for (const Config& config : variant.configs(*tuned, target)) {
      const auto kernels = [&](const core::Problem& problem) {
        EXPECT_TRUE(variant.can_reuse(problem, target, config)) << config.text();
        std::string text;
        const Plan plan = variant.plan(problem, target, config, Binding::generic);
        for (const Launch& launch : plan.packing) text += launch.definitions(target);
        for (const Launch& launch : plan.launches) text += launch.definitions(target);
        return text;
      };
      EXPECT_EQ(kernels(*of_size(1, 3201)), kernels(*tuned)) << config.text();
      EXPECT_EQ(kernels(*of_size(30, 12798)), kernels(*tuned)) << config.text();
    }
    const Config of_a_release =
        *Config::parse("channels=64 n=1 d=1 h=1 w=64 halo=2 line=128 warpgroups=1 split=1");
    EXPECT_FALSE(variant.can_reuse(*tuned, target, of_a_release));
  }
}

class OnHopper : public test::DeviceTest {};

// TILEWRIGHT_TEST_DRAWS and TILEWRIGHT_TEST_SEED make a longer or another run.
TEST_P(OnHopper, RandomProblemsAreRight) {
  if (!core_device().target().is_hopper()) GTEST_SKIP() << "it needs a Hopper GPU through CUDA";
  const auto setting = [](const char* name, int otherwise) {
    const char* text = std::getenv(name);
    return text != nullptr ? std::stoi(text) : otherwise;
  };
  std::mt19937 random(setting("TILEWRIGHT_TEST_SEED", 1));
  for (int draw = setting("TILEWRIGHT_TEST_DRAWS", 20); draw > 0; --draw) {
    const std::string line = random_line(random);
    SCOPED_TRACE(line);
    test::expect_candidates_right(*problem_of(line), device(),
                                  {.variant = "hopper_boxes", .configs_per_variant = 3});
  }
}

TILEWRIGHT_ON_EACH_BACKEND(OnHopper);

}  // namespace
}  // namespace tilewright::kernels::hopper
