#include "integrations/onnxruntime/translate/translator.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "integrations/onnxruntime/translate/call.hpp"
#include "integrations/onnxruntime/translate/patterns.hpp"

namespace tilewright::onnx {
namespace {

const Rules& all_rules() {
  static const Rules kRules = [] {
    Rules rules;
    for (const auto group : {elementwise_rules, view_rules, shape_rules, window_rules,
                             product_rules, norm_rules, reduction_rules, resize_rules}) {
      rules.merge(group());
    }
    return rules;
  }();
  return kRules;
}

bool is_fixed(const TensorType& type) {
  return type.shape && std::ranges::count(*type.shape, kFree) == 0;
}

}  // namespace

Analysis::Analysis(const Model& model)
    : model(model), outputs(model.outputs.begin(), model.outputs.end()) {
  for (size_t place = 0; place < model.nodes.size(); ++place) {
    const Node& node = model.nodes[place];
    for (const std::string& name : node.outputs) producers[name] = place;
    for (const std::string& name : node.inputs) readers[name].push_back(place);
    for (const std::string& name : node.captures) readers[name].push_back(place);
  }
  producers.erase("");
  readers.erase("");
  has_fixed_inputs = !model.is_subgraph && std::ranges::all_of(model.inputs, [&](const auto& name) {
    return model.types.contains(name) && is_fixed(model.types.at(name));
  });
}

void Translator::add(const Node& node) {
  require(node.provider.empty(), "another provider has it");
  const auto rule = all_rules().find(node.type);
  require(rule != all_rules().end(), "the operator is not served");
  std::vector<bool> wanted;
  for (const std::string& name : node.outputs) {
    wanted.push_back(analysis_.readers.contains(name) || analysis_.outputs.contains(name));
  }
  builder_.set_label(node.label());
  Call call(node, builder_, std::bind_front(&Translator::value_of, this), wanted);
  Results results = rule->second(call);
  call.require_all_seen();

  std::map<std::string, Value> made;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (!wanted[i]) continue;
    const std::string& name = node.outputs[i];
    require(i < results.size(), "its output '" + name + "' is not served");
    const auto type = analysis_.model.types.find(name);
    require(type == analysis_.model.types.end() || type->second.dtype == results[i].dtype,
            "its output '" + name + "' has an unserved dtype");
    Value& value = made[name] = recognized(results[i]);
    value.is_shared |= is_shared(name);
  }
  for (const auto& [name, value] : made) {
    analysis_.facts.try_emplace(
        name, Value{.dtype = value.dtype, .shape = value.shape, .elements = value.elements});
  }
  values_.merge(made);
}

bool Translator::is_shared(const std::string& name) const {
  const auto reads_elements = [&](size_t place) {
    return analysis_.model.nodes[place].type != "Shape";
  };
  return analysis_.outputs.contains(name) ||
         std::ranges::count_if(analysis_.readers.at(name), reads_elements) > 1;
}

Value Translator::value_of(const std::string& name, std::optional<int> rank) {
  if (const auto found = values_.find(name); found != values_.end()) return found->second;
  const auto constant = analysis_.model.constants.find(name);
  const auto fact = analysis_.facts.find(name);
  Value value = constant != analysis_.model.constants.end()
                    ? builder_.constant(constant->second, name)
                : fact != analysis_.facts.end() ? input_from_fact(name, fact->second)
                                                : input_from_type(name, rank);
  return values_[name] = std::move(value);
}

Value Translator::add_input(Partition::Input input, DType dtype, const Integers& shape) {
  Value value = builder_.input(input.name, dtype, shape);
  inputs_.push_back(std::move(input));
  return value;
}

// ONNX Runtime enforces only the shapes of the model's inputs. Files whose batch was made free
// afterwards often still give the old one for the other values.
Value Translator::input_from_type(const std::string& name, std::optional<int> rank) {
  const Model& model = analysis_.model;
  const auto type = model.types.find(name);
  require(type != model.types.end(), "'" + name + "' has an unserved or unknown dtype");
  const std::optional<Integers>& shape = type->second.shape;
  require(shape || rank, "the rank of '" + name + "' is not known before the model runs");
  const bool is_enforced = !model.is_subgraph && !analysis_.producers.contains(name);
  if (shape && (is_enforced || analysis_.has_fixed_inputs)) {
    return add_input({name}, type->second.dtype, *shape);
  }
  return add_input({name}, type->second.dtype, Integers(shape ? shape->size() : *rank, kFree));
}

Value Translator::input_from_fact(const std::string& name, const Value& fact) {
  if (fact.elements && std::ranges::all_of(*fact.elements, &Scalar::is_number)) {
    return builder_.literal(fact.dtype, fact.shape, *fact.elements);
  }
  Integers shape;
  for (const Size& extent : fact.shape) shape.push_back(extent.number().value_or(kFree));
  Value value = add_input({name}, fact.dtype, shape);
  const auto can_come_in = [](const Scalar& each) {
    return each.is_number() || each.numerator.is_natural();
  };
  if (!fact.elements || fact.dtype != DType::i64 ||
      !std::ranges::all_of(*fact.elements, can_come_in)) {
    return value;
  }
  Scalars elements = *fact.elements;
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    if (elements[i].is_number()) continue;
    elements[i] = {add_input({name, i}, DType::boolean, {0, kFree}).shape.back()};
  }
  value.elements = std::move(elements);
  return value;
}

Partition Translator::finish(const std::vector<size_t>& places) {
  const Model& model = analysis_.model;
  Partition partition{.nodes = places, .is_read = model.is_subgraph};
  const auto is_inside = [&](size_t place) { return std::ranges::binary_search(places, place); };
  for (const size_t place : places) {
    for (const std::string& name : model.nodes[place].outputs) {
      const auto readers = analysis_.readers.find(name);
      const bool is_read =
          readers != analysis_.readers.end() && !std::ranges::all_of(readers->second, is_inside);
      if (is_read || analysis_.outputs.contains(name)) partition.outputs.push_back(name);
      partition.is_read |= is_read;
    }
  }
  // A saved network then takes and gives its tensors in the model's order.
  const auto place_in = [](const std::vector<std::string>& names, const std::string& name) {
    return std::ranges::find(names, name) - names.begin();
  };
  std::ranges::stable_sort(partition.outputs, {},
                           [&](const auto& name) { return place_in(model.outputs, name); });
  for (const std::string& name : partition.outputs) {
    builder_.set_label(name);
    builder_.output(name, values_.at(name));
  }
  std::vector<size_t> order(inputs_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](size_t i) { return place_in(model.inputs, inputs_[i].name); });

  const Builder::Finished finished = builder_.finish(order);
  require(!finished.inputs.empty(), "it depends on no input");
  require(!finished.only_copies || places.size() == model.nodes.size(),
          "its partition would only copy");
  partition.graph = finished.graph;
  for (const size_t i : finished.inputs) partition.inputs.push_back(inputs_[i]);
  return partition;
}

}  // namespace tilewright::onnx
