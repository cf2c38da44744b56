#include <algorithm>
#include <utility>

#include "graph/passes/passes.hpp"

namespace tilewright::graph {

Dataflow remove_dead_nodes(Dataflow flow) {
  std::vector<bool> is_needed(flow.values.size());
  for (const ValueId value : flow.outputs) is_needed[value] = true;
  std::vector<Node> nodes = std::exchange(flow.nodes, {});
  std::ranges::reverse(nodes);
  for (Node& node : nodes) {
    if (std::ranges::none_of(node.outputs, [&](ValueId value) { return is_needed[value]; })) {
      continue;
    }
    for (const Node::Input& input : node.inputs) is_needed[input.value] = true;
    flow.nodes.push_back(std::move(node));
  }
  std::ranges::reverse(flow.nodes);
  return flow;
}

}  // namespace tilewright::graph
