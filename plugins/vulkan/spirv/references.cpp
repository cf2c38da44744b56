#include "plugins/vulkan/spirv/references.hpp"

#include <unordered_map>
#include <unordered_set>

#include "plugins/vulkan/spirv/instructions.hpp"

namespace tilewright::vulkan {
namespace {

constexpr size_t kWordsBeforeArguments = 4;

/// A store of what the instruction before it has loaded.
struct Copy {
  uint32_t from, to;
  size_t store;  ///< its place among the instructions
};

/// A temporary, from its copy in to its call.
struct Argument {
  Copy copy_in;
  const uint32_t* word_in_call = nullptr;
};

}  // namespace

std::vector<uint32_t> pass_by_reference(std::vector<uint32_t> words) {
  const std::vector<Instruction> module = instructions_of(words);
  std::unordered_set<uint32_t> variables;  // a pointer into one may not be an argument
  std::unordered_map<uint32_t, Argument> arguments;
  std::vector<bool> is_dropped(module.size());

  const auto take = [&](const Copy& copy) {
    const auto passed = arguments.find(copy.from);
    if (passed == arguments.end() || passed->second.word_in_call == nullptr) {
      if (variables.contains(copy.from)) arguments[copy.to] = {copy};
    } else if (const auto& [copy_in, word] = passed->second; copy.to == copy_in.from) {
      words[word - words.data()] = copy.to;
      for (const size_t store : {copy_in.store, copy.store}) {
        is_dropped[store - 1] = is_dropped[store] = true;
      }
    }
  };
  for (size_t i = 0; i < module.size(); ++i) {
    const Instruction& instruction = module[i];
    const Op opcode = instruction.opcode();
    if (opcode == spv::OpFunctionParameter ||
        (opcode == spv::OpVariable && instruction.operand(2) == spv::StorageClassFunction)) {
      variables.insert(instruction.operand(1));
    } else if (opcode == spv::OpFunctionCall) {
      for (const uint32_t& word : instruction.words.subspan(kWordsBeforeArguments)) {
        if (const auto found = arguments.find(word); found != arguments.end()) {
          found->second.word_in_call = &word;
        }
      }
    } else if (opcode == spv::OpStore && module[i - 1].opcode() == spv::OpLoad &&
               module[i - 1].operand(1) == instruction.operand(1)) {
      take({.from = module[i - 1].operand(2), .to = instruction.operand(0), .store = i});
    }
  }

  std::vector<uint32_t> kept(words.begin(), words.begin() + kHeaderWords);
  for (size_t i = 0; i < module.size(); ++i) {
    if (!is_dropped[i]) append(kept, module[i]);
  }
  return kept;
}

}  // namespace tilewright::vulkan
