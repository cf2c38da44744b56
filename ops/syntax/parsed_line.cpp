#include "ops/syntax/parsed_line.hpp"

#include <algorithm>

#include "ops/syntax/items.hpp"
#include "ops/syntax/refusal.hpp"

namespace tilewright::ops {
namespace {

/// The inputs, the outputs, then the parameters.
std::vector<std::string_view> item_names(const Definition& definition, const Signature& signature) {
  std::vector<std::string_view> names(signature.inputs.begin(), signature.inputs.end());
  names.insert(names.end(), signature.outputs.begin(), signature.outputs.end());
  for (const Parameter& parameter : definition.parameters) names.push_back(parameter.name);
  return names;
}

/// An expression and `statistics` are read ahead of the other items, since they add tensors.
Signature signature_of(const Definition& definition, const LineParts& parts) {
  Arguments arguments(definition.parameters);
  for (const Parameter& parameter : definition.parameters) {
    const auto item = std::ranges::find(parts.items, parameter.name, &Item::name);
    const bool adds_tensors = parameter.type == Type::expression || parameter.name == "statistics";
    if (!adds_tensors || item == parts.items.end()) continue;
    concerning(item->name, [&] { arguments.set(item->name, parameter.parse(item->value)); });
  }
  return {definition, arguments};
}

ParsedLine parse_items(const Definition& definition, const LineParts& parts) {
  const Signature signature = signature_of(definition, parts);
  const std::vector<std::string_view> names = item_names(definition, signature);
  std::vector<std::optional<TensorSpec>> tensors(names.size() - definition.parameters.size());
  std::vector<bool> given(names.size());
  Arguments arguments(definition.parameters);

  for (const Item& item : parts.items) {
    const size_t index = std::ranges::find(names, item.name) - names.begin();
    if (index == names.size()) {
      refuse("unknown name {}; {}", quote(item.name), suggestion(item.name, names));
    }
    if (given[index]) refuse("{} is given twice; give it once", item.name);
    given[index] = true;
    concerning(item.name, [&] {
      if (index < tensors.size()) {
        tensors[index] = parse_tensor(item.value);
      } else {
        arguments.set(item.name, definition.parameters[index - tensors.size()].parse(item.value));
      }
    });
  }
  for (size_t i = 0; i < definition.parameters.size(); ++i) {
    const Parameter& parameter = definition.parameters[i];
    if (parameter.fallback.empty() && !given[tensors.size() + i]) {
      refuse("the parameter '{}' is required", parameter.name);
    }
  }
  return {{definition, std::move(arguments)}, std::move(tensors), parts.label};
}

}  // namespace

ParsedLine parse_line(std::string_view line) {
  const LineParts parts = split_line(line);
  const Definition& definition = find_definition(parts.operator_name);
  return concerning(definition.name, [&] { return parse_items(definition, parts); });
}

}  // namespace tilewright::ops
