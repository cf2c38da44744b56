// A module's types and constants, and those that the evaluator adds.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "plugins/vulkan/spirv/instructions.hpp"

namespace tilewright::vulkan {

/// Vectors, arrays and structs have members. Any other type is a leaf, cooperative matrices too.
struct Type {
  struct Member {
    Id type;
    uint32_t first_leaf;
  };

  int bits = 0;  ///< of an integer; 1 for a bool, and 0 for the rest
  bool is_void = false;
  Id pointee = 0;
  std::vector<Member> members;
  uint32_t leaves = 1;
};

/// An integer constant, or a bool.
struct Integer {
  uint64_t value;  ///< zero-extended
  int bits;

  int64_t as_signed() const { return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits); }
};

class Declarations {
 public:
  /// `globals` is all that comes before the module's first function.
  Declarations(Code globals, Id id_bound);

  const Type& type(Id id) const { return types_.at(id); }
  /// Whether it starts with a type and a result's id.
  bool has_result(const Instruction& instruction) const {
    return types_.contains(instruction.operand(0));
  }
  std::optional<Integer> integer(Id id) const;
  /// Empty unless `id` is a constant of a type that has members.
  std::span<const Id> members(Id id) const;

  // These find a declaration, or add it.

  /// A bool, or an integer of 32 or 64 bits, with the low bits of `value`.
  Id constant(Id type, uint64_t value);
  Id boolean(bool value) { return constant(integer_type(1), value); }
  Id word(uint32_t value) { return constant(integer_type(32), value); }
  Id integer_type(int bits);
  Id local_pointer_to(Id pointee);

  const Words& added() const { return added_; }
  Id id_bound() const { return next_id_; }

 private:
  void read(const Instruction& instruction);
  void read_type(const Instruction& instruction);
  Id add(Op op, std::initializer_list<uint32_t> operands);

  Id next_id_;
  Words added_;
  std::unordered_map<Id, Type> types_;
  std::unordered_map<Id, Integer> integers_;
  std::unordered_map<Id, std::span<const Id>> members_;
  std::map<std::pair<Id, uint64_t>, Id> constants_;  ///< by type and value
  std::map<int, Id> integer_types_;                  ///< by bits
  std::unordered_map<Id, Id> local_pointers_;        ///< by pointee
};

}  // namespace tilewright::vulkan
