#include "core/dispatch/packed_weights.hpp"

namespace tilewright::core {

std::shared_ptr<void> PackedWeights::find(const std::shared_ptr<const Executable>& executable,
                                          Address weights) {
  const std::lock_guard lock(mutex_);
  for (const Entry& entry : entries_) {
    if (entry.weights == weights && entry.packing_digest == executable->packing_digest()) {
      return entry.packed;
    }
  }
  return nullptr;
}

void PackedWeights::add(const std::shared_ptr<const Executable>& executable, Address weights,
                        std::shared_ptr<void> packed) {
  constexpr size_t kMostEntries = 64;
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [](const Entry& entry) { return entry.kernel.expired(); });
  if (entries_.size() == kMostEntries) entries_.erase(entries_.begin());
  entries_.push_back(
      {executable->modules().front(), executable->packing_digest(), weights, std::move(packed)});
}

}  // namespace tilewright::core
