// A node as its rule sees it.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "integrations/onnxruntime/translate/operations.hpp"

namespace tilewright::onnx {

/// A node is left to other providers if its rule does not look at each of its inputs and
/// attributes. So what a later opset adds is not taken for absent.
class Call {
 public:
  /// Gives the value of that name. `rank` stands in for one that the model does not tell.
  using Resolver = std::function<Value(const std::string& name, std::optional<int> rank)>;

  Call(const Node& node, Builder& builder, Resolver resolve, std::vector<bool> wanted)
      : builder(builder),
        type(node.type),
        opset(node.opset),
        node_(node),
        resolve_(std::move(resolve)),
        wanted_(std::move(wanted)) {}

  size_t input_count() const { return node_.inputs.size(); }
  size_t output_count() const { return node_.outputs.size(); }
  bool has(size_t place) const { return place < input_count() && !node_.inputs[place].empty(); }
  /// Whether anything reads that output.
  bool wants(size_t place) const { return place < wanted_.size() && wanted_[place]; }

  Value input(size_t place, std::optional<int> rank = {});
  Value floating(size_t place, std::optional<int> rank = {});
  std::vector<Value> inputs();
  /// The elements of an input, which have to follow from constants and extents.
  Shape sizes(size_t place);
  /// The same from constants alone.
  Integers integers(size_t place);
  Reals reals(size_t place);
  /// An attribute that later opsets made the input at `place`.
  std::optional<Shape> sizes(const std::string& name, size_t place);
  std::optional<Integers> integers(const std::string& name, size_t place);

  template <class T>
  std::optional<T> find(const std::string& name) {
    ignore(name);
    const auto found = node_.attributes.find(name);
    if (found == node_.attributes.end()) return std::nullopt;
    require(std::holds_alternative<T>(found->second), "its " + name + " is of an unserved type");
    return std::get<T>(found->second);
  }
  int64_t integer(const std::string& name, int64_t fallback) {
    return find<int64_t>(name).value_or(fallback);
  }
  bool flag(const std::string& name, bool fallback = false) { return integer(name, fallback) != 0; }
  double real(const std::string& name, double fallback) {
    return find<double>(name).value_or(fallback);
  }
  std::string word(const std::string& name, const std::string& fallback) {
    return find<std::string>(name).value_or(fallback);
  }

  void ignore(const std::string& attribute) { seen_attributes_.insert(attribute); }
  void ignore(size_t place) { seen_inputs_.insert(place); }
  void require_all_seen() const;

  Builder& builder;
  const std::string& type;
  const int opset;

 private:
  const Scalars& elements(size_t place, const Value& value) const;

  const Node& node_;
  Resolver resolve_;
  std::vector<bool> wanted_;
  std::set<std::string> seen_attributes_;
  std::set<size_t> seen_inputs_;
};

using Results = std::vector<Value>;
/// By operator. A rule may leave out the last results; the node is served if nothing reads them.
using Rules = std::map<std::string, std::function<Results(Call&)>>;

Rules elementwise_rules();
Rules view_rules();
Rules shape_rules();
Rules window_rules();
Rules product_rules();
Rules norm_rules();
Rules reduction_rules();
Rules resize_rules();

}  // namespace tilewright::onnx
