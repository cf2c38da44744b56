// An elementwise node is substituted into the expression of a node that makes one of its operands.
// That operand is then never stored, unless another node reads it: then it is a second output.
// What a kernel can take is for its operator to say, so a fusion stands if its line is accepted.
#include <tilewright/error.hpp>

#include <algorithm>
#include <utility>

#include "graph/operators.hpp"
#include "graph/passes/passes.hpp"

namespace tilewright::graph {
namespace {

using core::Expression;

class Fuser {
 public:
  explicit Fuser(Dataflow flow)
      : flow_(std::move(flow)), uses_(flow_), depths_(flow_.nodes.size()) {
    for (size_t index = 0; index < flow_.nodes.size(); ++index) {
      for (const int producer : producers_of(flow_.nodes[index])) {
        depths_[index] = std::max(depths_[index], depths_[producer] + 1);
      }
    }
  }

  // Chains are joined first: halfway through one, a kernel could need more outputs than it has.
  Dataflow run() && {
    for (const bool chains_only : {true, false}) {
      for (int index = 0; index < std::ssize(flow_.nodes); ++index) {
        for (int reader = index; reader != Uses::kNoNode && is_elementwise(flow_.nodes[reader]);) {
          reader = fuse_into_a_producer(reader, chains_only);
        }
      }
    }
    std::erase_if(flow_.nodes, [](const Node& node) { return node.outputs.empty(); });
    sort_nodes(flow_, values_read_by);
    return std::move(flow_);
  }

 private:
  std::vector<int> producers_of(const Node& node) const {
    std::vector<int> producers;
    for (const Node::Input& input : node.inputs) {
      const int producer = uses_.producer[input.value];
      if (producer != Uses::kNoNode && std::ranges::count(producers, producer) == 0) {
        producers.push_back(producer);
      }
    }
    return producers;
  }

  // The end of the longest branch goes first, so that the shorter ones can run beside it. Returns
  // the fused node, or kNoNode.
  int fuse_into_a_producer(int reader, bool chains_only) {
    std::vector<int> producers = producers_of(flow_.nodes[reader]);
    std::ranges::stable_sort(producers, std::greater(), [&](int node) { return depths_[node]; });
    for (const int producer : producers) {
      if (chains_only && !is_elementwise(flow_.nodes[producer])) continue;
      std::optional<Node> node = fused(producer, reader);
      if (!node || (chains_only && node->outputs.size() > flow_.nodes[reader].outputs.size()) ||
          is_reached_from_others(producer, producers)) {
        continue;
      }
      replace(reader, {});
      replace(producer, std::move(*node));
      depths_[producer] = depths_[reader];
      return producer;
    }
    return Uses::kNoNode;
  }

  // If so, the fused node would need its own result.
  bool is_reached_from_others(int target, std::vector<int> nodes) const {
    std::erase(nodes, target);
    std::vector<bool> seen(nodes.empty() ? 0 : flow_.nodes.size());
    while (!nodes.empty()) {
      const int node = nodes.back();
      nodes.pop_back();
      if (node == target) return true;
      if (seen[node]) continue;
      seen[node] = true;
      for (const int producer : producers_of(flow_.nodes[node])) nodes.push_back(producer);
    }
    return false;
  }

  std::optional<Node> fused(int producer_index, int reader_index) const {
    const Node& producer = flow_.nodes[producer_index];
    const Node& reader = flow_.nodes[reader_index];
    const bool grows = flow_.spec(producer.outputs[0]).shape != flow_.spec(reader.outputs[0]).shape;
    if (!producer.expression || (grows && !broadcasts_its_result(producer))) return std::nullopt;
    try {
      Node node = producer;
      node.names.insert(node.names.end(), reader.names.begin(), reader.names.end());
      node.outputs = reader.outputs;
      std::map<std::string, Expression> substitutes;
      std::vector<Expression> still_stored;
      for (int i = 0; i < std::ssize(producer.outputs); ++i) {
        const ValueId value = producer.outputs[i];
        substitutes.emplace(operand_name(value), as_read(producer.expression->result(i), value));
        const std::vector<int>& readers = uses_.readers[value];
        if (std::ranges::count(readers, reader_index) == std::ssize(readers)) continue;
        still_stored.push_back(producer.expression->result(i));
        node.outputs.push_back(value);
      }
      for (const Node::Input& input : reader.inputs) {
        if (!substitutes.contains(input.name)) node.add_operand(input.value);
      }
      still_stored.insert(still_stored.begin(), reader.expression->substitute(substitutes));
      node.expression = Expression::join(still_stored);
      std::erase_if(node.inputs, [&](const Node::Input& input) {
        return is_operand_name(input.name) && !node.expression->reads(input.name);
      });
      problem_of(flow_, node);
      return node;
    } catch (const InvalidArgument&) {
      return std::nullopt;
    }
  }

  // Floats keep their f32 precision from one step to the next, but integers wrap as if stored.
  Expression as_read(const Expression& result, ValueId value) const {
    const DType dtype = flow_.spec(value).dtype;
    return is_floating(dtype) ? result : Expression::call(name_of(dtype), {result});
  }

  void replace(int index, Node node) {
    for (const Node::Input& input : flow_.nodes[index].inputs) {
      std::erase(uses_.readers[input.value], index);
    }
    for (const Node::Input& input : node.inputs) uses_.readers[input.value].push_back(index);
    for (const ValueId value : node.outputs) uses_.producer[value] = index;
    flow_.nodes[index] = std::move(node);
  }

  Dataflow flow_;
  Uses uses_;
  std::vector<int> depths_;  ///< by node: the longest path to it
};

}  // namespace

Dataflow fuse_elementwise(Dataflow flow) { return Fuser(std::move(flow)).run(); }

}  // namespace tilewright::graph
