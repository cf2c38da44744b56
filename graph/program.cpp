#include "graph/program.hpp"

#include <utility>

#include "graph/operators.hpp"
#include "graph/passes/passes.hpp"
#include "graph/source.hpp"
#include "ops/call/own_kernel_request.hpp"
#include "ops/call/request.hpp"
#include "ops/syntax/refusal.hpp"

namespace tilewright::graph {
namespace {

using ops::refuse;

void check_outputs(const Source& source, const Dataflow& flow, std::span<const TensorSpec> given) {
  if (given.size() != flow.outputs.size()) {
    refuse("{} outputs are given, but the network has {}", given.size(), flow.outputs.size());
  }
  for (size_t i = 0; i < given.size(); ++i) {
    const TensorSpec& wanted = flow.spec(flow.outputs[i]);
    if (given[i].dtype != wanted.dtype || given[i].shape != wanted.shape ||
        given[i].may_overlap_itself()) {
      refuse("the output {} is {}, but has to be {}[{}], with its elements apart",
             source.output_names[i], given[i].text(), name_of(wanted.dtype), wanted.shape.text());
    }
  }
}

Step step_of(const Layout& layout, Node node) {
  Step step{.nodes = node.names};
  std::vector<ValueId> operands = values_read_by(node);
  if (!node.own) {
    const std::optional<ValueId> weight = node.find(node.op == "matmul" ? "other" : "weight");
    if (has_parameter(node, "constant_weight")) {
      const Buffer& buffer = layout.buffers[layout.places[*weight].buffer];
      node.parameters["constant_weight"] = buffer.constant ? "true" : "false";
    }
    NodeProblem problem = problem_of(layout.flow, node);
    step.line = problem.line;
    operands = std::move(problem.inputs);
  }
  operands.insert(operands.end(), node.outputs.begin(), node.outputs.end());
  std::vector<TensorSpec> specs;
  for (const ValueId value : operands) {
    step.operands.push_back(layout.places[value]);
    specs.push_back(layout.flow.spec(value));
  }
  step.request =
      node.own ? ops::make_request(node.own->kernel, specs) : ops::make_request(*step.line);
  return step;
}

Program with_steps(Program program, Dataflow flow) {
  Layout layout = choose_layouts(interleave_shuffles(std::move(flow)), program.outputs);
  for (const Node& node : layout.flow.nodes) {
    Step step = ops::concerning("%" + node.names[0], [&] { return step_of(layout, node); });
    if (!step.request.problem->has_empty_outputs()) program.steps.push_back(std::move(step));
  }
  program.buffers = std::move(layout.buffers);
  return program;
}

Rewrite rewrite_of(const Node& first, const Node& second) {
  Rewrite nodes(first.names.begin(), first.names.end());
  nodes.insert(second.names.begin(), second.names.end());
  return nodes;
}

}  // namespace

std::vector<TensorSpec> default_outputs(const Dataflow& flow) {
  std::vector<TensorSpec> specs;
  for (const ValueId value : flow.outputs) {
    const TensorSpec& spec = flow.spec(value);
    const TensorSpec& first = flow.spec(flow.inputs[0]);
    const bool follows =
        first.rank() == spec.rank() && first.is_channels_last() && !first.is_contiguous();
    specs.push_back(follows ? TensorSpec::channels_last(spec.dtype, spec.shape)
                            : TensorSpec::contiguous(spec.dtype, spec.shape));
  }
  return specs;
}

Forms Forms::build(const Source& source, std::span<const TensorSpec> inputs,
                   std::span<const TensorSpec> outputs) {
  Dataflow flow = bind_shapes(source, inputs);
  Program empty{.inputs = {inputs.begin(), inputs.end()},
                .outputs = {outputs.begin(), outputs.end()}};
  if (outputs.empty()) empty.outputs = default_outputs(flow);
  check_outputs(source, flow, empty.outputs);

  Forms forms{graph::optimized(std::move(flow))};
  forms.plain = with_steps(empty, forms.optimized);
  Dataflow lean = with_less_traffic(forms.optimized, [&](const Node& first, const Node& second) {
    forms.rewrites.insert(rewrite_of(first, second));
    return true;
  });
  if (!forms.rewrites.empty()) forms.lean = with_steps(empty, std::move(lean));
  return forms;
}

Program Forms::with(const Rewrites& chosen) const {
  if (chosen.empty()) return plain;
  if (chosen == rewrites) return *lean;
  const auto is_chosen = [&](const Node& first, const Node& second) {
    return chosen.contains(rewrite_of(first, second));
  };
  return with_steps({plain.inputs, plain.outputs}, with_less_traffic(optimized, is_chosen));
}

}  // namespace tilewright::graph
