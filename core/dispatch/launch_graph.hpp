// Many executables with their dependencies, submitted as one.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/dispatch/executable.hpp"

namespace tilewright::core {

/// Steps may overlap wherever neither depends on the other, so two that share memory which one of
/// them writes, scratch and counters included, need a path between them. A plugin without graphs
/// gets the launches in order. One thread at a time may use it.
class LaunchGraph {
 public:
  struct Step {
    std::shared_ptr<const Executable> executable;
    bool packs = false;  ///< whether the plan's packing runs first
    CallMemory memory;
    std::vector<int> dependencies;  ///< earlier steps
  };

  /// Copies what it needs.
  LaunchGraph(Device& device, std::span<const Step> steps);
  LaunchGraph(LaunchGraph&&) = default;

  /// New addresses for later launches; those submitted or captured already keep theirs. It
  /// allocates nothing, and does next to nothing if no address has changed.
  void rebind(int step, const CallMemory& memory);
  /// In stream order as a whole, on any stream. It allocates nothing. If the stream is being
  /// captured, the caller keeps the executables and the memory with the capture.
  void launch(StreamHandle stream);

 private:
  struct Node {
    const Launch* launch;
    const Module* module;
    std::vector<Address> addresses;  ///< those that the plugin's graph has for it
  };
  struct BoundStep {
    std::shared_ptr<const Executable> executable;
    std::vector<Address> operands;
    CallMemory memory;  ///< with those operands
    size_t first_node = 0;
    size_t end_node = 0;
  };

  void add_nodes(const Step& step);
  void create_graph(std::span<const Step> steps);

  Device* device_;
  std::vector<BoundStep> steps_;
  std::vector<Node> nodes_;
  std::shared_ptr<TwGraph> graph_;  ///< null if the plugin has none
};

}  // namespace tilewright::core
