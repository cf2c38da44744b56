// The public Graph and Value.
#include <tilewright/graph.hpp>

#include <fmt/ranges.h>

#include <utility>

#include "graph/source.hpp"
#include "ops/call/own_kernel_request.hpp"
#include "ops/syntax/refusal.hpp"

namespace tilewright {
namespace {

using graph::Node;
using ops::refuse;

std::string text_of(const std::vector<Size>& sizes) {
  std::vector<std::string> texts;
  for (const Size& size : sizes) texts.push_back(size.text());
  return fmt::format("{}", fmt::join(texts, ","));
}

Value view(const Value& input, const std::string& call) {
  return input.graph().call(call, {{"input", input}}).front();
}

}  // namespace

Graph Value::graph() const {
  if (!defined()) refuse("a value is not defined");
  return Graph(source_);
}

Size Value::size(int axis) const {
  return Size(fmt::format("%{}[{}]", graph().internal().flow.values[id_].name, axis));
}

Graph::Graph() : source_(std::make_shared<graph::Source>()) {}

Graph Graph::parse(std::string_view text, const std::map<std::string, Tensor>& constants) {
  return Graph(std::make_shared<graph::Source>(graph::parse_source(text, constants)));
}

int Graph::id_of(const Value& value) const {
  if (value.graph().source_ != source_) refuse("a value belongs to another graph");
  return value.id_;
}

Value Graph::input(std::string name, DType dtype, const Dims& shape) {
  GraphInput described{.name = std::move(name)};
  Dims example = shape;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != kFree) continue;
    example[axis] = 1;
    described.free_axes.push_back(axis);
  }
  described.example = TensorSpec::contiguous(dtype, example);
  return input(std::move(described));
}

Value Graph::input(GraphInput input) { return {source_, source_->add_input(std::move(input))}; }

Value Graph::constant(const Tensor& tensor) {
  return {source_, source_->add_constant(source_->new_name("constant"), tensor)};
}

std::vector<Value> Graph::add(Node node) {
  const std::string stem = node.own ? "kernel" : node.op;
  const int count = ops::concerning(stem, [&] { return source_->check(node); });
  std::vector<Value> results;
  for (int i = 0; i < count; ++i) {
    node.outputs.push_back(source_->declare(source_->new_name(stem)));
    results.push_back({source_, node.outputs.back()});
  }
  node.names = {source_->flow.values[node.outputs[0]].name};
  source_->flow.nodes.push_back(std::move(node));
  return results;
}

std::vector<Value> Graph::call(const Operator& op, const std::vector<Value>& inputs) {
  const std::vector<std::string>& names = op.input_names();
  if (inputs.size() > names.size()) {
    refuse("{}: {} inputs are given, but it takes at most {}", op.description().name, inputs.size(),
           names.size());
  }
  std::map<std::string, Value> named;
  for (size_t i = 0; i < inputs.size(); ++i) named[names[i]] = inputs[i];
  return call(op.text(), named);
}

std::vector<Value> Graph::call(std::string_view text, const std::map<std::string, Value>& inputs) {
  Node node = graph::parse_call(text);
  for (const auto& [name, value] : inputs) {
    if (value.defined()) node.inputs.push_back({name, id_of(value)});
  }
  return add(std::move(node));
}

std::vector<Value> Graph::call(const OwnKernel& kernel, const std::vector<Value>& inputs,
                               const std::vector<KernelOutput>& outputs) {
  ops::check_counts(kernel, inputs.size(), outputs.size());
  Node node{.own = std::make_shared<graph::OwnCall>(graph::OwnCall{kernel, outputs})};
  for (const Value& value : inputs) node.inputs.push_back({"", id_of(value)});
  return add(std::move(node));
}

void Graph::output(const std::string& name, const Value& value) {
  source_->add_output(name, id_of(value));
}

const std::vector<GraphInput>& Graph::inputs() const { return source_->inputs; }
const std::vector<std::string>& Graph::output_names() const { return source_->output_names; }
std::string Graph::text() const { return graph::text_of(*source_); }
Graph Graph::clone() const { return Graph(std::make_shared<graph::Source>(*source_)); }

Value elementwise(std::string_view expression, const std::map<std::string, Value>& operands) {
  if (operands.empty()) refuse("elementwise needs an operand");
  const std::string call = "elementwise expression=" + core::Expression::parse(expression).text();
  return operands.begin()->second.graph().call(call, operands).front();
}

Value reshape(const Value& input, const std::vector<Size>& shape) {
  return view(input, "reshape shape=" + text_of(shape));
}

Value permute(const Value& input, const std::vector<int>& dims) {
  return view(input, fmt::format("permute dims={}", fmt::join(dims, ",")));
}

Value expand(const Value& input, const std::vector<Size>& shape) {
  return view(input, "expand shape=" + text_of(shape));
}

Value slice(const Value& input, int dim, const Size& start, const Size& end, int64_t step) {
  return view(input, fmt::format("slice dim={} start={} end={} step={}", dim, start.text(),
                                 end.text(), step));
}

Value concat(const std::vector<Value>& inputs, int dim) {
  if (inputs.empty()) refuse("concat needs an input");
  Graph graph = inputs.front().graph();
  Node node = graph::parse_call(fmt::format("concat dim={}", dim));
  for (const Value& value : inputs) node.inputs.push_back({"inputs", graph.id_of(value)});
  return graph.add(std::move(node)).front();
}

}  // namespace tilewright
