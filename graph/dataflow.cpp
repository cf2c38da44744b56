#include "graph/dataflow.hpp"

#include <algorithm>
#include <utility>

#include "ops/syntax/refusal.hpp"

namespace tilewright::graph {
namespace {

constexpr std::string_view kOperandPrefix = "value_";

}  // namespace

std::optional<ValueId> Node::find(std::string_view name) const {
  const auto found = std::ranges::find(inputs, name, &Input::name);
  return found != inputs.end() ? std::optional(found->value) : std::nullopt;
}

core::Expression Node::add_operand(ValueId value) {
  const std::string name = operand_name(value);
  if (!find(name)) inputs.push_back({name, value});
  return core::Expression::operand(name);
}

std::string operand_name(ValueId value) { return fmt::format("{}{}", kOperandPrefix, value); }

bool is_operand_name(std::string_view name) { return name.starts_with(kOperandPrefix); }

ValueId Dataflow::add_value(ValueInfo value) {
  values.push_back(std::move(value));
  return static_cast<ValueId>(values.size() - 1);
}

Uses::Uses(const Dataflow& flow)
    : producer(flow.values.size(), kNoNode), readers(flow.values.size()) {
  for (int index = 0; index < std::ssize(flow.nodes); ++index) {
    for (const ValueId value : flow.nodes[index].outputs) producer[value] = index;
    for (const Node::Input& input : flow.nodes[index].inputs) readers[input.value].push_back(index);
  }
  for (const ValueId value : flow.outputs) readers[value].push_back(kNoNode);
}

std::vector<ValueId> values_read_by(const Node& node) {
  std::vector<ValueId> values;
  for (const Node::Input& input : node.inputs) values.push_back(input.value);
  return values;
}

// A depth-first search, with a stack of its own since a chain of nodes can be long.
void sort_nodes(Dataflow& flow, const std::function<std::vector<ValueId>(const Node&)>& needs) {
  enum class State { waiting, on_the_path, sorted };
  const Uses uses(flow);
  std::vector<State> states(flow.nodes.size(), State::waiting);
  std::vector<Node> sorted;
  std::vector<std::pair<int, std::vector<ValueId>>> path;
  const auto visit = [&](int index) {
    if (index == Uses::kNoNode || states[index] == State::sorted) return;
    if (states[index] == State::on_the_path) {
      ops::refuse("%{} is part of a cycle: it needs its own result", flow.nodes[index].names[0]);
    }
    states[index] = State::on_the_path;
    path.emplace_back(index, needs(flow.nodes[index]));
  };
  for (int root = 0; root < std::ssize(flow.nodes); ++root) {
    for (visit(root); !path.empty();) {
      auto& [index, needed] = path.back();
      if (needed.empty()) {
        states[index] = State::sorted;
        sorted.push_back(std::move(flow.nodes[index]));
        path.pop_back();
      } else {
        const ValueId next = needed.back();
        needed.pop_back();
        visit(uses.producer[next]);
      }
    }
  }
  flow.nodes = std::move(sorted);
}

}  // namespace tilewright::graph
