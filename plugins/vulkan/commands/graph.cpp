#include "plugins/vulkan/commands/graph.hpp"

#include <algorithm>

namespace tilewright::vulkan {

void Graph::add(const Kernel& kernel, const TwLaunch& launch,
                std::span<const uint32_t> dependencies) {
  size_t wave = 0;
  for (const uint32_t node : dependencies) wave = std::max(wave, nodes_.at(node).wave + 1);
  if (wave == waves_.size()) waves_.emplace_back();
  waves_[wave].push_back(nodes_.size());
  nodes_.push_back(
      {&kernel, launch.workgroups, wave, std::vector<std::byte>(kernel.argument_bytes)});
  set_arguments(nodes_.size() - 1, launch.arguments);
}

void Graph::set_arguments(uint32_t node, const void* arguments) {
  std::vector<std::byte>& copy = nodes_.at(node).arguments;
  std::copy_n(static_cast<const std::byte*>(arguments), copy.size(), copy.begin());
}

void Graph::record(Commands& commands) const {
  for (const std::vector<uint32_t>& wave : waves_) {
    for (const uint32_t number : wave) {
      const Node& node = nodes_[number];
      commands.dispatch(*node.kernel, node.arguments.data(), node.workgroups);
    }
    commands.order_dispatches();
  }
}

}  // namespace tilewright::vulkan
