#include "ops/rules/definition.hpp"

#include <tilewright/operator.hpp>

#include <algorithm>

#include "core/expression/expression.hpp"
#include "ops/rules/expanded_conv.hpp"
#include "ops/rules/normalization.hpp"
#include "ops/rules/squeeze_excite.hpp"
#include "ops/syntax/items.hpp"
#include "ops/syntax/refusal.hpp"

namespace tilewright {
namespace ops {
namespace {

Value default_of(const Parameter& parameter) {
  return parameter.fallback.empty() ? Value{} : parameter.parse(parameter.fallback);
}

std::vector<Definition> gather_definitions() {
  std::vector<Definition> all;
  for (const auto family :
       {convolution_operators, weight_gradient_operators, matmul_operators, elementwise_operators,
        resize_operators, pooling_operators, reduction_operators, softmax_and_scan_operators,
        normalization_operators, squeeze_excite_operators, expanded_conv_operators}) {
    for (Definition& definition : family()) {
      definition.parameters.push_back({"target", Type::name, "none"});
      definition.parameters.push_back(
          {"scratch_limit", Type::integer, "none", 0, std::numeric_limits<int64_t>::max()});
      all.push_back(std::move(definition));
    }
  }
  return all;
}

std::string class_name_of(std::string_view name) {
  std::string result;
  for (const std::string_view word : split(name, '_')) {
    result += static_cast<char>(word.front() - 'a' + 'A');
    result += word.substr(1);
  }
  return result;
}

OperatorDescription describe(const Definition& definition) {
  OperatorDescription description{definition.name,
                                  class_name_of(definition.name),
                                  {definition.inputs.begin(), definition.inputs.end()},
                                  definition.required_inputs};
  for (const Definition::Output& output : definition.outputs) {
    description.outputs.emplace_back(output.name);
  }
  for (const Parameter& parameter : definition.parameters) {
    description.parameters.push_back(
        {std::string(parameter.name), parameter.python_type(), std::string(parameter.fallback)});
  }
  return description;
}

}  // namespace

Arguments::Arguments(std::span<const Parameter> parameters) : parameters_(parameters) {
  for (const Parameter& parameter : parameters) values_.push_back(default_of(parameter));
}

size_t Arguments::index_of(std::string_view name) const {
  return std::ranges::find(parameters_, name, &Parameter::name) - parameters_.begin();
}

void Arguments::set(std::string_view name, Value value) {
  if (const size_t index = index_of(name); index < values_.size()) {
    values_[index] = std::move(value);
  }
}

void Arguments::reset(std::string_view name) {
  if (const size_t index = index_of(name); index < values_.size()) {
    values_[index] = default_of(parameters_[index]);
  }
}

void Arguments::shorten_lists() {
  for (size_t i = 0; i < values_.size(); ++i) {
    List* list = std::get_if<List>(&values_[i]);
    if (list == nullptr || parameters_[i].type != Type::per_axis) continue;
    if (std::ranges::count(*list, list->front()) == std::ssize(*list)) list->resize(1);
  }
}

std::string Arguments::text() const {
  std::string result;
  for (size_t i = 0; i < values_.size(); ++i) {
    const std::string value = text_of(values_[i]);
    if (value == parameters_[i].fallback) continue;
    result += fmt::format(" {}={}", parameters_[i].name, value);
  }
  return result;
}

Signature::Signature(const Definition& definition, const Arguments& arguments)
    : inputs(definition.inputs.begin(), definition.inputs.end()) {
  for (const Definition::Output& output : definition.outputs) outputs.emplace_back(output.name);
  if (arguments.find<std::string>("statistics").value_or("none") != "none") {
    outputs.emplace_back("moments");
  }
  const auto parameter =
      std::ranges::find(definition.parameters, Type::expression, &Parameter::type);
  if (parameter == definition.parameters.end()) return;
  const auto& text = arguments.get<std::string>(parameter->name);
  if (text == parameter->fallback) return;

  const auto expression = core::Expression::parse(text);
  if (expression.result_count() > kMaxOutputs) {
    refuse("{} has {} results, and the limit is {}", parameter->name, expression.result_count(),
           kMaxOutputs);
  }
  if (expression.result_count() > 1) {
    if (outputs.back() == "moments") refuse("with statistics, the epilogue must have one result");
    outputs.emplace_back("output2");
  }
  for (const std::string& name : expression.operands()) {
    const auto place = std::ranges::find(inputs, name);
    const bool is_new = place == inputs.end();
    if ((!is_new && place - inputs.begin() < definition.required_inputs) ||
        std::ranges::count(outputs, name) > 0 ||
        std::ranges::count(definition.parameters, name, &Parameter::name) > 0) {
      refuse("{} cannot have an operand '{}', since that name is taken", parameter->name, name);
    }
    if (is_new && name != definition.computed_operand) inputs.push_back(name);
  }
  if (inputs.size() > kMaxInputs) {
    refuse("{} names {} tensors of its own, and the limit is {}", parameter->name,
           inputs.size() - definition.inputs.size(), kMaxInputs - definition.inputs.size());
  }
}

// The tables are never destroyed, since an application's static objects may outlive ours.
const std::vector<Definition>& definitions() {
  static const auto* const all = new std::vector(gather_definitions());
  return *all;
}

const Definition& find_definition(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Definition& definition : definitions()) {
    if (definition.name == name) return definition;
    names.emplace_back(definition.name);
  }
  for (const int axes : {1, 2, 3}) {
    if (name != fmt::format("conv_transpose{}d", axes)) continue;
    refuse(
        "{} is called conv{}d_backward_input here: give it the input as grad_output, the same "
        "weight, and the output's shape as input_size",
        name, axes);
  }
  refuse("unknown operator {}; {}", quote(name), suggestion(name, names));
}

}  // namespace ops

const std::vector<OperatorDescription>& list_operators() {
  static const auto* const all = [] {
    auto* descriptions = new std::vector<OperatorDescription>;
    std::ranges::transform(ops::definitions(), std::back_inserter(*descriptions), ops::describe);
    return descriptions;
  }();
  return *all;
}

}  // namespace tilewright
