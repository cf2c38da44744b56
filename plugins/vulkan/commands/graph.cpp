#include "plugins/vulkan/commands/graph.hpp"

#include <algorithm>
#include <utility>

namespace tilewright::vulkan {
namespace {

/// A wave that has not moved for so many replays is recorded again, as after a change of arena.
constexpr int kReplaysToSettle = 64;

}  // namespace

void Graph::add(const Kernel& kernel, const TwLaunch& launch,
                std::span<const uint32_t> dependencies) {
  size_t wave = 0;
  for (const uint32_t node : dependencies) wave = std::max(wave, nodes_.at(node).wave + 1);
  if (wave == waves_.size()) waves_.emplace_back();
  waves_[wave].nodes.push_back(nodes_.size());
  const auto* arguments = static_cast<const std::byte*>(launch.arguments);
  nodes_.push_back(
      {&kernel, launch.workgroups, wave, {arguments, arguments + kernel.argument_bytes}});
}

void Graph::set_arguments(uint32_t node, const void* arguments) {
  std::vector<std::byte>& copy = nodes_.at(node).arguments;
  std::copy_n(static_cast<const std::byte*>(arguments), copy.size(), copy.begin());
  Wave& wave = waves_[nodes_[node].wave];
  if (!std::exchange(wave.moves, true)) is_recorded_ = false;
  wave.replays_in_place = 0;
}

void Graph::replay(const Context& context, Queue& queue) {
  if (waves_.empty()) return;
  for (size_t i = 1; i + 1 < waves_.size(); ++i) {
    Wave& wave = waves_[i];
    if (wave.moves && ++wave.replays_in_place > kReplaysToSettle) wave.moves = is_recorded_ = false;
  }
  if (!is_recorded_) record(context, queue);
  Commands& batch = queue.batch();
  for (const Wave& wave : waves_) {
    if (wave.moves) dispatch(wave, batch);
    if (wave.recording) batch.execute(*wave.recording, /*counts_as=*/wave.recording->count());
  }
}

void Graph::dispatch(Commands& commands) const {
  for (const Wave& wave : waves_) dispatch(wave, commands);
}

void Graph::record(const Context& context, Queue& queue) {
  for (Wave& wave : waves_) {
    if (wave.recording) queue.retire(std::exchange(wave.recording, nullptr));
  }
  // These read the inputs and write the outputs. Leaving them out now spares a second recording.
  waves_.front().moves = waves_.back().moves = true;
  for (auto wave = waves_.begin(); wave != waves_.end(); ++wave) {
    if (wave->moves) continue;
    wave->recording = std::make_shared<Commands>(context, VK_COMMAND_BUFFER_LEVEL_SECONDARY);
    Commands& recording = *wave->recording;
    recording.begin();
    for (; !wave->moves; ++wave) dispatch(*wave, recording);
    recording.end();
  }
  is_recorded_ = true;
}

void Graph::dispatch(const Wave& wave, Commands& commands) const {
  for (const uint32_t number : wave.nodes) {
    const Node& node = nodes_[number];
    commands.dispatch(*node.kernel, node.arguments.data(), node.workgroups);
  }
  commands.order_dispatches();
}

}  // namespace tilewright::vulkan
