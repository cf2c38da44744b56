// A SPIR-V module as a list of instructions.
#pragma once

#include <spirv/unified1/spirv.hpp>

#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <vector>

namespace tilewright::vulkan {

constexpr size_t kGeneratorWord = 2;
constexpr size_t kIdBoundWord = 3;
constexpr size_t kHeaderWords = 5;

using spv::Id;
using spv::Op;
using Words = std::vector<uint32_t>;

struct Instruction {
  std::span<const uint32_t> words;

  Op opcode() const { return static_cast<Op>(words[0] & spv::OpCodeMask); }
  uint32_t operand(size_t i) const { return i + 1 < words.size() ? words[i + 1] : 0; }
  std::span<const uint32_t> operands_from(size_t i) const { return words.subspan(i + 1); }
  /// Whether it ends a block, or is the merge instruction before that.
  bool steers() const { return opcode() >= spv::OpLoopMerge && opcode() <= spv::OpUnreachable; }
  bool declares_type() const {
    return (opcode() >= spv::OpTypeVoid && opcode() <= spv::OpTypeForwardPointer) ||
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

/// By the names that glslang gives them, less their signatures.
std::map<std::string_view, Id> functions_by_name(Code module);

uint32_t first_word(Op opcode, size_t operands);
void append(std::vector<uint32_t>& words, const Instruction& instruction);
void append(std::vector<uint32_t>& words, Op opcode, std::span<const uint32_t> operands);
void append(std::vector<uint32_t>& words, Op opcode, std::initializer_list<uint32_t> operands);

}  // namespace tilewright::vulkan
