#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "core/dispatch/executable.hpp"
#include "graph/passes/choose_layouts.hpp"

namespace tilewright::graph {

/// A network's constants and packed weights on its devices, shared by the programs of all its
/// shapes for as long as one holds them. What it returns is ready for any stream, and it disturbs
/// no capture. Safe from any thread.
class ConstantPool {
 public:
  using Memory = std::shared_ptr<void>;

  Memory upload(core::Device& device, const Buffer& buffer);
  /// What the executable's packing makes of `weights`, which is its operand `slot`.
  Memory pack(core::Device& device, const core::Executable& executable, int slot,
              const Buffer& weights, int64_t offset);

 private:
  using Fill = std::function<void(core::StreamHandle, core::Address)>;

  Memory find_or_fill(core::Device& device, const std::string& key, int64_t bytes,
                      const Fill& fill);

  std::recursive_mutex mutex_;  ///< a packing uploads its weights
  std::map<std::pair<const core::Device*, std::string>, std::weak_ptr<void>> memories_;
};

}  // namespace tilewright::graph
