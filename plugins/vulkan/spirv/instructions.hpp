// A SPIR-V module as a list of instructions.
#pragma once

#include <spirv/unified1/spirv.hpp>

#include <cstdint>
#include <span>
#include <vector>

namespace tilewright::vulkan {

constexpr size_t kGeneratorWord = 2;
constexpr size_t kIdBoundWord = 3;
constexpr size_t kHeaderWords = 5;

using spv::Op;

struct Instruction {
  std::span<const uint32_t> words;

  Op opcode() const { return static_cast<Op>(words[0] & spv::OpCodeMask); }
  uint32_t operand(size_t i) const { return i + 1 < words.size() ? words[i + 1] : 0; }
  bool declares_type() const {
    return (opcode() >= spv::OpTypeVoid && opcode() <= spv::OpTypePipe) ||
           opcode() == spv::OpTypeCooperativeMatrixKHR;
  }
  bool asks_to_unroll() const {
    return opcode() == spv::OpLoopMerge && operand(2) == spv::LoopControlUnrollMask;
  }
};

using Code = std::span<const Instruction>;

/// Empty if the last one is cut short.
std::vector<Instruction> split_instructions(std::span<const uint32_t> words);
/// Those after the header. Empty if the words are not a whole module.
std::vector<Instruction> instructions_of(std::span<const uint32_t> module);

void append(std::vector<uint32_t>& words, const Instruction& instruction);
void append(std::vector<uint32_t>& words, Op opcode, std::initializer_list<uint32_t> operands);

}  // namespace tilewright::vulkan
