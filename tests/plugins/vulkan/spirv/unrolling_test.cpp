#include "plugins/vulkan/spirv/unrolling.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/device/registry.hpp"
#include "plugins/vulkan/spirv/instructions.hpp"

namespace tilewright::test {
namespace {

auto loops_after_unrolling(const std::vector<uint32_t>& words) {
  const std::vector<uint32_t> unrolled = vulkan::unroll_loops(words);
  return std::ranges::count(vulkan::instructions_of(unrolled), spv::OpLoopMerge,
                            &vulkan::Instruction::opcode);
}

TEST(Spirv, LeavesAShortLoopToTheDriverOnlyWithoutCooperativeMatrices) {
  const std::string bytes = core::find_plugin("vulkan")->compile(
      {sizeof(TwSource), "spirv", "probe",
       "#define WORKGROUP_SIZE 32\n#define SUBGROUP_SIZE 32\n#define ARGUMENT_BYTES 8\n",
       "KERNEL { UNROLL for (i32 i = 0; i < 2; ++i) store_u8(argument_u64(0) + u64(i), 1u); }"});
  std::vector<uint32_t> words(bytes.size() / 4);
  std::memcpy(words.data(), bytes.data(), bytes.size());
  const auto without = loops_after_unrolling(words);

  // The pass looks only at the opcode.
  words.insert(words.begin() + vulkan::kHeaderWords,
               {2U << spv::WordCountShift | spv::OpTypeCooperativeMatrixKHR, 0});
  EXPECT_EQ(loops_after_unrolling(words), without - 1);
}

}  // namespace
}  // namespace tilewright::test
