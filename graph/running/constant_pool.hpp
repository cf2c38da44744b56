#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "core/dispatch/executable.hpp"
#include "graph/passes/choose_layouts.hpp"

namespace tilewright::graph {

struct Source;

/// A network's constants and packed weights on its devices, shared by the programs of all its
/// shapes for as long as one holds them. What it returns is ready for any stream, and it disturbs
/// no capture. Safe from any thread.
class ConstantPool {
 public:
  using Memory = std::shared_ptr<void>;

  /// Throws InvalidArgument unless each of the caller's `resident` tensors fits its constant.
  ConstantPool(const Source& source, const std::map<std::string, Tensor>& resident);

  /// The resident tensor, if it is on that device and in the buffer's layout, or else a copy.
  Memory upload(core::Device& device, const Buffer& buffer);
  /// What the executable's packing makes of `weights`, which is its operand `slot`.
  Memory pack(core::Device& device, const core::Executable& executable, int slot,
              const Buffer& weights, int64_t offset);
  bool is_empty();

 private:
  using Fill = std::function<void(core::StreamHandle, core::Address)>;

  struct Entry {
    std::mutex mutex;  ///< held while the memory is filled
    std::weak_ptr<void> memory;
  };

  std::shared_ptr<Entry> entry_of(const core::Device& device, const std::string& key);
  Memory find_or_fill(core::Device& device, const std::string& key, int64_t bytes,
                      const Fill& fill);

  std::map<std::string, std::shared_ptr<Tensor>> resident_;  ///< by their constants' keys
  std::mutex mutex_;
  std::map<std::pair<const core::Device*, std::string>, std::shared_ptr<Entry>> entries_;
};

}  // namespace tilewright::graph
