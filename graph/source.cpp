#include "graph/source.hpp"

#include <algorithm>
#include <utility>

#include "graph/operators.hpp"
#include "graph/size_constants.hpp"
#include "graph/sizes.hpp"
#include "graph/views.hpp"
#include "ops/syntax/refusal.hpp"

namespace tilewright::graph {
namespace {

using ops::quote;
using ops::refuse;

void check_name(std::string_view name) {
  if (name.empty() || name_length(name) != name.size()) {
    refuse("{} is no name: those have letters, digits and _ . : / -", quote(name));
  }
}

}  // namespace

ValueId Source::declare(const std::string& name) {
  check_name(name);
  if (ids.contains(name)) refuse("there are two values called %{}", name);
  return ids[name] = flow.add_value({.name = name});
}

std::string Source::new_name(std::string_view stem) const {
  for (size_t number = flow.values.size();; ++number) {
    std::string name = fmt::format("{}:{}", stem, number);
    if (!ids.contains(name)) return name;
  }
}

ValueId Source::id_of(std::string_view name) const {
  const auto found = ids.find(name);
  if (found == ids.end()) refuse("there is no value called {}", quote(name));
  return found->second;
}

ValueId Source::add_input(GraphInput input) {
  input.example.validate();
  for (const int axis : input.free_axes) {
    if (axis < 0 || axis >= input.example.rank()) {
      refuse("{} has no axis {} to leave free", quote(input.name), axis);
    }
  }
  const ValueId value = declare(input.name);
  flow.inputs.push_back(value);
  inputs.push_back(std::move(input));
  return value;
}

ValueId Source::add_constant(const std::string& name, const Tensor& tensor, Keeping keeping) {
  if (!tensor.defined()) refuse("the constant {} is not defined", quote(name));
  Tensor kept = tensor;
  if (keeping == Keeping::a_copy) {
    kept = Tensor::empty(tensor.dtype(), tensor.shape(), Device());
    kept.copy_from(tensor);
  }
  const ValueId value = declare(name);
  flow.values[value].spec = TensorSpec::contiguous(tensor.dtype(), tensor.shape());
  flow.values[value].constant = std::make_shared<Constant>(Constant{name, [kept] { return kept; }});
  return value;
}

void Source::add_output(const std::string& name, ValueId value) {
  check_name(name);
  if (std::ranges::count(output_names, name) > 0) refuse("there are two outputs called {}", name);
  output_names.push_back(name);
  flow.outputs.push_back(value);
}

int Source::check(const Node& node) const {
  if (std::ssize(flow.nodes) >= kMaxNodes) refuse("a graph has at most {} nodes", kMaxNodes);
  const std::vector<std::string> measured = values_measured_by(node);
  for (const std::string& name : measured) id_of(name);
  if (node.own) return static_cast<int>(node.own->outputs.size());
  if (is_view(node) || is_concat(node)) {
    check_view_items(node);
    return 1;
  }
  if (is_size_constant(node)) {
    check_size_constant_items(node);
    return 1;
  }
  return check_operator(node, /*has_sizes=*/!measured.empty());
}

}  // namespace tilewright::graph
