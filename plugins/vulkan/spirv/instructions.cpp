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

// Glslang names a function by its signature, as in "f(u641;u641;".
std::map<std::string_view, Id> functions_by_name(Code module) {
  std::map<std::string_view, Id> functions;
  for (const Instruction& each : module) {
    if (each.opcode() != spv::OpName) continue;
    const std::string_view name = reinterpret_cast<const char*>(&each.words[2]);
    if (const size_t end = name.find('('); end != std::string_view::npos) {
      functions[name.substr(0, end)] = each.operand(0);
    }
  }
  return functions;
}

uint32_t first_word(Op opcode, size_t operands) {
  return static_cast<uint32_t>(operands + 1) << spv::WordCountShift | static_cast<uint32_t>(opcode);
}

void append(std::vector<uint32_t>& words, const Instruction& instruction) {
  words.insert(words.end(), instruction.words.begin(), instruction.words.end());
}

void append(std::vector<uint32_t>& words, Op opcode, std::span<const uint32_t> operands) {
  words.push_back(first_word(opcode, operands.size()));
  words.insert(words.end(), operands.begin(), operands.end());
}

void append(std::vector<uint32_t>& words, Op opcode, std::initializer_list<uint32_t> operands) {
  append(words, opcode, std::span(operands.begin(), operands.size()));
}

}  // namespace tilewright::vulkan
