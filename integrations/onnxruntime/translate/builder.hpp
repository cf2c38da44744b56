// Writes the lines of a graph's text, and keeps what is known of each value before a call.
#pragma once

#include <tilewright/graph.hpp>

#include <concepts>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "integrations/onnxruntime/translate/model.hpp"
#include "integrations/onnxruntime/translate/scalar.hpp"

namespace tilewright::onnx {

/// What becomes of a model's f32 tensors.
enum class Precision { tf32, f32, f16 };
/// Throws InvalidArgument.
Precision precision_named(std::string_view name);

/// The elements of larger tensors are not followed.
inline constexpr int64_t kMostKnownElements = 256;

class Builder;
struct Line;

struct Value {
  int rank() const { return static_cast<int>(shape.size()); }
  /// Counts an axis from the front, and refuses one that the value lacks.
  int axis(int64_t given) const;
  /// The only element, if that is a number.
  std::optional<double> number() const;

  Builder* builder = nullptr;
  std::string name;
  DType dtype = DType::f32;  ///< the model's, whatever the precision
  Shape shape;
  std::optional<Scalars> elements;
  const Line* line = nullptr;  ///< that makes it; none for an input or a constant
  bool is_constant = false;
  bool is_shared = false;  ///< several nodes read it, or it leaves the model
};

/// A parameter's value, as a line spells it.
struct Text : std::string {
  Text(const char* text) : std::string(text) {}
  Text(std::string text) : std::string(std::move(text)) {}
  template <std::integral Integer>
  Text(Integer value)
      : std::string(std::same_as<Integer, bool> ? (value ? "true" : "false")
                                                : std::to_string(value)) {}
  Text(double value);
  Text(const Size& size) : std::string(size.text()) {}
  Text(DType dtype) : std::string(name_of(dtype)) {}
  template <class Item>
  Text(const std::vector<Item>& items) : std::string(items.empty() ? "[]" : "") {
    for (const Item& item : items) append(empty() ? "" : ",").append(Text(item));
  }
};

struct Line {
  struct Operand {
    std::string name;  ///< none for a number that stands in the expression itself
    Value value;
  };

  std::string op;
  std::vector<Operand> operands;
  std::map<std::string, Text> parameters;
  std::string function;  ///< what an elementwise line does, if it is one call
  std::vector<std::string> results;
};

class Builder {
 public:
  explicit Builder(Precision precision) : precision_(precision) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  /// The dtype that a tensor has in the network.
  DType stored(DType dtype) const;
  bool allows_tf32() const { return precision_ == Precision::tf32; }
  /// The values from now on are named after this.
  void set_label(std::string label) { label_ = std::move(label); }

  /// `shape` has kFree for an open extent.
  Value input(const std::string& name, DType dtype, const Integers& shape);
  /// The tensor has to last until `finish`.
  Value constant(const Tensor& tensor, const std::string& name);
  /// Null for any other value.
  const Tensor* tensor_of_constant(const Value& value) const;
  /// A constant that stays f32 when the model runs in f16.
  Value unrounded(const Value& constant);
  /// Its elements are numbers, or integers that depend on extents.
  Value literal(DType dtype, const Shape& shape, const Scalars& elements);
  Value scalar(double number, DType dtype);
  Value scalar(const Size& size) { return literal(DType::i64, {}, {{size}}); }
  Value arange(const Size& end);
  /// `value` with these elements, made without the device if they allow it.
  Value with_elements(Value value, const Scalars& elements);

  /// A line that is not checked, with a result of that shape for each of `dtypes`.
  std::vector<Value> add(Line line, const Shape& shape, const std::vector<DType>& dtypes);
  /// An operator, held against its rules as far as the shapes are known. Its results have the
  /// first operand's dtype, unless there are `dtypes`.
  std::vector<Value> call(Line line, Shape shape, std::vector<DType> dtypes);
  Value call(Line line, Shape shape) { return call(std::move(line), std::move(shape), {})[0]; }

  void output(const std::string& name, const Value& value);

  struct Finished {
    Graph graph;
    std::vector<size_t> inputs;  ///< those that it kept
    bool only_copies = true;     ///< whether it has nothing but views and casts
  };
  /// The graph of what the outputs need. `inputs` puts those in order, by the order of their
  /// making.
  Finished finish(const std::vector<size_t>& inputs) const;

 private:
  std::string new_name(const std::string& stem);
  Value declare(const Tensor& tensor, const std::string& name, DType stored_dtype);
  Value converted(const Value& value, DType stored_dtype);

  Precision precision_;
  std::string label_;
  std::map<std::string, int> names_;                         ///< with how often each was asked for
  std::vector<std::pair<std::string, std::string>> inputs_;  ///< each name with its line
  std::map<std::string, std::pair<Tensor, DType>> constants_;
  std::deque<Line> lines_;
  std::vector<std::pair<std::string, std::string>> outputs_;  ///< each name with its value's
};

/// The problem of an operator's line, on operands of these shapes.
ProblemLine problem_of(const Line& line, const std::vector<Dims>& shapes);

}  // namespace tilewright::onnx
