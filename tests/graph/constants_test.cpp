// Which copies of its constants a network keeps on a device.
#include "graph/running/specialization.hpp"
#include "ops/runtime/runtime_state.hpp"
#include "tests/graph/support.hpp"
#include "tuner/tuner.hpp"

namespace tilewright::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class NetworkConstants : public OperatorTest {
 protected:
  /// x + w, where the graph's own w is all 1.
  Network sum_with(const std::map<std::string, Tensor>& resident) const {
    const std::string text =
        "input %x f16[2,2]\n"
        "%y = elementwise expression=add(a,b) a=%x b=%w\n"
        "output y %y";
    return Network(graph_of(text, {{"w", {2, 2}}}), {device(), runtime(), resident});
  }
  Tensor halves(const Dims& shape, float value) const {
    return tensor(shape, std::vector(shape.product(), value), DType::f16);
  }
};

// 36 channels are no multiple of 16 bytes, so not even TMA can read the weight where it is.
TEST_P(NetworkConstants, OfPackedWeightsOnlyThePackedFormStays) {
  const Graph graph = graph_of(
      "input %x f16[1,24,16,16]:channels_last\n"
      "%y = conv2d_backward_input grad_output=%x weight=%w bias=%b stride=2 input_size=1,36,33,33\n"
      "output y %y",
      {{"w", {24, 36, 3, 3}}, {"b", {36}}});
  graph::ConstantPool pool(graph.internal(), {});
  graph::Specialization specialization(
      graph::Forms::build(graph.internal(), {&graph.inputs()[0].example, 1}).plain, core_device(),
      /*has_default_outputs=*/true);
  const auto replay = specialization.replay(runtime().internal().tuner(), false, pool);
  ASSERT_GT(replay->executables().at(0)->plan().packed_bytes, 24 * 36 * 9);

  std::map<std::string, bool> is_kept;
  for (const graph::Buffer& buffer : specialization.program().buffers) {
    if (!buffer.constant) continue;
    is_kept[buffer.constant->key] = pool.upload(core_device(), buffer).use_count() > 1;
  }
  EXPECT_THAT(is_kept, ElementsAre(std::pair("b", true), std::pair("w", false)));
}

// The resident values differ from the graph's only to show which were read.
TEST_P(NetworkConstants, AResidentTensorIsReadInPlaceIfItHasTheKernelsLayout) {
  const Tensor x = halves({2, 2}, 0);
  const Tensor w = halves({2, 2}, 5);
  const Network network = sum_with({{"w", w}});
  EXPECT_THAT(network(x).values(), testing::Each(5));
  w.copy_from(halves({2, 2}, 6));
  EXPECT_THAT(network(x).values(), testing::Each(6));

  const Tensor transposed = w.as_strided({2, 2}, {1, 2});
  const Tensor misaligned = halves({5}, 5).as_strided({2, 2}, {2, 1}, 1);
  for (const Tensor& other : {transposed, misaligned, w.to(Device())}) {
    EXPECT_THAT(sum_with({{"w", other}})(x).values(), testing::Each(1)) << other.spec().text();
  }
}

TEST_P(NetworkConstants, AResidentTensorHasToFitAConstant) {
  const auto refusal = [&](const std::string& name, const Tensor& tensor) {
    return refusal_of([&] { sum_with({{name, tensor}}); });
  };
  EXPECT_THAT(refusal("v", halves({2, 2}, 1)), HasSubstr("no value called"));
  EXPECT_THAT(refusal("x", halves({2, 2}, 1)), HasSubstr("is no constant"));
  for (const Tensor& other : {halves({4}, 1), counting({2, 2}), Tensor()}) {
    EXPECT_THAT(refusal("w", other), HasSubstr("has to be f16[2,2]"));
  }
}

TILEWRIGHT_ON_EACH_BACKEND(NetworkConstants);

}  // namespace
}  // namespace tilewright::test
