#include <tilewright/error.hpp>
#include <tilewright/operator.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cli/commands/commands.hpp"
#include "cli/output/json.hpp"
#include "cli/output/text.hpp"

namespace tilewright::cli {
namespace {

/// "input weight [bias]"
std::string inputs_of(const OperatorDescription& description) {
  std::vector<std::string> names = description.inputs;
  for (size_t i = description.required_inputs; i < names.size(); ++i) {
    names[i] = fmt::format("[{}]", names[i]);
  }
  return fmt::format("{}", fmt::join(names, " "));
}

void print_overview(std::span<const OperatorDescription> operators) {
  Table table({{"operator"}, {"inputs"}, {"parameters"}});
  for (const OperatorDescription& each : operators) {
    std::vector<std::string> names;
    for (const auto& parameter : each.parameters) names.push_back(parameter.name);
    table.add({each.name, inputs_of(each), fmt::format("{}", fmt::join(names, " "))});
  }
  table.print();
  fmt::print("\n`tilewright operators NAME` gives the parameters' types and defaults.\n");
}

void print_details(const OperatorDescription& description) {
  fmt::print("{} (class {}): {} -> {}\n\n", description.name, description.class_name,
             inputs_of(description), fmt::join(description.outputs, " "));
  Table table({{"parameter"}, {"type"}, {"default"}});
  for (const auto& [name, type, default_value] : description.parameters) {
    table.add({name, type, default_value.empty() ? "(required)" : default_value});
  }
  table.print();
}

const OperatorDescription& find_operator(const std::string& name) {
  const auto found = std::ranges::find(list_operators(), name, &OperatorDescription::name);
  if (found != list_operators().end()) return *found;
  const Operator call(name);  // refuses an unknown name, with the nearest one
  throw InvalidArgument(fmt::format("give only the name, {}", call.description().name));
}

}  // namespace

Exit OperatorsCommand::run() const {
  if (name.empty()) {
    json ? print_json(list_operators()) : print_overview(list_operators());
  } else {
    const OperatorDescription& one = find_operator(name);
    json ? print_json(std::span(&one, 1)) : print_details(one);
  }
  return Exit::done;
}

}  // namespace tilewright::cli
