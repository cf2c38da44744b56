// Launches in waves. A node's wave is the one after the latest of its dependencies', so the nodes
// of a wave need no barrier between them. It is recorded anew for each launch: a command buffer's
// push constants cannot be changed, and the application's may be a secondary one, which executes no
// other.
#pragma once

#include <span>
#include <vector>

#include "plugins/vulkan/commands/commands.hpp"

namespace tilewright::vulkan {

class Graph {
 public:
  /// `kernel` is that of `launch`.
  void add(const Kernel& kernel, const TwLaunch& launch, std::span<const uint32_t> dependencies);
  void set_arguments(uint32_t node, const void* arguments);
  void record(Commands& commands) const;

 private:
  struct Node {
    const Kernel* kernel;
    uint32_t workgroups;
    size_t wave;
    std::vector<std::byte> arguments;
  };

  std::vector<Node> nodes_;
  std::vector<std::vector<uint32_t>> waves_;
};

}  // namespace tilewright::vulkan
