// What the evaluator leaves of a kernel. control_flow_test.cpp checks that it still computes the
// same.
#include "plugins/vulkan/evaluator/evaluator.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "tests/plugins/vulkan/spirv/compile.hpp"

namespace tilewright::vulkan {
namespace {

class Evaluated {
 public:
  explicit Evaluated(const char* text) : words_(evaluate_constants(test::compile_to_spirv(text))) {}

  ptrdiff_t count(Op op) const {
    return std::ranges::count(instructions_of(words_), op, &Instruction::opcode);
  }

  ptrdiff_t decorations(spv::Decoration kind) const {
    return std::ranges::count_if(instructions_of(words_), [&](const Instruction& each) {
      return each.opcode() == spv::OpDecorate && each.operand(1) == kind;
    });
  }

 private:
  Words words_;
};

TEST(Evaluator, FollowsConstantsThroughCallsLoopsAndArrays) {
  const Evaluated kernel(R"(
      FN void put(i32 bytes, u32 value) {
        if (bytes == 2) store_u16(argument_u64(0), value);
        if (bytes == 4) store_u32(argument_u64(0), value);
      }
      KERNEL {
        i32 widths[3];
        UNROLL for (i32 i = 0; i < 3; ++i) widths[i] = 1 << i;
        UNROLL for (i32 layers = 7; layers > 1; layers -= layers / 2)
          put(widths[min(layers - 1, 2)], u32(layers));
      })");
  EXPECT_EQ(kernel.count(spv::OpFunctionCall), 0);
  EXPECT_EQ(kernel.count(spv::OpLoopMerge), 0);
  EXPECT_EQ(kernel.count(spv::OpStore) - Evaluated("KERNEL {}").count(spv::OpStore), 3);
}

TEST(Evaluator, KeepsALoopThatTheDeviceBoundsOrThatAsksToStay) {
  const Evaluated kernel(R"(KERNEL {
      UNROLL for (i32 i = 0; i < argument_i32(8); ++i) store_u8(argument_u64(0), 1u);
      NO_UNROLL for (i32 i = 0; i < 2; ++i) store_u8(argument_u64(0), 2u);
      NO_UNROLL for (i32 i = 0; i < 0; ++i) store_u8(argument_u64(0), 3u);
    })");
  EXPECT_EQ(kernel.count(spv::OpLoopMerge), 2);
}

TEST(Evaluator, EachCopyOfAPreciseOperationIsPrecise) {
  const Evaluated kernel(R"(KERNEL {
      UNROLL for (i32 i = 0; i < 3; ++i) {
        PRECISE f32 product = argument_f32(8) * f32(i);
        store_u32(argument_u64(0), f32_bits(product));
      }
    })");
  EXPECT_EQ(kernel.decorations(spv::DecorationNoContraction), 3);
}

}  // namespace
}  // namespace tilewright::vulkan
