// Translates some of a model's nodes into one graph.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "integrations/onnxruntime/translate/partition.hpp"

namespace tilewright::onnx {

/// What holds for the whole model.
struct Analysis {
  explicit Analysis(const Model& model);

  const Model& model;
  std::map<std::string, size_t> producers;
  std::map<std::string, std::vector<size_t>> readers;
  std::set<std::string> outputs;
  bool has_fixed_inputs = false;
  /// The dtypes, shapes and elements that translating has found. Only their numbers and signs
  /// mean anything to another graph.
  std::map<std::string, Value> facts;
};

class Translator {
 public:
  Translator(Analysis& analysis, Precision precision) : analysis_(analysis), builder_(precision) {}

  /// Throws InvalidArgument with the reason if the node cannot be served.
  void add(const Node& node);
  /// The partition of the nodes at these places, which have all been added. Throws likewise.
  Partition finish(const std::vector<size_t>& places);

 private:
  Value value_of(const std::string& name, std::optional<int> rank);
  Value input_from_type(const std::string& name, std::optional<int> rank);
  Value input_from_fact(const std::string& name, const Value& fact);
  Value add_input(Partition::Input input, DType dtype, const Integers& shape);
  bool is_shared(const std::string& name) const;

  Analysis& analysis_;
  Builder builder_;
  std::map<std::string, Value> values_;
  std::vector<Partition::Input> inputs_;  ///< in the order of the builder's
};

}  // namespace tilewright::onnx
