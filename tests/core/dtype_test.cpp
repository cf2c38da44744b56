#include <tilewright/plugin_variants.h>
#include <tilewright/tensor.hpp>

#include <gtest/gtest.h>

#include "core/plan/plan.hpp"
#include "core/tensor/dlpack.hpp"
#include "core/tensor/element.hpp"

namespace tilewright {
namespace {

TEST(DType, TheTableAgreesWithThePluginAbiAndDlpack) {
  constexpr std::pair<int, int> kCodes[] = {{TW_F32, kDLFloat},   {TW_F16, kDLFloat},
                                            {TW_BF16, kDLBfloat}, {TW_BOOL, kDLBool},
                                            {TW_I32, kDLInt},     {TW_I64, kDLInt}};
  static_assert(std::size(kCodes) == std::size(kDTypes));
  for (const auto& [value, dlpack_code] : kCodes) {
    EXPECT_EQ(static_cast<int>(kDTypes[value].dtype), value);
    EXPECT_EQ(kDTypes[value].dlpack_code, dlpack_code);
  }
  EXPECT_EQ(core::dtype_names(), "f32, f16, bf16, bool, i32 or i64");
}

TEST(DType, AnUnknownValueIsRefused) {
  const core::KernelText text;
  for (const size_t value : {std::size(kDTypes), size_t{255}}) {
    const auto unknown = static_cast<DType>(value);
    int64_t memory = 0;
    EXPECT_THROW(size_of(unknown), InvalidArgument);
    EXPECT_THROW(name_of(unknown), InvalidArgument);
    EXPECT_THROW(Tensor::empty(unknown, {0}, Device()), InvalidArgument);
    EXPECT_THROW(Tensor::view(&memory, TensorSpec::contiguous(unknown, {}), Device()),
                 InvalidArgument);
    EXPECT_THROW(core::read_element(unknown, &memory), InvalidArgument);
    EXPECT_THROW(core::write_element(unknown, &memory, 1), InvalidArgument);
    EXPECT_THROW(core::Launch(text, core::Binding::generic, false).constant("DTYPE", unknown),
                 InvalidArgument);
  }
}

}  // namespace
}  // namespace tilewright
