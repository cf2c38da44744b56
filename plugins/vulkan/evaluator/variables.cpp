#include "plugins/vulkan/evaluator/variables.hpp"

namespace tilewright::vulkan {

Pointer Variables::add(Id type) {
  const Pointer whole{variables_.size(), type, leaves_.size(), declarations_.type(type).leaves};
  variables_.push_back({type, whole.first_leaf});
  leaves_.resize(whole.first_leaf + whole.leaves);
  return whole;
}

Pointer Variables::part_of(Pointer whole, std::span<const Id> indices, Id type) const {
  for (const Id id : indices) {
    whole.indices.push_back(id);
    const auto& members = declarations_.type(whole.type).members;
    const std::optional<Integer> index = declarations_.integer(id);
    whole.is_exact = whole.is_exact && index && index->value < members.size();
    if (!whole.is_exact) continue;
    whole.type = members[index->value].type;
    whole.first_leaf += members[index->value].first_leaf;
    whole.leaves = declarations_.type(whole.type).leaves;
  }
  whole.type = type;
  return whole;
}

Id Variables::address_of(const Pointer& pointer) {
  Id& whole = variables_[pointer.variable].id;
  if (whole == 0) whole = builder_.new_id();
  Words operands = {whole};
  operands.insert(operands.end(), pointer.indices.begin(), pointer.indices.end());
  return builder_.compute(spv::OpAccessChain, declarations_.local_pointer_to(pointer.type),
                          operands);
}

Id Variables::load(const Pointer& pointer) {
  return pointer.is_exact ? load(pointer.type, pointer.first_leaf)
                          : builder_.compute(spv::OpLoad, pointer.type, {address_of(pointer)});
}

void Variables::store(const Pointer& pointer, Id value) {
  if (pointer.is_exact) return store(pointer.type, pointer.first_leaf, value);
  builder_.emit(spv::OpStore, {address_of(pointer), value});
  forget(pointer);
}

Id Variables::load(Id type, size_t first_leaf) {
  const auto& members = declarations_.type(type).members;
  if (members.empty()) {
    if (leaves_[first_leaf].value == 0) {
      learn(first_leaf, builder_.compute(spv::OpLoad, type, {pointer_to(first_leaf)}));
    }
    return leaves_[first_leaf].value;
  }
  std::vector<Id> values;
  values.reserve(members.size());
  for (const Type::Member& each : members)
    values.push_back(load(each.type, first_leaf + each.first_leaf));
  return builder_.compute(spv::OpCompositeConstruct, type, values);
}

void Variables::store(Id type, size_t first_leaf, Id value) {
  const auto& members = declarations_.type(type).members;
  if (members.empty()) {
    builder_.emit(spv::OpStore, {pointer_to(first_leaf), value});
    learn(first_leaf, value);
  }
  for (uint32_t index = 0; const Type::Member& each : members) {
    store(each.type, first_leaf + each.first_leaf,
          builder_.compute(spv::OpCompositeExtract, each.type, {value, index++}));
  }
}

Id Variables::pointer_to(size_t leaf) {
  if (leaves_[leaf].pointer == 0) leaves_[leaf].pointer = builder_.new_id();
  return leaves_[leaf].pointer;
}

void Variables::learn(size_t leaf, Id value) {
  leaves_[leaf].value = value;
  learnt_.push_back(leaf);
}

void Variables::forget(const Pointer& pointer) {
  for (Leaf& leaf : std::span(leaves_).subspan(pointer.first_leaf, pointer.leaves)) leaf.value = 0;
}

void Variables::forget_since(size_t checkpoint) {
  for (const size_t leaf : std::span(learnt_).subspan(checkpoint)) leaves_[leaf].value = 0;
  learnt_.resize(checkpoint);
}

void Variables::declare_leaves(Id whole, Id type, size_t first_leaf, std::vector<Id>& indices) {
  const auto& members = declarations_.type(type).members;
  for (uint32_t index = 0; const Type::Member& each : members) {
    indices.push_back(whole != 0 ? declarations_.word(index++) : 0);
    declare_leaves(whole, each.type, first_leaf + each.first_leaf, indices);
    indices.pop_back();
  }
  const Id pointer = leaves_[first_leaf].pointer;
  if (!members.empty() || pointer == 0) return;
  const Id pointer_type = declarations_.local_pointer_to(type);
  if (whole == 0)
    return builder_.emit(spv::OpVariable, {pointer_type, pointer, spv::StorageClassFunction});
  Words operands = {pointer_type, pointer, whole};
  operands.insert(operands.end(), indices.begin(), indices.end());
  builder_.emit(spv::OpAccessChain, operands);
}

void Variables::declare() {
  std::vector<Id> indices;
  for (const Variable& each : variables_) {
    if (each.id == 0) {
      declare_leaves(0, each.type, each.first_leaf, indices);
    } else {
      builder_.emit(spv::OpVariable, {declarations_.local_pointer_to(each.type), each.id,
                                      spv::StorageClassFunction});
    }
  }
  for (const Variable& each : variables_) {
    if (each.id != 0) declare_leaves(each.id, each.type, each.first_leaf, indices);
  }
}

}  // namespace tilewright::vulkan
