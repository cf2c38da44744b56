#include <thread>

#include "tests/ops/support.hpp"

namespace tilewright::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;

class Call : public OperatorTest {};

TEST_P(Call, OneObjectServesManyShapes) {
  const Sum sum({.dim = -1}, runtime());
  EXPECT_THAT(sum(counting({2, 3})).values(), ElementsAre(6, 15));
  EXPECT_THAT(sum(counting({4})).values(), ElementsAre(10));
  EXPECT_THAT(sum(counting({})).values(), ElementsAre(1));
  EXPECT_THAT(sum(counting({2, 0})).values(), ElementsAre(0, 0));
  EXPECT_EQ(sum(counting({0, 2})).shape(), Dims{0});
}

TEST_P(Call, ReturnsTwoOutputsInOrder) {
  const auto [values, indices] =
      MaxPool1dWithIndices({.kernel_size = 2}, runtime())(tensor({1, 4}, {5, 1, 2, 7}));
  EXPECT_THAT(values.values(), ElementsAre(5, 7));
  EXPECT_THAT(indices.values(), ElementsAre(0, 3));
}

TEST_P(Call, AnOptionalTensorMayFollowOneThatIsLeftOut) {
  const Conv1d conv({.allow_tf32 = false, .activation = Activation::relu}, runtime());
  const Tensor x = counting({1, 1, 3});
  const Tensor weight = tensor({1, 1, 2}, {1, 1});
  EXPECT_THAT(conv(x, weight, tensor({1}, {10})).values(), ElementsAre(13, 15));
  EXPECT_THAT(conv(x, weight, {}, tensor({1, 1, 2}, {-9, 1})).values(), ElementsAre(0, 6));
}

TEST_P(Call, WritesOnlyTheElementsOfAStridedOutput) {
  const Cumsum cumsum({}, runtime());
  const Stream stream = Stream::create(device());
  for (const Device place : {device(), Device()}) {
    const Tensor memory = counting({7}).to(place);
    const Tensor input = counting({3});
    const Tensor output = memory.as_strided({3}, {2}, 1);
    cumsum.run(input, output, stream);
    EXPECT_THAT(memory.values(stream), ElementsAre(1, 1, 3, 3, 5, 6, 7));
  }
}

TEST_P(Call, ItsLineReplaysTheTensorsAsTheyLie) {
  const Tensor memory = counting({16});
  const Tensor input = memory.as_strided({3}, {1}, 1);
  const Tensor output = memory.as_strided({3}, {2}, 10);
  const ProblemLine line = make("cumsum dim=0").problem(input, output);
  EXPECT_EQ(line.text(), "cumsum input=f32[3]:align[4] output=f32[3]:strides[2]:align[8]");
  EXPECT_EQ(ProblemLine::parse(line.text()).outputs()[0].spec, output.spec());
}

TEST_P(Call, HostTensorsComeBackToTheHost) {
  const Tensor result = Sum({.dim = 0, .target = GetParam()}, runtime())(counting({2, 2}).to({}));
  EXPECT_TRUE(result.device().is_host());
  EXPECT_THAT(result.values(), ElementsAre(4, 6));
}

TEST_P(Call, ConstantWeightsOnTheHostAreNotMistakenForEachOther) {
  const Conv1d conv({.allow_tf32 = false, .constant_weight = true}, runtime());
  for (const float factor : {2.0F, 3.0F}) {
    EXPECT_THAT(conv(counting({1, 1, 2}), tensor({1, 1, 1}, {factor}).to({})).values(),
                ElementsAre(factor, 2 * factor));
  }
}

TEST_P(Call, RefusalsNameTheOperatorAndWriteNothing) {
  const Operator cumsum = make("cumsum");
  const Tensor x = counting({4});
  const Tensor y = counting({3});
  EXPECT_EQ(refusal_of([&] { cumsum.run(x, y); }), "cumsum: output is f32[3], but must be f32[4]");
  EXPECT_THAT(refusal_of([&] { cumsum.run(x, {}); }), HasSubstr("'output' is missing"));
  EXPECT_THAT(refusal_of([&] { cumsum.run({}, y); }), HasSubstr("'input' is missing"));
  EXPECT_THAT(refusal_of([&] { cumsum.call({x, x}); }), HasSubstr("2 inputs are given"));
  EXPECT_THAT(refusal_of([&] { cumsum.run(x.as_strided({3}, {1}), x.as_strided({3}, {1}, 1)); }),
              testing::AllOf(HasSubstr("cumsum: "), HasSubstr("overlap")));
  EXPECT_THAT(refusal_of([&] { cumsum.run(y, counting({3}), {}, x.to({})); }),
              HasSubstr("workspace"));
  EXPECT_THAT(x.values(), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(y.values(), ElementsAre(1, 2, 3));
}

TEST_P(Call, AnOutputBeyondTheDeviceIsRefusedBeforeItIsAllocated) {
  const Tensor broadcast = counting({1}).as_strided({int64_t{1} << 44}, {0});
  EXPECT_THAT(refusal_of([&] { make("cumsum").call(broadcast); }), HasSubstr("the tensors take"));
}

TEST_P(Call, OutputsComeFromTheRuntimesAllocator) {
  std::vector<int64_t> sizes;
  const auto allocator = [&](Device place, int64_t bytes) {
    sizes.push_back(bytes);
    return place.internal()->allocate(bytes).memory();
  };
  const Sum sum({.dim = 1}, Runtime({.tuning = TuningMode::off, .allocator = allocator}));
  EXPECT_THAT(sum(counting({2, 3})).values(), ElementsAre(6, 15));
  EXPECT_THAT(sizes, testing::Contains(8));
}

TEST_P(Call, AWorkspaceOfTheReportedSizeSuffices) {
  const Sum sum({}, runtime());
  const Tensor ones = tensor({1 << 20}, std::vector(1 << 20, 1.0F));
  const Tensor output = Tensor::empty(sum.output_specs(ones)[0], device());
  const int64_t bytes = sum.workspace_bytes(ones);
  EXPECT_EQ(sum.workspace_bytes(ones, output), bytes);
  sum.run(ones, output, {}, Tensor::empty(DType::boolean, {bytes}, device()));
  EXPECT_THAT(output.values(), ElementsAre(1 << 20));
}

TEST_P(Call, ThreadsShareAnOperator) {
  const Sum sum({}, runtime());
  std::vector<std::jthread> threads;
  for (const int length : {5, 5, 9, 9}) {
    threads.emplace_back([&, length] {
      const Stream stream = Stream::create(device());
      const Tensor input = counting({length});
      for (int i = 0; i < 20; ++i) {
        EXPECT_THAT(sum(input, stream).values(stream), ElementsAre(length * (length + 1) / 2));
      }
    });
  }
}

TEST_P(Call, ValidatesAChunkMapOnEveryCall) {
  const MeanPooling pool({.chunk_size = 32, .validate_inputs = true}, runtime());
  const Tensor x = counting({1, 40, 1, 1});
  const auto run = [&](const std::vector<float>& offsets, const std::vector<float>& indices) {
    return pool(x, tensor({std::ssize(offsets)}, offsets, DType::i32),
                tensor({std::ssize(indices) / 2, 2}, indices, DType::i32));
  };
  EXPECT_THAT(run({0, 8, 40}, {1, 0, 0, 0}).values(), ElementsAre(24.5, 4.5));
  EXPECT_THAT(refusal_of([&] { run({0, 8, 39}, {0, 0, 1, 0}); }), HasSubstr("from 0 to 39"));
  EXPECT_THAT(refusal_of([&] { run({0, 41, 40}, {0, 0, 0, 1}); }), HasSubstr("offsets[2] is 40"));
  EXPECT_THAT(refusal_of([&] { run({0, 7, 40}, {0, 0, 1, 0}); }), HasSubstr("make 3 chunks"));
  EXPECT_THAT(refusal_of([&] { run({0, 8, 40}, {0, 0, 0, 1}); }), HasSubstr("do not have"));
  EXPECT_THAT(refusal_of([&] { run({0, 8, 40}, {0, 0, -1, 0}); }), HasSubstr("do not have"));
  EXPECT_THAT(refusal_of([&] { run({0, 8, 40}, {1, 0, 1, 0}); }), HasSubstr("earlier row"));
}

TEST_P(Call, ABadChunkMapIsRefusedOnTheHostAndGivesNanOnTheDevice) {
  const MeanPooling pool({.chunk_size = 32}, runtime());
  const Tensor x = counting({1, 40, 1, 1});
  const Tensor offsets = tensor({4}, {0, 8, 40, 41}, DType::i32);
  const Tensor indices = tensor({6, 2}, {0, 0, 1, 0, 1, 1, 0, -1, 2, 0, 3, 0}, DType::i32);
  EXPECT_THAT(pool(x, offsets, indices).values(),
              ElementsAre(4.5, 24.5, IsNan(), IsNan(), IsNan(), IsNan()));
  EXPECT_THAT(refusal_of([&] { pool(x, offsets.to({}), indices); }), HasSubstr("from 0 to 41"));
}

TEST_P(Call, ValidationIsRefusedInACapture) {
  const MeanPooling pool({.chunk_size = 32, .validate_inputs = true}, runtime());
  const Tensor x = counting({1, 4, 1, 1});
  const Tensor y = counting({1, 1, 1, 1});
  const Stream stream = Stream::create(device());
  core_device().record(core::handle_of(stream), [&] {
    EXPECT_THAT(refusal_of([&] { pool.run(x, y, stream); }), HasSubstr("graph capture"));
  });
}

TEST_P(Call, TellsATilingWithoutCompiling) {
  const Runtime fresh({.tuning = TuningMode::first_call});
  const Conv3dBackwardInput conv({.input_size = {1, 3, 6, 7, 8},
                                  .stride = {2, 1, 2},
                                  .pads = {1, 0, 2, 0, 1, 1},
                                  .dilation = {1, 2, 1}},
                                 fresh);
  const ConvolutionTiling tiling =
      conv.tiling(counting({1, 5, 3, 4, 5}), counting({5, 3, 3, 3, 3}));
  EXPECT_THAT(tiling.input, testing::FieldsAre(6, 7, 8));
  EXPECT_THAT(tiling.output, testing::FieldsAre(3, 4, 5));
  EXPECT_THAT(tiling.padding, testing::FieldsAre(1, 0, 0, 1, 2, 1));
  EXPECT_THAT(tiling.grad_output_padding, testing::FieldsAre(1, 2, 4, 3, 0, 1));
  EXPECT_EQ(tiling.input_channels, 3);
  EXPECT_EQ(tiling.output_channels, 5);
  EXPECT_EQ(tiling.output_blocks, (5 + tiling.c0 - 1) / tiling.c0);
  EXPECT_EQ(fresh.statistics().compiles, 0);
  EXPECT_THROW(convolution_tiling(make("sum"), counting({2})), InvalidArgument);
}

TILEWRIGHT_ON_EACH_BACKEND(Call);

}  // namespace
}  // namespace tilewright::test
