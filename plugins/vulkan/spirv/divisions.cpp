#include "plugins/vulkan/spirv/divisions.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>

#include "plugins/vulkan/spirv/instructions.hpp"

namespace tilewright::vulkan {
namespace {

/// The prelude's function for an instruction; empty if it is no division.
std::string_view replacement_of(Op op) {
  switch (op) {
    case spv::OpUDiv:
      return "tw_unsigned_quotient";
    case spv::OpUMod:
      return "tw_unsigned_remainder";
    case spv::OpSDiv:
      return "tw_signed_quotient";
    case spv::OpSMod:
      return "tw_signed_remainder";
    default:
      return {};
  }
}

std::set<uint32_t> wide_types(Code module) {
  std::set<uint32_t> types;
  for (const Instruction& each : module) {
    if (each.opcode() == spv::OpTypeInt && each.operand(1) == 64) types.insert(each.operand(0));
  }
  return types;
}

bool is_wide_division(const Instruction& instruction, const std::set<uint32_t>& types) {
  return !replacement_of(instruction.opcode()).empty() && types.contains(instruction.operand(0));
}

}  // namespace

bool has_wide_divisions(const std::vector<uint32_t>& words) {
  const std::vector<Instruction> module = instructions_of(words);
  const std::set<uint32_t> types = wide_types(module);
  return std::ranges::any_of(
      module, [&](const Instruction& each) { return is_wide_division(each, types); });
}

std::vector<uint32_t> call_own_divisions(const std::vector<uint32_t>& words) {
  const std::vector<Instruction> module = instructions_of(words);
  const std::set<uint32_t> types = wide_types(module);
  const auto functions = functions_by_name(module);
  std::vector<uint32_t> result(words.begin(), words.begin() + kHeaderWords);
  for (const Instruction& each : module) {
    if (is_wide_division(each, types)) {
      append(result, spv::OpFunctionCall,
             {each.operand(0), each.operand(1), functions.at(replacement_of(each.opcode())),
              each.operand(2), each.operand(3)});
    } else {
      append(result, each);
    }
  }
  return result;
}

}  // namespace tilewright::vulkan
