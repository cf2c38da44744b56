// Elements, specs and tensors.
#include <tilewright/error.hpp>
#include <tilewright/tensor.hpp>

#include <dlpack/dlpack.h>
#include <gmock/gmock.h>

#include <cmath>
#include <limits>
#include <numeric>

#include "core/tensor/element.hpp"
#include "tests/support/devices.hpp"

namespace tilewright {
namespace {

using core::round_to;
using testing::ElementsAre;

TEST(Element, EveryHalfSurvivesARoundTrip) {
  for (const DType dtype : {DType::f16, DType::bf16}) {
    const uint16_t quiet_nan = dtype == DType::f16 ? 0x7e00 : 0x7fc0;
    for (uint32_t bits = 0; bits < 0x10000; ++bits) {
      const auto given = static_cast<uint16_t>(bits);
      const double value = core::read_element(dtype, &given);
      uint16_t written = 0;
      core::write_element(dtype, &written, value);
      ASSERT_EQ(written, std::isnan(value) ? quiet_nan : given) << name_of(dtype);
    }
  }
}

TEST(Element, RoundsToNearestEven) {
  EXPECT_EQ(round_to(DType::f16, 2049), 2048);
  EXPECT_EQ(round_to(DType::f16, 2051), 2052);
  EXPECT_EQ(round_to(DType::f16, 65519), 65504);
  EXPECT_EQ(round_to(DType::f16, -65520), -std::numeric_limits<double>::infinity());
  EXPECT_EQ(round_to(DType::f16, 0x1p-25), 0);
  EXPECT_EQ(round_to(DType::f16, 0x1.1p-25), 0x1p-24);
  EXPECT_EQ(round_to(DType::bf16, 257), 256);
  EXPECT_EQ(round_to(DType::bf16, 259), 260);
}

TEST(TensorSpec, SpellsOnlyWhatTellsTwoApart) {
  EXPECT_EQ(TensorSpec::channels_last(DType::f16, {2, 3, 4, 5}).strides, Dims({60, 1, 15, 3}));
  EXPECT_EQ(TensorSpec::channels_last(DType::f16, {2, 3, 4, 5}).text(),
            "f16[2,3,4,5]:channels_last");
  EXPECT_EQ(TensorSpec::channels_last(DType::f16, {2, 3, 1, 1}).text(), "f16[2,3,1,1]");
  EXPECT_EQ((TensorSpec{DType::f32, {1, 8}, {99, 2}, 4}).text(), "f32[1,8]:strides[0,2]:align[4]");
}

TEST(TensorSpec, KnowsWhenElementsMayShareAnAddress) {
  EXPECT_FALSE((TensorSpec{DType::f32, {3, 4}, {1, 3}}).may_overlap_itself());
  EXPECT_TRUE((TensorSpec{DType::f32, {3, 4}, {0, 1}}).may_overlap_itself());
  EXPECT_TRUE((TensorSpec{DType::f32, {3, 4}, {3, 1}}).may_overlap_itself());
}

TEST(TensorSpec, RefusesWhatNoMemoryCouldHold) {
  constexpr int64_t kHuge = int64_t{1} << 40;
  const TensorSpec specs[] = {{DType::f32, {kHuge, kHuge}, {0, 0}},
                              {DType::f32, {0, kHuge, kHuge}, {1, 1, 1}},
                              {DType::f32, {kHuge}, {kHuge}},
                              {DType::f32, {-1}, {1}},
                              {DType::f32, {2}, {-1}},
                              {DType::f32, {2}, {}},
                              {DType::f32, {2}, {1}, 2}};
  for (const TensorSpec& spec : specs) EXPECT_THROW(spec.validate(), InvalidArgument);
  EXPECT_THROW(Dims::filled(kMaxRank + 1, 1), InvalidArgument);
}

class Tensors : public test::DeviceTest {
 protected:
  Tensor counting() const {
    const float values[] = {0, 1, 2, 3, 4, 5};
    return Tensor::from_values(values, DType::bf16, {2, 3}, device());
  }
};

TEST_P(Tensors, AViewStaysInsideItsTensor) {
  const Tensor view = counting().as_strided({2, 2}, {1, 3}, 1);
  EXPECT_THAT(view.values(), ElementsAre(1, 4, 2, 5));
  EXPECT_EQ(view.spec().alignment, 2);
  EXPECT_THROW(counting().as_strided({2, 2}, {1, 3}, 2), InvalidArgument);
}

TEST_P(Tensors, ACopyLeavesTheGapsAlone) {
  const Tensor whole = counting();
  const float values[] = {7, 8, 9};
  whole.as_strided({3}, {2}).copy_from(Tensor::from_values(values, DType::bf16, {3}, Device()));
  EXPECT_THAT(whole.values(), ElementsAre(7, 1, 8, 3, 9, 5));
}

TEST(HostTensors, CopiesAndValuesFollowAnyStrides) {
  std::vector<float> numbers(60);
  std::iota(numbers.begin(), numbers.end(), 0.0F);
  const std::pair<Dims, Dims> views[] = {{{2, 3, 4}, {1, 20, 4}},
                                         {{2, 1, 3, 1}, {7, 9, 0, 5}},
                                         {{1, 1}, {3, 2}},
                                         {{}, {}},
                                         {{3, 0}, {1, 1}}};
  for (const DType dtype : {DType::boolean, DType::f16, DType::f32, DType::i64}) {
    const Tensor all = Tensor::from_values(numbers, dtype, {60}, Device());
    for (const auto& [shape, strides] : views) {
      const Tensor view = all.as_strided(shape, strides);
      std::vector<double> expected;
      for (int64_t i = 0; i < shape.product(); ++i) {
        expected.push_back(core::round_to(dtype, numbers[view.spec().offset_of(i)]));
      }
      const Tensor copy = Tensor::empty(dtype, shape, Device());
      copy.copy_from(view);
      EXPECT_EQ(view.values(), expected) << view.spec().text();
      EXPECT_EQ(copy.values(), expected) << view.spec().text();
    }
  }
}

TEST_P(Tensors, DlpackSharesTheMemoryAndKeepsItAlive) {
  DLManagedTensorVersioned* exported = counting().as_strided({3}, {2}, 1).to_dlpack();
  const void* data = exported->dl_tensor.data;
  const Tensor imported = Tensor::from_dlpack(exported);
  EXPECT_EQ(imported.data(), data);
  EXPECT_EQ(imported.device(), device());
  EXPECT_THAT(imported.values(), ElementsAre(1, 3, 5));
}

TILEWRIGHT_ON_EACH_BACKEND(Tensors);

}  // namespace
}  // namespace tilewright
