// Launches in waves. A node's wave is the one after the latest of its dependencies', so the nodes
// of a wave need no barrier between them.
//
// The waves are recorded once, in a secondary command buffer. Its push constants cannot be changed,
// so a wave whose arguments move, as the caller's tensors do, stays out and is dispatched each
// time.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "plugins/vulkan/commands/queue.hpp"

namespace tilewright::vulkan {

/// Destroyed, and all but `add` and `set_arguments` called, under the device's lock.
class Graph {
 public:
  /// `kernel` is that of `launch`.
  void add(const Kernel& kernel, const TwLaunch& launch, std::span<const uint32_t> dependencies);
  void set_arguments(uint32_t node, const void* arguments);
  /// Appends the graph to the queue's open batch.
  void replay(const Context& context, Queue& queue);
  /// For a capture, which may be a secondary command buffer itself and so can execute no other.
  void dispatch(Commands& commands) const;

 private:
  struct Node {
    const Kernel* kernel;
    uint32_t workgroups;
    size_t wave;
    std::vector<std::byte> arguments;
  };
  struct Wave {
    std::vector<uint32_t> nodes;
    bool moves = false;
    int replays_in_place = 0;  ///< since it last moved
    /// Of this wave and those after it, up to the next that moves. Only the first of them has it.
    std::shared_ptr<Commands> recording;
  };

  void record(const Context& context, Queue& queue);
  void dispatch(const Wave& wave, Commands& commands) const;

  std::vector<Node> nodes_;
  std::vector<Wave> waves_;
  bool is_recorded_ = false;
};

}  // namespace tilewright::vulkan
