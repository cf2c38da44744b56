// The code that is left for the device: the body of one function.
#pragma once

#include <unordered_map>
#include <vector>

#include "plugins/vulkan/evaluator/declarations.hpp"

namespace tilewright::vulkan {

class Builder {
 public:
  explicit Builder(Declarations& declarations) : declarations_(declarations) {}

  Declarations& declarations() const { return declarations_; }
  Id new_id() { return next_id_++; }

  void emit(Op op, std::span<const uint32_t> operands) { append(code_, op, operands); }
  void emit(Op op, std::initializer_list<uint32_t> operands) { append(code_, op, operands); }
  /// Emits an instruction that has a result, unless that is known, and returns its id. A new one
  /// gets the `decorations` of another.
  Id compute(Op op, Id type, std::span<const uint32_t> operands, Code decorations = {});
  Id compute(Op op, Id type, std::initializer_list<uint32_t> operands) {
    return compute(op, type, std::span(operands.begin(), operands.size()));
  }

  size_t position() const { return code_.size(); }
  void erase_from(size_t position) { code_.resize(position); }
  /// Puts what `write` emits at an earlier position.
  template <class Write>
  void insert(size_t position, const Write& write) {
    Words later(code_.begin() + static_cast<ptrdiff_t>(position), code_.end());
    erase_from(position);
    write();
    code_.insert(code_.end(), later.begin(), later.end());
  }

  struct Result {
    Words decorations, body;
    Id id_bound;
  };
  /// Without dead code, and with ids that follow those of the declarations.
  Result finish() const;

 private:
  /// Far above the declarations' ids and any literal that an instruction of the body has.
  static constexpr Id kFirstId = 1U << 24;

  bool is_own(uint32_t word) const { return word >= kFirstId && word < next_id_; }
  Id known_member(std::span<const uint32_t> composite_and_indices) const;
  std::vector<bool> find_live(Code code) const;

  Declarations& declarations_;
  Id next_id_ = kFirstId;
  Words code_;
  std::unordered_map<Id, std::vector<Id>> members_;  ///< of the composites that were constructed
  std::vector<std::pair<Id, Instruction>> decorations_;
};

}  // namespace tilewright::vulkan
