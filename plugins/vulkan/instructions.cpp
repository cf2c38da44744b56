#include "plugins/vulkan/instructions.hpp"

namespace tilewright::vulkan {

std::vector<Instruction> instructions_of(std::span<const uint32_t> words) {
  constexpr uint32_t kMagic = 0x07230203;
  constexpr uint32_t kOpFunctionEnd = 56;
  if (words.size() <= kHeaderWords || words[0] != kMagic) return {};
  std::vector<Instruction> instructions;
  for (words = words.subspan(kHeaderWords); !words.empty();) {
    const size_t length = words[0] >> 16;
    if (length == 0 || length > words.size()) return {};
    instructions.push_back({words.first(length)});
    words = words.subspan(length);
  }
  if (instructions.back().opcode() != kOpFunctionEnd) return {};
  return instructions;
}

}  // namespace tilewright::vulkan
