#include "graph/operators.hpp"

#include <tilewright/error.hpp>

#include <algorithm>
#include <map>
#include <utility>

#include "ops/syntax/items.hpp"
#include "ops/syntax/literals.hpp"
#include "ops/syntax/refusal.hpp"

namespace tilewright::graph {
namespace {

using core::Expression;
using ops::refuse;

const OperatorDescription* find_operator(std::string_view name) {
  const auto found = std::ranges::find(list_operators(), name, &OperatorDescription::name);
  return found != list_operators().end() ? &*found : nullptr;
}

const OperatorDescription::Parameter* find_parameter(const Node& node, std::string_view name) {
  const OperatorDescription* description = find_operator(node.op);
  if (description == nullptr) return nullptr;
  const auto& parameters = description->parameters;
  const auto found = std::ranges::find(parameters, name, &OperatorDescription::Parameter::name);
  return found != parameters.end() ? &*found : nullptr;
}

std::string expression_parameter(const Node& node) {
  return is_elementwise(node) ? "expression" : "epilogue";
}

std::optional<std::string> take_parameter(Node& node, const std::string& name) {
  const auto entry = node.parameters.extract(name);
  if (entry.empty() || entry.mapped() == "none") return std::nullopt;
  return entry.mapped();
}

std::string call_text(const Node& node) {
  std::string text = node.op;
  for (const auto& [name, value] : node.parameters) text += fmt::format(" {}={}", name, value);
  return text;
}

// activation(acc + bias + residual), for an operator that spells its epilogue so.
Expression plain_epilogue(Node& node) {
  Expression result = Expression::operand(kAccumulator);
  if (!has_parameter(node, "activation")) return result;
  for (const char* name : {"bias", "residual"}) {
    if (node.find(name)) result = Expression::call("add", {result, Expression::operand(name)});
  }
  const auto activation = take_parameter(node, "activation");
  return activation ? Expression::call(*activation, {result}) : result;
}

// Operands are named by their order alone, so that equal layers have equal lines, and no name from
// a file gets into one. A lone one that can be the `residual` is: plugins know only that spelling.
std::map<std::string, std::string> short_names(const Dataflow& flow, const Node& node) {
  std::map<std::string, std::string> names;
  for (const Expression::Step& step : node.expression->steps()) {
    if (!step.is_operand() || !is_operand_name(step.spelling)) continue;
    if (names.size() == 'z' - 'a') refuse("its expression has too many operands");
    names.emplace(step.spelling, std::string(1, static_cast<char>('a' + names.size())));
  }
  if (names.size() == 1 && has_parameter(node, "activation")) {
    const TensorSpec& operand = flow.spec(*node.find(names.begin()->first));
    const TensorSpec& output = flow.spec(node.outputs[0]);
    if (operand.shape == output.shape && operand.dtype == output.dtype) {
      names.begin()->second = "residual";
    }
  }
  return names;
}

NodeProblem make_problem(const Dataflow& flow, Node node, bool with_outputs) {
  if (node.expression) {
    const std::map<std::string, std::string> names = short_names(flow, node);
    std::map<std::string, Expression> operands;
    for (Node::Input& input : node.inputs) {
      const auto found = names.find(input.name);
      if (found == names.end()) continue;
      operands.emplace(input.name, Expression::operand(found->second));
      input.name = found->second;
    }
    node.parameters[expression_parameter(node)] = node.expression->substitute(operands).text();
    const DType dtype = flow.spec(node.outputs.front()).dtype;
    if (is_elementwise(node) && flow.spec(node.outputs.back()).dtype == dtype) {
      node.parameters["dtype"] = name_of(dtype);
    }
  }
  std::string text = call_text(node);
  for (const Node::Input& input : node.inputs) {
    text += fmt::format(" {}={}", input.name, flow.spec(input.value).text());
  }
  NodeProblem problem{ProblemLine::parse(text)};
  const auto spec_of = [&](ValueId value) { return flow.spec(value); };
  if (with_outputs &&
      !std::ranges::equal(node.outputs, problem.line.outputs(), {}, spec_of, &NamedSpec::spec)) {
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      text +=
          fmt::format(" {}={}", problem.line.outputs()[i].name, flow.spec(node.outputs[i]).text());
    }
    problem.line = ProblemLine::parse(text);
  }
  for (const NamedSpec& input : problem.line.inputs()) {
    const std::optional<ValueId> value = node.find(input.name);
    if (!value) refuse("{} has to be a value, such as %x", input.name);
    problem.inputs.push_back(*value);
  }
  if (problem.inputs.size() != node.inputs.size()) refuse("an output is among its inputs");
  return problem;
}

}  // namespace

Expression biased_sum() {
  return Expression::call("add", {Expression::operand(kAccumulator), Expression::operand("bias")});
}

bool has_epilogue(const Node& node) {
  return node.expression && node.expression != Expression::operand(kAccumulator);
}

std::optional<Expression> activation_of(const Node& layer) {
  const Expression sum = Expression::operand(kAccumulator), bias = Expression::operand("bias");
  if (!layer.find("bias")) return layer.expression;
  const Expression biased = biased_sum();
  Expression activation = layer.expression->replace(biased, sum);
  if (activation.reads("bias") || layer.expression->replace(biased, bias).reads(kAccumulator)) {
    return std::nullopt;
  }
  return activation;
}

bool has_parameter(const Node& node, std::string_view name) {
  return find_parameter(node, name) != nullptr;
}

std::string parameter_of(const Node& node, const std::string& name) {
  const auto given = node.parameters.find(name);
  return given != node.parameters.end() ? given->second : find_parameter(node, name)->default_value;
}

void respell_parameters(Node& node) {
  if (find_operator(node.op) == nullptr) return;
  const ops::LineParts canonical = ops::split_line(Operator(call_text(node)).text());
  node.parameters.clear();
  for (const auto& [name, value] : canonical.items) node.parameters.emplace(name, value);
}

int check_operator(const Node& node, bool has_sizes) {
  if (const auto target = node.parameters.find("target");
      target != node.parameters.end() && target->second != "builtin") {
    refuse("a network runs on one device, so its operators take no target but builtin");
  }
  if (const auto scope = node.parameters.find("statistics");
      scope != node.parameters.end() && scope->second != "none") {
    refuse("a network asks for statistics by itself, where that pays; write the norm instead");
  }
  const OperatorDescription* description = find_operator(node.op);
  if (description == nullptr || !has_sizes) {
    const Operator op(call_text(node));
    if (description == nullptr) refuse("write {} as {}", node.op, op.description().name);
    return static_cast<int>(op.output_names().size());
  }
  const auto expression = node.parameters.find(expression_parameter(node));
  if (expression == node.parameters.end()) return static_cast<int>(description->outputs.size());
  return Expression::parse(expression->second).result_count();
}

void extract_expression(Node& node) {
  if (!has_parameter(node, expression_parameter(node))) return;
  const std::optional<std::string> given = take_parameter(node, expression_parameter(node));
  Expression expression = given ? Expression::parse(*given) : plain_epilogue(node);

  // A cast that the author asked for has to outlive fusion.
  if (const auto dtype = is_elementwise(node) ? take_parameter(node, "dtype") : std::nullopt) {
    std::vector<Expression> results;
    for (int i = 0; i < expression.result_count(); ++i) {
      results.push_back(
          Expression::call(name_of(ops::parse_dtype(*dtype)), {expression.result(i)}));
    }
    expression = Expression::join(results);
  }
  std::map<std::string, Expression> operands;
  for (const Node::Input& input : std::exchange(node.inputs, {})) {
    // An epilogue's `bias` runs along the channels, whatever its rank would say.
    if (expression.reads(input.name) && (is_elementwise(node) || input.name != "bias")) {
      operands.emplace(input.name, node.add_operand(input.value));
    } else {
      node.inputs.push_back(input);
    }
  }
  node.expression = expression.substitute(operands);
}

NodeProblem default_problem_of(const Dataflow& flow, const Node& node) {
  return make_problem(flow, node, false);
}

NodeProblem problem_of(const Dataflow& flow, const Node& node) {
  return make_problem(flow, node, true);
}

bool is_accepted(const Dataflow& flow, const Node& node) {
  try {
    problem_of(flow, node);
    return true;
  } catch (const InvalidArgument&) {
    return false;
  }
}

Node make_copy(Dataflow& flow, ValueId input) {
  const ValueInfo original = flow.values[input];
  Node node{.names = {original.name}, .op = "elementwise"};
  node.expression = node.add_operand(input);
  node.outputs = {flow.add_value(
      {original.name, TensorSpec::contiguous(original.spec.dtype, original.spec.shape)})};
  return node;
}

}  // namespace tilewright::graph
