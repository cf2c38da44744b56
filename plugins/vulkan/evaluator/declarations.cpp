#include "plugins/vulkan/evaluator/declarations.hpp"

namespace tilewright::vulkan {
namespace {

uint64_t low_bits(uint64_t value, int bits) { return value << (64 - bits) >> (64 - bits); }

}  // namespace

Declarations::Declarations(Code globals, Id id_bound) : next_id_(id_bound) {
  for (const Instruction& each : globals) read(each);
}

void Declarations::read(const Instruction& instruction) {
  if (instruction.declares_type()) return read_type(instruction);
  const Op op = instruction.opcode();
  const Id type_id = instruction.operand(0);
  const Id id = instruction.operand(1);
  if (op == spv::OpConstantComposite && !type(type_id).members.empty()) {
    members_[id] = instruction.operands_from(2);
  }
  const bool is_bool = op == spv::OpConstantTrue || op == spv::OpConstantFalse;
  if (is_bool || (op == spv::OpConstant && type(type_id).bits > 0)) {
    const uint64_t literal = uint64_t{instruction.operand(3)} << 32 | instruction.operand(2);
    const int bits = type(type_id).bits;
    integers_[id] = {is_bool ? op == spv::OpConstantTrue : low_bits(literal, bits), bits};
    constants_[{type_id, integers_[id].value}] = id;
  }
}

void Declarations::read_type(const Instruction& instruction) {
  const Id id = instruction.operand(0);
  Type& declared = types_[id];
  declared.is_void = instruction.opcode() == spv::OpTypeVoid;
  std::vector<Id> members;
  switch (instruction.opcode()) {
    case spv::OpTypeBool:
    case spv::OpTypeInt:
      declared.bits = std::max(static_cast<int>(instruction.operand(1)), 1);
      integer_types_[declared.bits] = id;
      break;
    case spv::OpTypePointer:
      declared.pointee = instruction.operand(2);
      if (instruction.operand(1) == spv::StorageClassFunction)
        local_pointers_[declared.pointee] = id;
      break;
    case spv::OpTypeVector:
      members.assign(instruction.operand(2), instruction.operand(1));
      break;
    case spv::OpTypeArray:
      if (const auto length = integer(instruction.operand(2))) {
        members.assign(length->value, instruction.operand(1));
      }
      break;
    case spv::OpTypeStruct:
      members.assign(instruction.operands_from(1).begin(), instruction.operands_from(1).end());
      break;
    default:
      break;
  }
  if (!members.empty()) declared.leaves = 0;
  for (const Id member : members) {
    declared.members.push_back({member, declared.leaves});
    declared.leaves += types_[member].leaves;  // a pointer may be declared later
  }
}

std::optional<Integer> Declarations::integer(Id id) const {
  const auto found = integers_.find(id);
  return found != integers_.end() ? std::optional(found->second) : std::nullopt;
}

std::span<const Id> Declarations::members(Id id) const {
  const auto found = members_.find(id);
  return found != members_.end() ? found->second : std::span<const Id>();
}

Id Declarations::add(Op op, std::initializer_list<uint32_t> operands) {
  const size_t start = added_.size();
  append(added_, op, operands);
  read({std::span(added_).subspan(start)});
  return next_id_++;
}

Id Declarations::constant(Id type_id, uint64_t value) {
  const Type& of = type(type_id);
  const Integer integer{low_bits(value, of.bits), of.bits};
  if (const auto found = constants_.find({type_id, integer.value}); found != constants_.end()) {
    return found->second;
  }
  if (of.bits == 1) {
    return add(integer.value != 0 ? spv::OpConstantTrue : spv::OpConstantFalse,
               {type_id, next_id_});
  }
  const auto low = static_cast<uint32_t>(value), high = static_cast<uint32_t>(value >> 32);
  return of.bits == 32 ? add(spv::OpConstant, {type_id, next_id_, low})
                       : add(spv::OpConstant, {type_id, next_id_, low, high});
}

Id Declarations::integer_type(int bits) {
  if (const auto found = integer_types_.find(bits); found != integer_types_.end())
    return found->second;
  return bits == 1 ? add(spv::OpTypeBool, {next_id_})
                   : add(spv::OpTypeInt, {next_id_, static_cast<uint32_t>(bits), 0});
}

Id Declarations::local_pointer_to(Id pointee) {
  const auto found = local_pointers_.find(pointee);
  return found != local_pointers_.end()
             ? found->second
             : add(spv::OpTypePointer, {next_id_, spv::StorageClassFunction, pointee});
}

}  // namespace tilewright::vulkan
