// Batches of commands on their way through a VkQueue, and the objects that have to outlive them.
#pragma once

#include <functional>
#include <vector>

#include "plugins/vulkan/commands/commands.hpp"

namespace tilewright::vulkan {

/// Batches are numbered from 1, and finish in order.
using BatchNumber = uint64_t;

/// All but `wait_for` is called under the device's lock.
class Queue {
 public:
  /// `set_locked` guards a queue that the application also submits to. It may be empty.
  Queue(const Context& context, VkQueue handle, std::function<void(bool)> set_locked);
  ~Queue();

  /// The batch that is being filled.
  Commands& batch();
  /// The batch that holds the latest command.
  BatchNumber latest() const { return submitted_ + (open_ != nullptr ? 1 : 0); }
  /// Submits the open batch, if there is one.
  void flush();
  void wait_for(BatchNumber number) const;

  /// Destroys `object` once every command so far has finished.
  void retire(std::shared_ptr<void> object);
  void retire(Buffer buffer);
  /// A retired device buffer of that size. Commands run in order, so later ones may have it.
  std::optional<Buffer> revive(uint64_t bytes);
  uint64_t retired_bytes() const { return retired_bytes_; }
  /// Destroys what finished batches were holding.
  void collect();

 private:
  /// Not a deque, which goes on allocating however short it stays.
  template <class Item>
  using Waiting = std::vector<std::pair<BatchNumber, Item>>;

  const Context& context_;
  VkQueue handle_;
  std::function<void(bool)> set_locked_;
  Owned<VkSemaphore> finished_;  ///< its value is the last batch that has
  BatchNumber submitted_ = 0;
  std::unique_ptr<Commands> open_;
  std::vector<std::unique_ptr<Commands>> idle_;
  Waiting<std::unique_ptr<Commands>> running_;
  Waiting<std::shared_ptr<void>> retired_objects_;
  Waiting<Buffer> retired_buffers_;
  uint64_t retired_bytes_ = 0;
};

}  // namespace tilewright::vulkan
