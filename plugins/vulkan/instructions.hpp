// A SPIR-V module as a list of instructions. The numbers are those of the specification.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tilewright::vulkan {

constexpr size_t kGeneratorWord = 2;
constexpr size_t kIdBoundWord = 3;
constexpr size_t kHeaderWords = 5;

enum class Op : uint32_t {
  name = 5,
  ext_inst = 12,
  execution_mode = 16,
  capability = 17,
  type_void = 19,
  type_int = 21,
  type_pipe = 38,
  constant = 43,
  function = 54,
  function_parameter = 55,
  function_end = 56,
  function_call = 57,
  variable = 59,
  load = 61,
  store = 62,
  decorate = 71,
  vector_shuffle = 79,
  composite_extract = 81,
  composite_insert = 82,
  f_convert = 115,
  i_add = 128,
  i_sub = 130,
  f_sub = 131,
  i_mul = 132,
  u_div = 134,
  s_div = 135,
  u_mod = 137,
  s_mod = 139,
  s_greater_than = 173,
  s_greater_than_equal = 175,
  s_less_than = 177,
  s_less_than_equal = 179,
  loop_merge = 246,
  selection_merge = 247,
  label = 248,
  branch = 249,
  branch_conditional = 250,
  switch_ = 251,
  type_matrix = 4456,
  matrix_load = 4457,
  matrix_store = 4458,
};

struct Instruction {
  std::span<const uint32_t> words;

  Op opcode() const { return static_cast<Op>(words[0] & 0xffff); }
  uint32_t operand(size_t i) const { return i + 1 < words.size() ? words[i + 1] : 0; }
  bool declares_type() const {
    return (opcode() >= Op::type_void && opcode() <= Op::type_pipe) || opcode() == Op::type_matrix;
  }
  bool asks_to_unroll() const { return opcode() == Op::loop_merge && operand(2) == 1; }
};

using Code = std::span<const Instruction>;

/// Empty if the last one is cut short.
std::vector<Instruction> split_instructions(std::span<const uint32_t> words);
/// Those after the header. Empty if the words are not a whole module.
std::vector<Instruction> instructions_of(std::span<const uint32_t> module);

void append(std::vector<uint32_t>& words, const Instruction& instruction);
void append(std::vector<uint32_t>& words, Op opcode, std::initializer_list<uint32_t> operands);

}  // namespace tilewright::vulkan
