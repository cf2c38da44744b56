#include "plugins/vulkan/spirv/reconvergence.hpp"

#include <algorithm>
#include <cstring>
#include <set>
#include <string_view>

#include "plugins/vulkan/spirv/instructions.hpp"

namespace tilewright::vulkan {
namespace {

bool has_subgroup_operations(Code module) {
  std::set<uint32_t> subgroup_scopes;
  for (const Instruction& each : module) {
    const Op op = each.opcode();
    if (op == spv::OpConstant && each.operand(2) == spv::ScopeSubgroup) {
      subgroup_scopes.insert(each.operand(1));
    }
    if ((op >= spv::OpGroupNonUniformElect && op <= spv::OpGroupNonUniformQuadSwap) ||
        op == spv::OpTypeCooperativeMatrixKHR ||
        (op == spv::OpControlBarrier && subgroup_scopes.contains(each.operand(0)))) {
      return true;
    }
  }
  return false;
}

void append_extension(std::vector<uint32_t>& words, std::string_view name) {
  const size_t name_words = name.size() / sizeof(uint32_t) + 1;  // it ends in a zero
  words.push_back(first_word(spv::OpExtension, name_words));
  words.resize(words.size() + name_words);
  std::memcpy(&words[words.size() - name_words], name.data(), name.size());
}

}  // namespace

std::vector<uint32_t> ask_for_reconvergence(std::vector<uint32_t> words) {
  const std::vector<Instruction> module = instructions_of(words);
  if (!has_subgroup_operations(module)) return words;

  std::vector<uint32_t> result(words.begin(), words.begin() + kHeaderWords);
  const auto after_capabilities = std::ranges::find_if(
      module, [](const Instruction& each) { return each.opcode() != spv::OpCapability; });
  for (const Instruction& each : Code(module.begin(), after_capabilities)) append(result, each);
  append_extension(result, "SPV_KHR_maximal_reconvergence");
  for (const Instruction& each : Code(after_capabilities, module.end())) {
    append(result, each);
    if (each.opcode() != spv::OpEntryPoint) continue;
    append(result, spv::OpExecutionMode,
           {each.operand(1), spv::ExecutionModeMaximallyReconvergesKHR});
  }
  return result;
}

}  // namespace tilewright::vulkan
