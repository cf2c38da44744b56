// A channel shuffle views an axis as [groups, rest], swaps the two, and joins them again, which
// takes a copy. If each group is one part of a concatenation, the parts can be written where the
// shuffle would move them.
#include <utility>

#include "graph/passes/passes.hpp"
#include "graph/views.hpp"

namespace tilewright::graph {
namespace {

/// Whether the two views make [..., rest, parts, ...] of a concatenation of equal parts.
bool swaps_parts(const Dataflow& flow, const Node& concat, const Node& split, const Node& swap) {
  const Dims& part = flow.spec(concat.inputs[0].value).shape;
  for (const Node::Input& input : concat.inputs) {
    if (flow.spec(input.value).shape != part) return false;
  }
  const TensorSpec& grouped = flow.spec(split.outputs[0]);
  const int axis = axis_of(concat, part.size());
  if (grouped.rank() != part.size() + 1 || grouped.elements() == 0 ||
      grouped.shape[axis] != std::ssize(concat.inputs)) {
    return false;
  }
  const Dims dims = integers_of(swap, "dims");
  for (int i = 0; i < grouped.rank(); ++i) {
    const int swapped = i == axis ? i + 1 : i == axis + 1 ? axis : i;
    if ((dims[i] + grouped.rank()) % grouped.rank() != swapped) return false;
    if (i != axis && grouped.shape[i] != part[i < axis ? i : i - 1]) return false;
  }
  return true;
}

}  // namespace

Dataflow interleave_shuffles(Dataflow flow) {
  const Uses uses(flow);
  const auto feeding = [&](const Node* node, std::string_view op) -> const Node* {
    if (node == nullptr || uses.only_reader(node->inputs[0].value) == Uses::kNoNode) return nullptr;
    const Node* producer = uses.producer_of(flow, node->inputs[0].value);
    return producer != nullptr && producer->op == op ? producer : nullptr;
  };
  for (Node& node : flow.nodes) {
    if (node.op != "reshape") continue;
    const Node* swap = feeding(&node, "permute");
    const Node* split = feeding(swap, "reshape");
    const Node* concat = feeding(split, "concat");
    if (concat == nullptr || is_interleaved(*concat) ||
        !swaps_parts(flow, *concat, *split, *swap) ||
        flow.spec(concat->outputs[0]).shape != flow.spec(node.outputs[0]).shape) {
      continue;
    }
    node.op = "concat";
    node.inputs = concat->inputs;
    node.parameters = concat->parameters;
    node.parameters["interleaved"] = "true";
  }
  return remove_dead_nodes(std::move(flow));
}

}  // namespace tilewright::graph
