// A SPIR-V module as a list of instructions.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tilewright::vulkan {

constexpr size_t kHeaderWords = 5;

struct Instruction {
  std::span<const uint32_t> words;

  uint32_t opcode() const { return words[0] & 0xffff; }
  uint32_t operand(size_t i) const { return i + 1 < words.size() ? words[i + 1] : 0; }
};

/// Empty if the words are not a whole module.
std::vector<Instruction> instructions_of(std::span<const uint32_t> words);

}  // namespace tilewright::vulkan
