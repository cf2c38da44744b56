// The graph as passes see it: values, and the nodes that make them. It knows no framework.
#pragma once

#include <tilewright/graph.hpp>
#include <tilewright/own_kernel.hpp>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/expression/expression.hpp"

namespace tilewright::graph {

using ValueId = int;

/// Values that are known before any call. Folding a constant only says how to compute it, so the
/// work is done once, by the first program that needs it on a device.
struct Constant {
  std::string key;                  ///< within one network, equal keys mean equal values
  std::function<Tensor()> compute;  ///< a contiguous host tensor
};

struct ValueInfo {
  std::string name;
  TensorSpec spec;  ///< of a node's output: unknown until `bind_shapes`, contiguous until layouts
  std::shared_ptr<const Constant> constant;
};

struct OwnCall {
  OwnKernel kernel;
  std::vector<Graph::KernelOutput> outputs;
};

struct Node {
  struct Input {
    std::string name;
    ValueId value;
  };

  /// The value of the input of that name.
  std::optional<ValueId> find(std::string_view name) const;
  /// Makes `value` an input under the name of an operand of `expression`, and returns that operand.
  core::Expression add_operand(ValueId value);

  std::vector<std::string> names;  ///< of the author's nodes that this one stands for
  std::string op;                  ///< an operator, a view or `concat`; empty for an own kernel
  std::map<std::string, std::string> parameters;
  std::vector<Input> inputs;
  std::vector<ValueId> outputs;
  /// From `bind_shapes` on: the body of `elementwise`, or the epilogue of an operator that takes
  /// one. It has a result for each output.
  std::optional<core::Expression> expression;
  std::shared_ptr<const OwnCall> own;
};

/// What an expression calls the value with that id.
std::string operand_name(ValueId value);
bool is_operand_name(std::string_view name);

/// Nodes come after those whose outputs they read.
struct Dataflow {
  ValueId add_value(ValueInfo value);
  const TensorSpec& spec(ValueId value) const { return values[value].spec; }

  std::vector<ValueInfo> values;
  std::vector<Node> nodes;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
};

/// Who writes and who reads each value.
struct Uses {
  static constexpr int kNoNode = -1;

  explicit Uses(const Dataflow& flow);

  /// Null if there is no value, or no node makes it.
  const Node* producer_of(const Dataflow& flow, std::optional<ValueId> value) const {
    return value && producer[*value] != kNoNode ? &flow.nodes[producer[*value]] : nullptr;
  }

  /// kNoNode if several read it, or none, or the caller does.
  int only_reader(ValueId value) const {
    return readers[value].size() == 1 ? readers[value][0] : kNoNode;
  }

  std::vector<int> producer;  ///< by value
  /// By value. Each of the graph's outputs counts as a reader, kNoNode.
  std::vector<std::vector<int>> readers;
};

/// Restores the order of the nodes, and changes it as little as it can. A node needs the values
/// that `needs` gives. Throws InvalidArgument, naming a node of a cycle.
void sort_nodes(Dataflow& flow, const std::function<std::vector<ValueId>(const Node&)>& needs);
std::vector<ValueId> values_read_by(const Node& node);

}  // namespace tilewright::graph
