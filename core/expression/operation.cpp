#include "core/expression/operation.hpp"

#include <algorithm>

namespace tilewright::core {

// Never destroyed: a tuner's thread may still be planning while the process exits.
const std::vector<const Operation*>& all_operations() {
  static const auto* const all = [] {
    auto* rows = new std::vector<const Operation*>;
    for (const auto table : {basic_operations(), function_operations(), activation_operations()}) {
      for (const Operation& operation : table) rows->push_back(&operation);
    }
    return rows;
  }();
  return *all;
}

const Operation* find_operation(std::string_view name) {
  const auto found = std::ranges::find(all_operations(), name, &Operation::name);
  return found != all_operations().end() ? *found : nullptr;
}

}  // namespace tilewright::core
