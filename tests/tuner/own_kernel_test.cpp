#include <tilewright/own_kernel.hpp>

#include "tests/tuner/fixture.hpp"

namespace tilewright::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

// It is right only with a factor of 3.
KernelDefinition tripling() {
  return {.name = "tripling",
          .source = R"(KERNEL {
            idx i = global_thread_id();
            if (i >= Y_SHAPE(0)) return;
            f32 x = load_element(X_DTYPE, X, i * X_STRIDE(0));
            store_element(Y_DTYPE, Y, i * Y_STRIDE(0), f32(FACTOR) * x);
          })",
          .inputs = {"x"},
          .outputs = {{"y", [](const ReferenceTensors& tensors,
                               const Dims& at) { return 3 * tensors.at("x", at); }}},
          .parameters = {{"factor", {2, 3}}, {"threads", {64, 128, 1 << 20}}},
          .allows = [](const KernelCase& c) { return c["factor"] == 3 || c["threads"] == 64; },
          .grid =
              [](const KernelCase& c) {
                const int threads = static_cast<int>(c["threads"]);
                return KernelDefinition::Grid{(c.tensor("y").elements() - 1) / threads + 1,
                                              threads};
              },
          .shape_generic = true};
}

class OwnKernelTest : public TuningFixture {
 protected:
  Tensor input() const {
    const std::vector<float> values = {1, 0, 2, 0, 3};
    return Tensor::from_values(values, DType::f16, {5}, device()).as_strided({3}, {2});
  }
  Tensor output() const { return Tensor::empty(DType::f32, {3}, device()); }
  void expect_triples(const OwnKernel& kernel) const {
    const Tensor y = output();
    kernel.run(input(), y);
    EXPECT_THAT(y.values(), ElementsAre(3, 6, 9));
  }
};

TEST_P(OwnKernelTest, IsCheckedTunedAndCachedLikeAnOperator) {
  expect_triples(OwnKernel(tripling(), Runtime(settings())));
  const OwnKernel later(tripling(), Runtime(settings(TuningMode::cache_only)));
  expect_triples(later);

  const ProblemReport report = later.explain(input(), output());
  EXPECT_EQ(report.choice.text(), "tripling factor=3 threads=64");
  ASSERT_EQ(report.candidates.size(), 3);
  EXPECT_EQ(report.candidates[1].status, CandidateReport::Status::failed);
  EXPECT_GT(later.bench(input(), output()).seconds, 0);
  EXPECT_EQ(later.tune(input(), output(), {.exhaustive = true}).origin, Origin::tuned);
  for (const CheckResult& result : later.check(input(), output())) {
    EXPECT_EQ(result.failure.empty(), result.name.config.starts_with("factor=3"));
  }
}

TEST_P(OwnKernelTest, AChangedSourceIsAnotherProblemAndNoneIsCapturedAsOne) {
  Settings capturing = settings();
  capturing.capture_path = folder / "workload.txt";
  const Runtime runtime(capturing);
  KernelDefinition changed = tripling();
  changed.source += "\n#define CHANGED";
  expect_triples(OwnKernel(tripling(), runtime));
  expect_triples(OwnKernel(changed, runtime));
  changed.source = "// A comment is no change.\n" + changed.source;
  expect_triples(OwnKernel(changed, runtime));
  EXPECT_EQ(runtime.statistics().problems_tuned, 2);
  EXPECT_THAT(read_file(capturing.capture_path), testing::StartsWith("# tripling"));
}

TEST_P(OwnKernelTest, ARangeServesCacheOnly) {
  const auto specs = [](int64_t count) -> OwnKernel::Specs {
    return {{{DType::f16, {count}, {2}}}, {TensorSpec::contiguous(DType::f32, {count})}};
  };
  const OwnKernel shipped(tripling(), Runtime(settings(TuningMode::cache_only)));
  EXPECT_THROW(shipped.run(input(), output()), CacheMiss);

  const OwnKernel kernel(tripling(), Runtime(settings()));
  const std::vector members = {specs(2), specs(40)};
  EXPECT_THAT([&] { kernel.cover_range(device(), members); },
              ThrowsMessage<Error>(HasSubstr("factor=2")));  // the best guess, which is wrong
  kernel.tune(input().as_strided({2}, {2}), output().as_strided({2}, {1}));
  kernel.cover_range(device(), members);
  expect_triples(OwnKernel(tripling(), Runtime(settings(TuningMode::cache_only))));
}

TEST_P(OwnKernelTest, MistakesAreNamed) {
  const auto expect_error = [&](void (*spoil)(KernelDefinition&), const char* words) {
    KernelDefinition definition = tripling();
    spoil(definition);
    EXPECT_THAT([&] { OwnKernel(definition, Runtime(settings())).run(input(), output()); },
                ThrowsMessage<Error>(HasSubstr(words)));
  };
  expect_error([](auto& d) { d.name = "Two words"; }, "'Two words'");
  expect_error([](auto& d) { d.inputs = {"y"}; }, "used twice");
  expect_error([](auto& d) { d.inputs = {"x", "z"}; }, "it has 2 and 1");
  expect_error([](auto& d) { d.inputs = {"z"}; }, "no tensor 'x'");
  expect_error([](auto& d) { d.grid = {}; }, "grid");
  expect_error([](auto& d) { d.outputs[0].reference = {}; }, "no reference");
  expect_error([](auto& d) { d.parameters[1].values = {}; }, "no values");
  expect_error([](auto& d) { d.parameters[1].values = {65}; }, "workgroups of 65");
  expect_error([](auto& d) { d.backend = "rocm"; }, "its source is for rocm");
  expect_error([](auto& d) { d.source += "nonsense"; }, "tripling");
  expect_error([](auto& d) { d.parameters[0].values = {2}; }, "compared are wrong");

  const OwnKernel kernel(tripling(), Runtime(settings()));
  EXPECT_THROW(kernel.run(input().to(Device()), output()), InvalidArgument);
  EXPECT_THROW(kernel.run(input(), output().as_strided({3}, {0})), InvalidArgument);
}

TILEWRIGHT_ON_EACH_BACKEND(OwnKernelTest);

}  // namespace
}  // namespace tilewright::test
