// Local variables, taken apart into their leaves. Every store is emitted, but a load only where the
// leaf's value is not known, so most stores end up as dead code, and no phi is ever needed.
#pragma once

#include <vector>

#include "plugins/vulkan/evaluator/builder.hpp"

namespace tilewright::vulkan {

/// To a local variable, or to a part of one.
struct Pointer {
  size_t variable;
  Id type;                    ///< of what it points to
  size_t first_leaf, leaves;  ///< those that it may reach
  std::vector<Id> indices;
  bool is_exact = true;  ///< whether it reaches all of them, its indices being constants
};

class Variables {
 public:
  explicit Variables(Builder& builder) : builder_(builder), declarations_(builder.declarations()) {}

  Pointer add(Id type);
  /// What OpAccessChain gives. `type` is the part's.
  Pointer part_of(Pointer whole, std::span<const Id> indices, Id type) const;

  Id load(const Pointer& pointer);
  void store(const Pointer& pointer, Id value);
  /// An id for the pointer. Its variable then stays in one piece.
  Id address_of(const Pointer& pointer);

  void forget(const Pointer& pointer);
  /// What was learnt inside a branch or a loop does not hold after it.
  size_t checkpoint() const { return learnt_.size(); }
  void forget_since(size_t checkpoint);

  /// Emits the variables, and then the pointers to leaves, which belong at the function's start.
  void declare();

 private:
  struct Variable {
    Id type;
    size_t first_leaf;
    Id id = 0;  ///< if it stays in one piece. Otherwise each leaf is a variable
  };
  struct Leaf {
    Id pointer = 0;
    Id value = 0;  ///< if it is known
  };

  Id load(Id type, size_t first_leaf);
  void store(Id type, size_t first_leaf, Id value);
  Id pointer_to(size_t leaf);
  void learn(size_t leaf, Id value);
  void declare_leaves(Id whole, Id type, size_t first_leaf, std::vector<Id>& indices);

  Builder& builder_;
  Declarations& declarations_;
  std::vector<Variable> variables_;
  std::vector<Leaf> leaves_;
  std::vector<size_t> learnt_;  ///< leaves, in the order in which they became known
};

}  // namespace tilewright::vulkan
