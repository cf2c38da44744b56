#include "core/dispatch/launch_graph.hpp"

#include <tilewright/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "core/dispatch/bound_launch.hpp"

namespace tilewright::core {
namespace {

using NodeNumbers = std::vector<uint32_t>;

bool has_graphs(const TwPlugin& table) {
  return table.create_graph != nullptr && table.update_graph != nullptr &&
         table.launch_graph != nullptr && table.destroy_graph != nullptr;
}

template <class Visit>
void for_each_address(const Launch& launch, const CallMemory& memory, Visit visit) {
  for (const auto& each : launch.addresses()) visit(resolve(each.place, memory));
  for (const auto& each : launch.tensor_maps()) visit(resolve(each.place, memory));
}

}  // namespace

LaunchGraph::LaunchGraph(Device& device, std::span<const Step> steps) : device_(&device) {
  steps_.reserve(steps.size());
  for (const Step& step : steps) {
    for (const int dependency : step.dependencies) {
      if (dependency >= 0 && dependency < std::ssize(steps_)) continue;
      throw Error(fmt::format("step {} depends on {}, no earlier one", steps_.size(), dependency));
    }
    BoundStep& bound = steps_.emplace_back();
    bound.executable = step.executable;
    bound.operands.assign(step.memory.operands.begin(), step.memory.operands.end());
    bound.memory = step.memory;
    bound.memory.operands = bound.operands;
    bound.first_node = nodes_.size();
    add_nodes(step);
    bound.end_node = nodes_.size();
  }
  if (!nodes_.empty() && has_graphs(device.plugin().table())) create_graph(steps);
}

void LaunchGraph::add_nodes(const Step& step) {
  const Plan& plan = step.executable->plan();
  const size_t packing = plan.packing.size();
  for (size_t i = step.packs ? 0 : packing; i < packing + plan.launches.size(); ++i) {
    const Launch& launch = i < packing ? plan.packing[i] : plan.launches[i - packing];
    if (launch.workgroups() == 0) continue;
    Node& node = nodes_.emplace_back(Node{&launch, step.executable->modules()[i].get()});
    for_each_address(launch, step.memory, [&](Address each) { node.addresses.push_back(each); });
  }
}

void LaunchGraph::create_graph(std::span<const Step> steps) {
  std::deque<BoundLaunch> launches;
  std::deque<NodeNumbers> dependencies;
  std::deque<TwGraphNode> nodes;
  std::vector<const TwGraphNode*> pointers;
  // What to wait for to follow each step. One that launches nothing hands on its own dependencies.
  std::vector<NodeNumbers> ends;
  for (size_t i = 0; i < steps.size(); ++i) {
    NodeNumbers before;
    for (const int step : steps[i].dependencies) {
      before.insert(before.end(), ends[step].begin(), ends[step].end());
    }
    std::ranges::sort(before);
    before.erase(std::unique(before.begin(), before.end()), before.end());
    for (size_t n = steps_[i].first_node; n < steps_[i].end_node; ++n) {
      launches.emplace_back(*nodes_[n].launch, *nodes_[n].module, steps_[i].memory);
      dependencies.push_back(before);
      nodes.push_back({sizeof(TwGraphNode), &launches.back().get(), dependencies.back().data(),
                       dependencies.back().size()});
      pointers.push_back(&nodes.back());
      before = {static_cast<uint32_t>(n)};
    }
    ends.push_back(std::move(before));
  }

  TwGraph* graph = nullptr;
  device_->plugin().call(&TwPlugin::create_graph, device_->handle(), pointers.data(),
                         static_cast<uint32_t>(pointers.size()), &graph);
  graph_.reset(graph, [device = device_](TwGraph* owned) {
    device->plugin().call_to_free(&TwPlugin::destroy_graph, device->handle(), owned);
  });
}

void LaunchGraph::rebind(int step, const CallMemory& memory) {
  BoundStep& bound = steps_.at(step);
  if (memory.operands.size() != bound.operands.size()) {
    throw Error(fmt::format("step {} has {} operands, not {}", step, bound.operands.size(),
                            memory.operands.size()));
  }
  std::ranges::copy(memory.operands, bound.operands.begin());
  bound.memory = memory;
  bound.memory.operands = bound.operands;
  if (!graph_) return;

  for (size_t n = bound.first_node; n < bound.end_node; ++n) {
    Node& node = nodes_[n];
    bool has_moved = false;
    auto address = node.addresses.begin();
    for_each_address(*node.launch, memory, [&](Address each) { has_moved |= each != *address++; });
    if (!has_moved) continue;
    device_->plugin().call(&TwPlugin::update_graph, device_->handle(), graph_.get(),
                           static_cast<uint32_t>(n),
                           &BoundLaunch(*node.launch, *node.module, memory).get());
    address = node.addresses.begin();
    for_each_address(*node.launch, memory, [&](Address each) { *address++ = each; });
  }
}

void LaunchGraph::launch(StreamHandle stream) {
  if (graph_) {
    return device_->plugin().call(&TwPlugin::launch_graph, device_->handle(), stream, graph_.get());
  }
  for (const BoundStep& step : steps_) {
    for (size_t n = step.first_node; n < step.end_node; ++n) {
      device_->launch(stream, BoundLaunch(*nodes_[n].launch, *nodes_[n].module, step.memory).get());
    }
  }
}

}  // namespace tilewright::core
