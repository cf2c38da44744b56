#include <algorithm>

#include "graph/operators.hpp"
#include "graph/passes/passes.hpp"
#include "graph/size_constants.hpp"
#include "graph/sizes.hpp"
#include "graph/source.hpp"
#include "graph/views.hpp"
#include "ops/syntax/refusal.hpp"

namespace tilewright::graph {
namespace {

void check_input(const GraphInput& input, const TensorSpec& given) {
  given.validate();
  const TensorSpec& example = input.example;
  bool fits = given.dtype == example.dtype && given.rank() == example.rank();
  std::string wanted;
  for (int axis = 0; axis < example.rank(); ++axis) {
    const bool is_free = std::ranges::count(input.free_axes, axis) > 0;
    fits = fits && (is_free || given.shape[axis] == example.shape[axis]);
    wanted += (axis > 0 ? "," : "") + (is_free ? "any" : std::to_string(example.shape[axis]));
  }
  if (fits) return;
  ops::refuse("the input {} is {}, but has to be {}[{}]", input.name, given.text(),
              name_of(example.dtype), wanted);
}

std::vector<TensorSpec> output_specs(const Dataflow& flow, const Node& node,
                                     const ShapeOf& shape_of) {
  if (is_concat(node)) return {concat_spec(flow, node)};
  if (is_view(node)) {
    const TensorSpec& input = flow.spec(node.inputs[0].value);
    return {view_of(node, TensorSpec::contiguous(input.dtype, input.shape))->spec};
  }
  std::vector<TensorSpec> specs;
  if (node.own) {
    for (const Graph::KernelOutput& output : node.own->outputs) {
      Dims shape;
      for (const Size& size : output.shape) shape.push_back(evaluate_size(size.text(), shape_of));
      specs.push_back(TensorSpec::contiguous(output.dtype, shape));
    }
  } else {
    const NodeProblem problem = default_problem_of(flow, node);
    for (const NamedSpec& output : problem.line.outputs()) specs.push_back(output.spec);
  }
  return specs;
}

void bind_node(Dataflow& flow, Node& node, const ShapeOf& shape_of) {
  for (auto& [name, value] : node.parameters) {
    if (value.find('%') != std::string::npos || is_view(node) || is_concat(node)) {
      value = evaluate_sizes(value, shape_of).text();
    }
  }
  if (is_size_constant(node)) return bind_size_constant(flow, node);
  const std::vector<TensorSpec> specs = output_specs(flow, node, shape_of);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    TensorSpec& spec = flow.values[node.outputs[i]].spec;
    spec = TensorSpec::contiguous(specs.at(i).dtype, specs.at(i).shape);
    spec.validate();
  }
  respell_parameters(node);
  extract_expression(node);
}

}  // namespace

Dataflow bind_shapes(const Source& source, std::span<const TensorSpec> inputs) {
  if (inputs.size() != source.inputs.size()) {
    ops::refuse("{} inputs are given, but the network has {}", inputs.size(), source.inputs.size());
  }
  Dataflow flow = source.flow;
  for (size_t i = 0; i < inputs.size(); ++i) {
    check_input(source.inputs[i], inputs[i]);
    flow.values[flow.inputs[i]].spec = inputs[i];
  }
  const ShapeOf shape_of = [&](std::string_view name) {
    return flow.spec(source.id_of(name)).shape;
  };
  for (Node& node : flow.nodes) {
    ops::concerning("%" + node.names[0], [&] { bind_node(flow, node, shape_of); });
  }
  std::erase_if(flow.nodes, is_size_constant);
  return flow;
}

}  // namespace tilewright::graph
