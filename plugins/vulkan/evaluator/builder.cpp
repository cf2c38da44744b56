#include "plugins/vulkan/evaluator/builder.hpp"

#include "plugins/vulkan/evaluator/folding.hpp"

namespace tilewright::vulkan {
namespace {

bool has_no_effect(Op op) {
  const auto is_between = [&](Op first, Op last) { return op >= first && op <= last; };
  return op == spv::OpVariable || op == spv::OpLoad || op == spv::OpAccessChain ||
         is_between(spv::OpVectorExtractDynamic, spv::OpTranspose) ||  // composites
         is_between(spv::OpConvertFToU, spv::OpBitCount);  // conversions, arithmetic and logic
}

}  // namespace

Id Builder::known_member(std::span<const uint32_t> composite_and_indices) const {
  Id value = composite_and_indices[0];
  for (const uint32_t index : composite_and_indices.subspan(1)) {
    const auto found = members_.find(value);
    const auto members = found != members_.end() ? found->second : declarations_.members(value);
    if (index >= members.size()) return 0;
    value = members[index];
  }
  return value;
}

Id Builder::compute(Op op, Id type, std::span<const uint32_t> operands, Code decorations) {
  const Id known = op == spv::OpCompositeExtract ? known_member(operands)
                                                 : fold(declarations_, op, type, operands);
  if (known != 0) return known;

  const Id id = new_id();
  code_.insert(code_.end(), {first_word(op, operands.size() + 2), type, id});
  code_.insert(code_.end(), operands.begin(), operands.end());
  for (const Instruction& each : decorations) decorations_.emplace_back(id, each);
  // A vector may also be made of shorter ones.
  if (op == spv::OpCompositeConstruct &&
      operands.size() == declarations_.type(type).members.size()) {
    members_[id].assign(operands.begin(), operands.end());
  }
  return id;
}

// An instruction lives if it has an effect, or gives a live one its value. A store to a variable of
// the function counts as giving that its value.
std::vector<bool> Builder::find_live(Code code) const {
  std::vector<std::vector<size_t>> sources(next_id_ - kFirstId);
  std::vector<size_t> pending;
  for (size_t i = 0; i < code.size(); ++i) {
    const Instruction& each = code[i];
    const auto is_variable = [&](Id id) {
      return is_own(id) && !sources[id - kFirstId].empty() &&
             code[sources[id - kFirstId].front()].opcode() == spv::OpVariable;
    };
    if (has_no_effect(each.opcode())) {
      sources[each.operand(1) - kFirstId].push_back(i);
    } else if (each.opcode() == spv::OpStore && is_variable(each.operand(0))) {
      sources[each.operand(0) - kFirstId].push_back(i);
    } else {
      pending.push_back(i);
    }
  }

  std::vector<bool> is_live(code.size());
  while (!pending.empty()) {
    const size_t next = pending.back();
    pending.pop_back();
    is_live[next] = true;
    for (const uint32_t word : code[next].operands_from(0)) {
      if (!is_own(word)) continue;
      for (const size_t each : std::exchange(sources[word - kFirstId], {})) pending.push_back(each);
    }
  }
  return is_live;
}

Builder::Result Builder::finish() const {
  const std::vector<Instruction> code = split_instructions(code_);
  const std::vector<bool> is_live = find_live(code);

  Result result{.id_bound = declarations_.id_bound()};
  std::vector<Id> final_ids(next_id_ - kFirstId);
  const auto renumbered = [&](uint32_t word) {
    if (!is_own(word)) return word;
    Id& id = final_ids[word - kFirstId];
    if (id == 0) id = result.id_bound++;
    return id;
  };
  for (size_t i = 0; i < code.size(); ++i) {
    if (!is_live[i]) continue;
    result.body.push_back(code[i].words[0]);
    for (const uint32_t word : code[i].operands_from(0)) result.body.push_back(renumbered(word));
  }
  for (const auto& [target, decoration] : decorations_) {
    const Id id = final_ids[target - kFirstId];
    if (id == 0) continue;
    const size_t start = result.decorations.size();
    append(result.decorations, decoration);
    result.decorations[start + 1] = id;
  }
  return result;
}

}  // namespace tilewright::vulkan
