// A network as its author states it: inputs, constants, operators and views. docs/networks.md
// explains it, and network.hpp runs it.
#pragma once

#include <tilewright/operator.hpp>

#include <concepts>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tilewright {

class OwnKernel;

namespace graph {
struct Node;
struct Source;
}  // namespace graph

/// In an input's shape: an extent that each call chooses.
inline constexpr int64_t kFree = -1;
inline constexpr int kMaxNodes = 20'000;

/// An integer that may depend on a call's shapes: `x.size(0) * 4`. Division rounds down.
class TILEWRIGHT_API Size {
 public:
  Size(int64_t value) : text_(std::to_string(value)) {}
  /// As it stands in a parameter of a call: "(%x[0]*4)".
  const std::string& text() const { return text_; }

  friend Size operator+(const Size& a, const Size& b) { return combined(a, '+', b); }
  friend Size operator-(const Size& a, const Size& b) { return combined(a, '-', b); }
  friend Size operator*(const Size& a, const Size& b) { return combined(a, '*', b); }
  friend Size operator/(const Size& a, const Size& b) { return combined(a, '/', b); }

 private:
  friend class Value;
  explicit Size(std::string text) : text_(std::move(text)) {}
  static Size combined(const Size& a, char sign, const Size& b) {
    return Size('(' + a.text_ + sign + b.text_ + ')');
  }

  std::string text_;
};

class Graph;

/// A tensor in a graph. A default one stands for an optional input that is not given.
class TILEWRIGHT_API Value {
 public:
  Value() = default;

  bool defined() const { return source_ != nullptr; }
  Graph graph() const;
  /// Negative axes count from the end.
  Size size(int axis) const;

 private:
  friend class Graph;
  Value(std::shared_ptr<graph::Source> source, int id) : source_(std::move(source)), id_(id) {}

  std::shared_ptr<graph::Source> source_;
  int id_ = -1;
};

struct GraphInput {
  std::string name;
  /// What a call has to match, but for its strides and free extents. Those stand for a typical
  /// call, which `tilewright tune` goes by.
  TensorSpec example;
  std::vector<int> free_axes;
};

/// Copies share their nodes. Not safe from several threads. Every function throws InvalidArgument;
/// shapes are checked by Network.
class TILEWRIGHT_API Graph {
 public:
  Graph();
  /// From the text of docs/networks.md, and the tensors that it calls constants.
  static Graph parse(std::string_view text, const std::map<std::string, Tensor>& constants);
  static Graph load(const std::string& path);

  /// The example has 1 for each kFree.
  Value input(std::string name, DType dtype, const Dims& shape);
  Value input(GraphInput input);
  /// Keeps a copy of the tensor's values.
  Value constant(const Tensor& tensor);

  /// The first output of an operator on these inputs, in the order of Operator::input_names.
  template <std::same_as<Value>... Values>
  Value apply(const Operator& op, const Values&... inputs) {
    return call(op, {inputs...}).front();
  }
  std::vector<Value> call(const Operator& op, const std::vector<Value>& inputs);
  /// `text` is an operator or a view with its parameters, in which an integer may be a Size's text.
  std::vector<Value> call(std::string_view text, const std::map<std::string, Value>& inputs);

  struct KernelOutput {
    DType dtype;
    std::vector<Size> shape;
  };
  /// The kernel sees contiguous tensors. A graph that has one cannot be saved.
  std::vector<Value> call(const OwnKernel& kernel, const std::vector<Value>& inputs,
                          const std::vector<KernelOutput>& outputs);

  void output(const std::string& name, const Value& value);

  const std::vector<GraphInput>& inputs() const;
  const std::vector<std::string>& output_names() const;
  std::string text() const;
  /// The file appears whole or not at all.
  void save(const std::string& path) const;

  /// A graph that shares no nodes with this one.
  Graph clone() const;

  const graph::Source& internal() const { return *source_; }

 private:
  friend class Value;
  friend Value concat(const std::vector<Value>& inputs, int dim);
  explicit Graph(std::shared_ptr<graph::Source> source) : source_(std::move(source)) {}
  int id_of(const Value& value) const;
  std::vector<Value> add(graph::Node node);

  std::shared_ptr<graph::Source> source_;
};

/// Any expression of docs/expressions.md: `elementwise("mul(a,sigmoid(b))", {{"a", x}, {"b", y}})`.
TILEWRIGHT_API Value elementwise(std::string_view expression,
                                 const std::map<std::string, Value>& operands);
inline Value relu(const Value& a) { return elementwise("relu(a)", {{"a", a}}); }
inline Value operator+(const Value& a, const Value& b) {
  return elementwise("add(a,b)", {{"a", a}, {"b", b}});
}
inline Value operator-(const Value& a, const Value& b) {
  return elementwise("sub(a,b)", {{"a", a}, {"b", b}});
}
inline Value operator*(const Value& a, const Value& b) {
  return elementwise("mul(a,b)", {{"a", a}, {"b", b}});
}
inline Value operator/(const Value& a, const Value& b) {
  return elementwise("div(a,b)", {{"a", a}, {"b", b}});
}

// Views, with the meaning of PyTorch's functions of these names. They copy only where they must.

/// One extent may be -1.
TILEWRIGHT_API Value reshape(const Value& input, const std::vector<Size>& shape);
TILEWRIGHT_API Value permute(const Value& input, const std::vector<int>& dims);
/// -1 keeps an extent.
TILEWRIGHT_API Value expand(const Value& input, const std::vector<Size>& shape);
/// As Python's `start:end:step` on one axis. The step is positive.
TILEWRIGHT_API Value slice(const Value& input, int dim, const Size& start, const Size& end,
                           int64_t step = 1);
TILEWRIGHT_API Value concat(const std::vector<Value>& inputs, int dim);

}  // namespace tilewright
