// The implicit GEMM variants of convolution, in each form that their loads and stores take.
#include <gmock/gmock.h>

#include <cstdlib>
#include <random>

#include "core/device/registry.hpp"
#include "kernel_sources/convolution/implicit_gemm/bf16x3.hpp"
#include "kernel_sources/gemm/portable/search.hpp"
#include "tests/support/check.hpp"
#include "tests/support/devices.hpp"
#include "tuner/check/conformance.hpp"

namespace tilewright::kernels::implicit_gemm {
namespace {

struct Shape {
  Dims input, weight;
  int64_t stride = 1, padding = 0, dilation = 1, groups = 1;
  DType dtype = DType::f16;
  bool channels_last = false, weight_channels_last = false;
  bool fused = false;
  bool backward = false;  ///< `input` is still that of the forward convolution
  int alignment = kFullAlignment;
  /// Two channel operands, two full ones of unlike dtypes and layouts, and two outputs.
  bool has_long_epilogue = false;
};

Convolution convolution(const Shape& shape) {
  const auto spec = [&](const Dims& extents, bool channels_last) {
    TensorSpec result = channels_last ? TensorSpec::channels_last(shape.dtype, extents)
                                      : TensorSpec::contiguous(shape.dtype, extents);
    result.alignment = shape.alignment;
    return result;
  };
  ConvolutionCall call{.groups = shape.groups, .backward = shape.backward};
  Dims output = {shape.input[0], shape.weight[0]};
  for (int axis = 2; axis < shape.input.size(); ++axis) {
    const int64_t padding = shape.weight[axis] > 1 ? shape.padding : 0;
    const int64_t reach = shape.dilation * (shape.weight[axis] - 1) + 1;
    output.push_back((shape.input[axis] + 2 * padding - reach) / shape.stride + 1);
    call.stride.push_back(shape.stride);
    call.dilation.push_back(shape.dilation);
    call.pad_before.push_back(padding);
    call.pad_after.push_back(padding);
  }
  call.input = spec(shape.backward ? output : shape.input, shape.channels_last);
  call.output = spec(shape.backward ? shape.input : output, shape.channels_last);
  call.weight = spec(shape.weight, shape.weight_channels_last);
  if (shape.fused) {
    call.bias = spec({call.output.shape[1]}, false);
    call.residual = call.output;
    call.epilogue = core::Expression::parse("silu(add(add(acc,bias),residual))");
  }
  if (shape.has_long_epilogue) {
    const Dims& extents = call.output.shape;
    TensorSpec scale = TensorSpec::contiguous(DType::f32, extents);
    for (int axis = 0; axis < extents.size(); ++axis) scale.strides[axis] = axis == 1 ? 1 : 0;
    const TensorSpec gate = shape.channels_last ? TensorSpec::contiguous(DType::f32, extents)
                                                : TensorSpec::channels_last(DType::f32, extents);
    call.bias = spec({extents[1]}, false);
    call.residual = call.second_output = call.output;
    call.operands = {{"scale", scale}, {"gate", gate}};
    call.epilogue =
        core::Expression::parse("y:add(add(mul(acc,scale),bias),residual);y,mul(relu(y),gate)");
  }
  return Convolution(call);
}

/// Offers one plan, whatever the cost model thinks of it.
class Forced final : public core::VariantOf<Convolution> {
 public:
  explicit Forced(Plan plan) : plan_(std::move(plan)) {}

  std::string_view name() const override { return "forced"; }
  Fit fit(const Convolution&, const Target&) const override { return Fit::good(); }
  std::vector<Config> configs(const Convolution&, const Target&) const override {
    return {Config{}};
  }
  Plan plan(const Convolution&, const Target&, const Config&, Binding) const override {
    return plan_;
  }

 private:
  Plan plan_;
};

class Gemm : public test::DeviceTest {
 protected:
  /// On matrix units where the device has them for the dtype, unless `engine` says otherwise.
  void expect_right(const std::string& source, const Shape& shape, std::string engine = {},
                    bool generic = false) const {
    if (engine.empty()) {
      engine = core_device().target().matrix_shape(shape.dtype) ? "matrix" : "registers";
    }
    if (source == "repacked" && engine == "registers") return;
    const bool is_quick = device().description().is_gpu;
    test::expect_candidates_right(convolution(shape), device(),
                                  {source + "_gemm_" + engine, is_quick ? 3 : 1, generic});
  }

  void expect_right(const Lowering& lowering) const {
    ASSERT_TRUE(lowering.fits());
    expect_right(lowering.conv, lowering.choice.config(lowering.source).text(), lowering.plan());
  }

  void expect_right(const Convolution& conv, const std::string& name, const Plan& plan) const {
    const core::Request request{
        .line = name,
        .problem = {std::shared_ptr<void>(), &conv},
        .added_variants = {{GetParam(), "", std::make_shared<Forced>(plan)}}};
    const auto results = tuner::check(core_device(), {&request, 1}, {.variant = "forced"}, false);
    ASSERT_EQ(results.size(), 1);
    EXPECT_EQ(results[0].failure, "") << request.line;
  }
};

/// For forms that the cost model picks only on large problems.
class ForcedGemm : public Gemm {
 protected:
  void SetUp() override {
    Gemm::SetUp();
    if (!IsSkipped() && !core_device().target().matrix_shape(DType::f16)) {
      GTEST_SKIP() << "the device has no matrix units";
    }
  }

  /// On a tile of two subgroups, each with two matrix tiles.
  Lowering implicit(const Convolution& conv, Choice choice) const {
    const Target& target = core_device().target();
    const int side = target.matrix_shape(DType::f16)->m;
    choice.tile = {4 * side, 16, 16, 2, 1, std::max(1, choice.tile.buffers)};
    return {conv, target, Source::implicit, Engine::matrix, choice, Binding::specialized};
  }

  /// The tile's `m` and `n` count matrix tiles.
  void expect_patch_right(const Shape& shape, Choice choice) const {
    const Convolution conv = convolution(shape);
    const Target& target = core_device().target();
    choice.tile.m *= static_cast<int>(target.matrix_shape(DType::f16)->m);
    choice.tile.n *= static_cast<int>(target.matrix_shape(DType::f16)->n);
    expect_right(
        Lowering(conv, target, Source::patch, Engine::matrix, choice, Binding::specialized));
  }
};

TEST_P(Gemm, GathersContiguousInput) {
  expect_right("implicit", {{2, 32, 9, 8}, {24, 32, 3, 3}, 1, 1}, {}, true);
  expect_right("implicit", {.input = {1, 3, 21, 19}, .weight = {17, 3, 3, 2}, .stride = 2});
}

TEST_P(Gemm, GathersChannelsLastInput) {
  expect_right("implicit", {.input = {2, 24, 7, 6},
                            .weight = {40, 24, 3, 3},
                            .padding = 2,
                            .dilation = 2,
                            .channels_last = true,
                            .weight_channels_last = true,
                            .fused = true});
}

TEST_P(Gemm, TakesGroupsAndThreeAxes) {
  expect_right("implicit", {{1, 12, 3, 5, 4}, {20, 6, 2, 3, 3}, 1, 1, 1, 2});
}

TEST_P(Gemm, SplitsBackwardInputByPhase) {
  expect_right("implicit",
               {.input = {2, 9, 10, 8},
                .weight = {16, 9, 3, 3},
                .stride = 2,
                .padding = 1,
                .fused = true,
                .backward = true},
               {}, true);
  // A third of the outputs is reached by no tap.
  expect_right("implicit", {.input = {1, 8, 41},
                            .weight = {5, 8, 2},
                            .stride = 3,
                            .channels_last = true,
                            .backward = true});
}

TEST_P(Gemm, MultipliesPointwiseInputAsItLies) {
  expect_right("pointwise", {.input = {3, 40, 4, 6}, .weight = {19, 40, 1, 1}, .fused = true});
  expect_right("pointwise", {.input = {2, 21, 3, 6}, .weight = {32, 21, 1, 1}});
  expect_right(
      "pointwise",
      {.input = {2, 16, 5, 5}, .weight = {16, 16, 1, 1}, .channels_last = true, .alignment = 2});
}

TEST_P(Gemm, StagesPatchesOfManyChannelsOrFew) {
  if (!core_device().target().matrix_shape(DType::f16)) GTEST_SKIP() << "it needs matrix units";
  expect_right("patch", {.input = {2, 32, 14, 9}, .weight = {24, 32, 3, 3}, .padding = 1});
  expect_right("patch", {.input = {1, 3, 150}, .weight = {17, 3, 5}, .stride = 2, .fused = true});
}

TEST_P(Gemm, LoadsWholeTilesStraightFromMemory) {
  const core::Target& target = core_device().target();
  if (!target.has(TW_FEATURE_MATRIX_FETCH) || !target.matrix_shape(DType::f16)) {
    GTEST_SKIP() << "it needs a matrix tile that loads from global memory";
  }
  expect_right("unstaged",
               {.input = {4, 128, 4, 8}, .weight = {64, 64, 1, 1}, .groups = 2, .fused = true});
  expect_right("unstaged",
               {.input = {2, 128, 64}, .weight = {64, 64, 1}, .groups = 2, .channels_last = true});
}

TEST(UnstagedGemm, IsOfferedWhereTheMatrixTileFetches) {
  const Convolution conv = convolution({.input = {4, 128, 4, 8}, .weight = {64, 128, 1, 1}});
  const auto& variants = conv.kind().variants;
  const auto unstaged = std::ranges::find(variants, "unstaged_gemm_matrix", &core::Variant::name);
  ASSERT_NE(unstaged, variants.end());
  Target target = *core::find_plugin("vulkan")->find_target("spirv");
  target.backend = "another";
  EXPECT_NE((*unstaged)->fit(conv, target).level, Fit::Level::refused);
  target.features &= ~uint64_t{TW_FEATURE_MATRIX_FETCH};
  EXPECT_EQ((*unstaged)->fit(conv, target).level, Fit::Level::refused);
}

TEST_P(Gemm, PipelinesAsynchronousCopies) {
  if (GetParam() != "cuda") GTEST_SKIP() << "it needs CUDA's cp.async";
  expect_right("pointwise", {.input = {3, 200, 6, 6}, .weight = {19, 200, 1, 1}, .fused = true},
               "pipelined");
  expect_right(
      "implicit",
      {.input = {2, 22, 7, 6}, .weight = {40, 22, 3, 3}, .padding = 1, .channels_last = true},
      "pipelined");
  expect_right("repacked",
               {.input = {2, 20, 7, 9},
                .weight = {24, 20, 3, 3},
                .stride = 2,
                .dtype = DType::f32,
                .backward = true},
               "pipelined");
}

TEST_P(Gemm, WritesColumnsOrARepackedInputFirst) {
  const Shape shape{{2, 20, 7, 9}, {24, 10, 3, 3}, 2, 1, 1, 2};
  expect_right("im2col", shape);
  expect_right("repacked", shape);
}

TEST_P(Gemm, MultipliesInRegisters) {
  expect_right("implicit",
               {.input = {2, 6, 9, 7},
                .weight = {10, 6, 3, 3},
                .padding = 1,
                .dtype = DType::f32,
                .fused = true},
               "registers", true);
  expect_right(
      "pointwise",
      {.input = {1, 24, 37}, .weight = {9, 24, 1}, .dtype = DType::bf16, .channels_last = true},
      "registers");
  expect_right("im2col",
               {.input = {1, 5, 8, 7},
                .weight = {7, 5, 3, 3},
                .stride = 2,
                .dtype = DType::f32,
                .backward = true},
               "registers");
}

// Where the matrix units have no bf16, the registers multiply the parts.
TEST_P(Gemm, SplitsF32IntoBf16Parts) {
  const Target& target = core_device().target();
  const Engine engine = target.matrix_shape(DType::bf16) ? Engine::matrix : Engine::registers;
  for (const bool backward : {false, true}) {
    const Convolution conv = convolution({.input = {2, 40, 5, 6},
                                          .weight = {36, 20, 2, 3},
                                          .padding = 1,
                                          .groups = 2,
                                          .dtype = DType::f32,
                                          .channels_last = !backward,
                                          .fused = true,
                                          .backward = backward});
    const Convolution parts = on_bf16_parts(conv);
    const Config config = promising_configs(parts, target, Source::implicit, engine, 1).front();
    const Lowering lowering(parts, target, Source::implicit, engine,
                            Choice::from(config, Source::implicit),
                            backward ? Binding::generic : Binding::specialized);
    expect_right(conv, config.text(), bf16x3_plan(conv, lowering));
  }
}

std::string definitions_of(const Plan& plan, const Target& target) {
  std::string text;
  for (const auto* launches : {&plan.packing, &plan.launches}) {
    for (const Launch& launch : *launches) text += launch.definitions(target);
  }
  return text;
}

TEST_P(ForcedGemm, ServesOtherSizesOfALayerWithOneGenericKernel) {
  const Target& target = core_device().target();
  for (const Source source : {Source::patch, Source::implicit}) {
    Shape shape{.input = {1, 16, 8, 16},
                .weight = {24, 16, 3, 3},
                .padding = 1,
                .channels_last = source == Source::patch,
                .fused = true};
    const Convolution tuned = convolution(shape);
    const Choice choice =
        Choice::from(promising_configs(tuned, target, source, Engine::matrix, 1).front(), source);
    const auto generic = [&](const Convolution& conv) {
      return Lowering(conv, target, source, Engine::matrix, choice, Binding::generic);
    };
    shape.input = {3, 16, 3, 41};
    const Convolution resized = convolution(shape);
    ASSERT_TRUE(can_reuse_choice(resized, target, source, Engine::matrix, choice));
    const std::string definitions = definitions_of(generic(resized).plan(), target);
    EXPECT_EQ(definitions, definitions_of(generic(tuned).plan(), target));
    EXPECT_THAT(definitions, testing::HasSubstr("#define INPUT_CHANNELS 16\n"));
    expect_right(generic(resized));
  }
}

TEST_P(ForcedGemm, ReusesNoChoiceThatAnotherLayerCannotTake) {
  const Target& target = core_device().target();
  Shape shape{.input = {1, 16, 8, 16}, .weight = {24, 16, 3, 3}};
  const Choice as_it_lies{gemm::tiles_for(Engine::matrix, DType::f16, target)[10]};
  const auto can_reuse = [&] {
    return can_reuse_choice(convolution(shape), target, Source::implicit, Engine::matrix,
                            as_it_lies);
  };
  EXPECT_TRUE(can_reuse());
  shape.backward = true;
  EXPECT_FALSE(can_reuse());
}

TEST_P(ForcedGemm, SkipsTapsThatLieInThePadding) {
  // No tap at all reaches the middle plane of the output.
  const Convolution conv = convolution({.input = {2, 8, 5, 9, 16},
                                        .weight = {32, 8, 2, 3, 1},
                                        .dilation = 3,
                                        .channels_last = true,
                                        .fused = true,
                                        .backward = true});
  const Lowering lowering = implicit(conv, {.splits = 2, .packs_weights = true});
  ASSERT_EQ(lowering.skipping_axes(), 2);
  expect_right(lowering);
}

TEST_P(ForcedGemm, LooksTapsUpInATable) {
  for (const Dims& weight : {Dims{9, 21, 1, 2, 1}, Dims{9, 21, 3, 4, 4}}) {
    const Convolution conv = convolution({{2, 21, 3, 5, 6}, weight, 1, 1});
    const Lowering lowering = implicit(conv, {.splits = 2});
    ASSERT_TRUE(lowering.has_tap_table());
    expect_right(lowering);
  }
}

TEST_P(ForcedGemm, SharesAPatchAmongAllTapsOfAPlane) {
  expect_patch_right(
      {.input = {2, 30, 9, 20}, .weight = {20, 30, 3, 3}, .padding = 1, .fused = true},
      {.tile = {7, 4, 16, 1, 4, 1}, .packs_weights = true, .box_rows = 7, .tap_rows = 3});
  expect_patch_right({.input = {2, 32, 9, 63},
                      .weight = {8, 32, 2, 4},
                      .stride = 2,
                      .padding = 1,
                      .channels_last = true,
                      .weight_channels_last = true},
                     {.tile = {4, 1, 16, 2, 1, 2}, .splits = 2, .box_rows = 2, .tap_rows = 2});
}

TEST_P(ForcedGemm, TakesAPatchForEachRowOfADilatedFilter) {
  expect_patch_right({.input = {1, 40, 7, 9, 18},
                      .weight = {32, 40, 2, 3, 3},
                      .padding = 4,
                      .dilation = 4,
                      .backward = true},
                     {.tile = {4, 3, 32, 2, 1, 1}, .splits = 3, .box_rows = 2});
}

TEST_P(ForcedGemm, FoldsTheTapsOfARowIntoFewChannels) {
  expect_patch_right(
      {.input = {2, 6, 21, 37}, .weight = {18, 3, 5, 7}, .stride = 2, .padding = 3, .groups = 2},
      {.tile = {4, 1, 16, 2, 1, 1},
       .packs_weights = true,
       .box_rows = 4,
       .tap_rows = 5,
       .folds_row = true});
}

TEST_P(ForcedGemm, AddsSplitsInTheSameLaunchOrInAnother) {
  const Convolution conv =
      convolution({.input = {2, 1024, 20}, .weight = {18, 1024, 1}, .fused = true});
  for (const int splits : {3, 64}) {
    const Lowering lowering = implicit(conv, {.splits = splits});
    ASSERT_EQ(lowering.as_gemm().joins_splits(), splits == 3);
    expect_right(lowering);
  }
}

// A scale is wrong, and an activation too, if it is applied to each split.
TEST_P(ForcedGemm, AppliesAnyEpilogueAfterTheSplits) {
  const Convolution conv = convolution({.input = {1, 800, 12},
                                        .weight = {20, 800, 1},
                                        .channels_last = true,
                                        .has_long_epilogue = true});
  for (const int splits : {3, 50}) {
    const Lowering lowering = implicit(conv, {.splits = splits});
    ASSERT_EQ(lowering.as_gemm().joins_splits(), splits == 3);
    expect_right(lowering);
  }
}

TEST_P(Gemm, AppliesAnyEpilogueOnEveryEngine) {
  const Shape pointwise{
      .input = {2, 64, 4, 8}, .weight = {64, 64, 1, 1}, .has_long_epilogue = true};
  const Shape square{
      .input = {1, 16, 6, 16}, .weight = {12, 16, 3, 3}, .padding = 1, .has_long_epilogue = true};
  expect_right("implicit", square, "registers", true);
  const Target& target = core_device().target();
  if (!target.matrix_shape(DType::f16)) return;
  expect_right("patch", square);
  if (target.has(TW_FEATURE_MATRIX_FETCH)) expect_right("unstaged", pointwise);
  if (GetParam() == "cuda") expect_right("pointwise", pointwise, "pipelined");
}

Shape random_shape(std::mt19937& random) {
  const auto pick = [&](std::initializer_list<int64_t> values) {
    return values.begin()[random() % values.size()];
  };
  Shape shape{.stride = pick({1, 1, 2, 3}),
              .padding = pick({0, 1, 3}),
              .dilation = pick({1, 1, 2}),
              .groups = pick({1, 1, 3}),
              .dtype = static_cast<DType>(pick({0, 1, 1, 1, 2})),
              .channels_last = pick({0, 1}) != 0,
              .weight_channels_last = pick({0, 1}) != 0,
              .fused = pick({0, 1}) != 0,
              .backward = pick({0, 0, 1}) != 0,
              .alignment = static_cast<int>(pick({16, 16, 4}))};
  const int64_t channels = pick({4, 5, 8, 12, 32, 70});
  shape.input = {pick({1, 2, 3}), shape.groups * channels};
  shape.weight = {shape.groups * pick({4, 7, 16, 36, 72}), channels};
  const bool pointwise = pick({0, 0, 1}) != 0;
  if (pointwise) shape.stride = 1;
  for (int64_t axes = pick({1, 2, 2, 3}); axes > 0; --axes) {
    shape.weight.push_back(pointwise ? 1 : pick({1, 2, 3}));
    shape.input.push_back(pick({5, 6, 8, 11}));
  }
  return shape;
}

// TILEWRIGHT_TEST_DRAWS makes it a longer run.
TEST_P(Gemm, IsRightOnRandomShapes) {
  const char* draws = std::getenv("TILEWRIGHT_TEST_DRAWS");
  for (int seed = 0; seed < (draws != nullptr ? std::stoi(draws) : 4); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const Shape shape = random_shape(random);
    const bool pointwise = convolution(shape).is_pointwise();
    const bool can_repack = !shape.channels_last;
    const char* sources[] = {"implicit", "im2col", "implicit",
                             can_repack ? "repacked" : "implicit"};
    expect_right(pointwise ? "pointwise" : sources[seed % 4], shape, {}, seed % 5 == 4);
  }
}

TILEWRIGHT_ON_EACH_BACKEND(Gemm);
TILEWRIGHT_ON_EACH_BACKEND(ForcedGemm);

TEST(GemmOffline, CompilesForOtherDevices) {
  const Convolution large = convolution({.input = {32, 128, 28, 28},
                                         .weight = {128, 128, 3, 3},
                                         .padding = 1,
                                         .dtype = DType::bf16,
                                         .fused = true});
  const Convolution tf32 =
      convolution({.input = {8, 64, 14, 14}, .weight = {64, 64, 1, 1}, .dtype = DType::f32});
  for (const char* target : {"spirv", "sm_80"}) {
    test::expect_candidates_compile(large, target, {"implicit_gemm_matrix", 1});
    test::expect_candidates_compile(tf32, target, {"pointwise_gemm_registers", 1, false});
  }
  test::expect_candidates_compile(tf32, "sm_80", {"pointwise_gemm_matrix", 1, false});
  test::expect_candidates_compile(tf32, "spirv", {"pointwise_gemm_bf16x3", 1, false});
  test::expect_candidates_compile(tf32, "sm_89", {"pointwise_gemm_pipelined", 1});
  test::expect_candidates_compile(large, "sm_80", {"repacked_gemm_pipelined", 1, false});
}

}  // namespace
}  // namespace tilewright::kernels::implicit_gemm
