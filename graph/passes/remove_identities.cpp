// Models resize to "the size of the skip connection" and pad "to a multiple of eight" whether or
// not anything is left to do. At the shapes where nothing is, the node goes.
#include <algorithm>
#include <map>
#include <utility>

#include "graph/operators.hpp"
#include "graph/passes/passes.hpp"
#include "ops/syntax/items.hpp"
#include "ops/syntax/literals.hpp"

namespace tilewright::graph {
namespace {

using core::Expression;

bool lists_only(const Node& node, const std::string& parameter, double wanted) {
  const std::string given = parameter_of(node, parameter);
  return given == "none" || std::ranges::all_of(ops::split(given, ','), [&](std::string_view each) {
           return ops::parse_real(each) == wanted;
         });
}

bool changes_nothing(const Dataflow& flow, const Node& node) {
  if (node.op == "pad") return lists_only(node, "pad", 0);
  // A factor of 1.2 keeps the length of a short axis too, but picks other elements.
  return node.op == "interpolate" && !has_epilogue(node) && lists_only(node, "scale_factor", 1) &&
         flow.spec(*node.find("input")).shape == flow.spec(node.outputs[0]).shape;
}

}  // namespace

Dataflow remove_identities(Dataflow flow) {
  std::map<ValueId, ValueId> originals;
  const auto original_of = [&](ValueId value) {
    return originals.contains(value) ? originals.at(value) : value;
  };
  for (Node& node : std::exchange(flow.nodes, {})) {
    std::map<std::string, Expression> operands;
    for (const auto& [name, value] : std::exchange(node.inputs, {})) {
      if (node.expression && is_operand_name(name)) {
        operands.emplace(name, node.add_operand(original_of(value)));
      } else {
        node.inputs.push_back({name, original_of(value)});
      }
    }
    if (!operands.empty() && !originals.empty()) {
      node.expression = node.expression->substitute(operands);
    }
    if (changes_nothing(flow, node)) {
      originals[node.outputs[0]] = *node.find("input");
    } else {
      flow.nodes.push_back(std::move(node));
    }
  }
  for (ValueId& value : flow.outputs) value = original_of(value);
  return flow;
}

}  // namespace tilewright::graph
