// Nodes that a pass makes while it walks the graph. They wait here, so that its references into the
// graph stay valid.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "graph/views.hpp"

namespace tilewright::graph {

class NewNodes {
 public:
  bool empty() const { return nodes_.empty(); }

  /// Both return the node's first output.
  ValueId add(Node node) { return nodes_.emplace_back(std::move(node)).outputs[0]; }
  ValueId view(Dataflow& flow, std::string op, ValueId input, const Dims& list) {
    return add(make_view(flow, std::move(op), input, list));
  }

  void insert_into(Dataflow& flow) {
    for (Node& node : std::exchange(nodes_, {})) flow.nodes.push_back(std::move(node));
    sort_nodes(flow, values_read_by);
  }

 private:
  std::vector<Node> nodes_;
};

}  // namespace tilewright::graph
