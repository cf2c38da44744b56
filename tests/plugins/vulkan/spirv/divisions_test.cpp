#include <gmock/gmock.h>
#include <spirv/unified1/spirv.hpp>

#include <cstring>
#include <map>
#include <vector>

#include "core/device/registry.hpp"

namespace tilewright::test {
namespace {

TEST(Spirv, HasNoDivisionOf64Bits) {
  const std::string bytes = core::find_plugin("vulkan")->compile(
      {sizeof(TwSource), "spirv", "probe",
       "#define WORKGROUP_SIZE 32\n#define SUBGROUP_SIZE 32\n#define ARGUMENT_BYTES 16\n",
       R"(KERNEL {
         u64 a = argument_u64(0), b = argument_u64(8);
         store_u8(a / b + a % b, u32(i64(a) / i64(b) + i64(a) % i64(b)));
       })"});
  std::vector<uint32_t> words(bytes.size() / 4);
  std::memcpy(words.data(), bytes.data(), bytes.size());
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
