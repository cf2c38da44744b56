// A value can lie in only one concatenation, and is copied into any other. A DenseNet joins
// (a, b), then (a, b, c), and so on. Once each holds the one before it, all share one buffer.
#include <map>
#include <utility>

#include "graph/passes/passes.hpp"
#include "graph/views.hpp"

namespace tilewright::graph {

Dataflow nest_concats(Dataflow flow) {
  std::map<std::pair<int, std::vector<ValueId>>, ValueId> joined;  // by axis and parts
  for (Node& node : flow.nodes) {
    if (!is_concat(node)) continue;
    const int axis = axis_of(node, flow.spec(node.outputs[0]).rank());
    const std::vector<ValueId> parts = values_read_by(node);
    for (auto length = std::ssize(parts); length > 0; --length) {
      const auto earlier = joined.find({axis, {parts.begin(), parts.begin() + length}});
      if (earlier == joined.end()) continue;
      node.inputs.erase(node.inputs.begin() + 1, node.inputs.begin() + length);
      node.inputs[0].value = earlier->second;
      break;
    }
    joined[{axis, parts}] = node.outputs[0];
  }
  return flow;
}

}  // namespace tilewright::graph
