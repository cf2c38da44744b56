// Constants are computed on the host by the operators' float64 references, so that folding needs no
// compiler and adds nothing to a cache.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/base/hash.hpp"
#include "core/tensor/element.hpp"
#include "graph/operators.hpp"
#include "graph/passes/constants.hpp"
#include "graph/passes/passes.hpp"
#include "graph/views.hpp"
#include "ops/call/request.hpp"

namespace tilewright::graph {
namespace {

/// Of input elements that a reference reads. More would take seconds, where a kernel takes none.
constexpr double kMostReads = 1 << 26;
/// `compute` recurses through the constants that it is made from, and shares no work among them.
constexpr int64_t kMostComputations = 256;

Tensor empty_like(const TensorSpec& spec) {
  return Tensor::empty(spec.dtype, spec.shape, Device());
}

Tensor viewed(const Tensor& input, const Node& node, const TensorSpec& spec) {
  const View view = *view_of(node, input.spec());
  const Tensor result = empty_like(spec);
  result.copy_from(input.as_strided(view.spec.shape, view.spec.strides, view.offset));
  return result;
}

Tensor joined(const Constants& parts, int axis, const TensorSpec& spec) {
  const Tensor result = empty_like(spec);
  int64_t start = 0;
  for (const auto& constant : parts) {
    const Tensor part = constant->compute();
    if (part.spec().elements() == 0) continue;
    result.as_strided(part.shape(), spec.strides, start * spec.strides[axis]).copy_from(part);
    start += part.shape()[axis];
  }
  return result;
}

Tensor evaluated(const core::Problem& problem, const Constants& inputs, size_t index,
                 const TensorSpec& spec) {
  std::vector<core::InputValues> values;
  for (const auto& input : inputs) values.emplace_back(input->compute().values());
  const core::Operand& output = problem.operands()[inputs.size() + index];
  std::vector<int64_t> elements(output.elements());
  std::iota(elements.begin(), elements.end(), 0);
  std::vector<double> results(elements.size());
  problem.reference(values, output, elements, results);

  const Tensor result = empty_like(spec);
  for (const int64_t element : elements) {
    void* const address =
        static_cast<char*>(result.data()) + output.offset_of(element) * size_of(spec.dtype);
    core::write_element(spec.dtype, address, results[element]);
  }
  return result;
}

Constants constants_of(const Dataflow& flow, const std::vector<ValueId>& values) {
  Constants constants;
  for (const ValueId value : values) constants.push_back(flow.values[value].constant);
  return constants;
}

// Returns false if the node is better left to the device.
bool fold(Dataflow& flow, const Node& node) {
  const auto set = [&](size_t index, const std::string& call, const Constants& inputs,
                       std::function<Tensor()> compute) {
    std::string key = fmt::format("{} {}", call, index);
    for (const auto& input : inputs) key = core::digest({key, input->key});
    flow.values[node.outputs[index]].constant =
        std::make_shared<Constant>(Constant{std::move(key), std::move(compute)});
  };
  const TensorSpec spec = flow.spec(node.outputs[0]);
  if (is_view(node) || is_concat(node)) {
    if (node.op == "expand") return false;  // as a view it takes no memory
    const Constants inputs = constants_of(flow, values_read_by(node));
    std::string call = node.op;
    for (const auto& [name, value] : node.parameters) call += fmt::format(" {}={}", name, value);
    set(0, call, inputs, [=] {
      return is_view(node) ? viewed(inputs[0]->compute(), node, spec)
                           : joined(inputs, axis_of(node, spec.rank()), spec);
    });
    return true;
  }

  // A reference is in float64, which does not hold every i64.
  const auto is_wide = [&](ValueId value) { return flow.spec(value).dtype == DType::i64; };
  if (std::ranges::any_of(values_read_by(node), is_wide) ||
      std::ranges::any_of(node.outputs, is_wide)) {
    return false;
  }
  const NodeProblem stated = problem_of(flow, node);
  const auto problem = ops::make_request(stated.line).problem;
  if (static_cast<double>(spec.elements()) * problem->reference_cost() > kMostReads) return false;
  const Constants inputs = constants_of(flow, stated.inputs);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    set(i, stated.line.text(), inputs,
        [=, spec = flow.spec(node.outputs[i])] { return evaluated(*problem, inputs, i, spec); });
  }
  return true;
}

}  // namespace

Dataflow fold_constants(Dataflow flow) {
  std::vector<int64_t> computations(flow.values.size());
  for (Node& node : std::exchange(flow.nodes, {})) {
    bool is_constant = !node.own;
    int64_t count = 1;
    for (const Node::Input& input : node.inputs) {
      is_constant = is_constant && flow.values[input.value].constant;
      count += computations[input.value];
    }
    if (is_constant && count <= kMostComputations && fold(flow, node)) {
      for (const ValueId value : node.outputs) computations[value] = count;
    } else {
      flow.nodes.push_back(std::move(node));
    }
  }
  return flow;
}

}  // namespace tilewright::graph
