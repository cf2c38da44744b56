#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/dispatch/executable.hpp"

namespace tilewright::core {

/// What plans have packed from an operator's constant weights. Safe from any thread.
class PackedWeights {
 public:
  /// Nothing until `add` has been called for these weights, and an executable that packs alike.
  std::shared_ptr<void> find(const std::shared_ptr<const Executable>& executable, Address weights);
  /// `packed` is complete, and so ready for any stream.
  void add(const std::shared_ptr<const Executable>& executable, Address weights,
           std::shared_ptr<void> packed);

 private:
  struct Entry {
    std::weak_ptr<const Module> kernel;  ///< the packing's first, which all its users hold
    std::string packing_digest;
    Address weights;
    std::shared_ptr<void> packed;
  };

  std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace tilewright::core
