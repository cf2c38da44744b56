#include <gmock/gmock.h>
#include <spirv/unified1/spirv.hpp>

#include <map>
#include <vector>

#include "tests/plugins/vulkan/spirv/compile.hpp"

namespace tilewright::test {
namespace {

TEST(Spirv, HasNoDivisionOf64Bits) {
  const std::vector<uint32_t> words = compile_to_spirv(R"(KERNEL {
      u64 a = argument_u64(0), b = argument_u64(8);
      store_u8(a / b + a % b, u32(i64(a) / i64(b) + i64(a) % i64(b)));
    })");
  std::map<uint32_t, uint32_t> widths;
  std::vector<uint32_t> divided;
  for (size_t i = 5; i < words.size(); i += words[i] >> spv::WordCountShift) {
    const uint32_t opcode = words[i] & spv::OpCodeMask;
    if (opcode == spv::OpTypeInt) widths[words[i + 1]] = words[i + 2];
    if (opcode >= spv::OpUDiv && opcode <= spv::OpSMod) divided.push_back(widths[words[i + 1]]);
  }
  EXPECT_THAT(divided, testing::AllOf(testing::Contains(32), testing::Not(testing::Contains(64))));
}

}  // namespace
}  // namespace tilewright::test
