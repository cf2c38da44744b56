#include "plugins/vulkan/spirv/instructions.hpp"

namespace tilewright::vulkan {

std::vector<Instruction> split_instructions(std::span<const uint32_t> words) {
  std::vector<Instruction> instructions;
  while (!words.empty()) {
    const size_t length = words[0] >> spv::WordCountShift;
    if (length == 0 || length > words.size()) return {};
    instructions.push_back({words.first(length)});
    words = words.subspan(length);
  }
  return instructions;
}

std::vector<Instruction> instructions_of(std::span<const uint32_t> module) {
  if (module.size() <= kHeaderWords || module[0] != spv::MagicNumber) return {};
  std::vector<Instruction> instructions = split_instructions(module.subspan(kHeaderWords));
  if (instructions.empty() || instructions.back().opcode() != spv::OpFunctionEnd) return {};
  return instructions;
}

void append(std::vector<uint32_t>& words, const Instruction& instruction) {
  words.insert(words.end(), instruction.words.begin(), instruction.words.end());
}

void append(std::vector<uint32_t>& words, Op opcode, std::initializer_list<uint32_t> operands) {
  words.push_back(static_cast<uint32_t>(operands.size() + 1) << spv::WordCountShift |
                  static_cast<uint32_t>(opcode));
  words.insert(words.end(), operands);
}

}  // namespace tilewright::vulkan
