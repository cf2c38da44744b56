// The table of operators. A row drives parsing, canonical lines, refusals and the Python classes.
#pragma once

#include <tilewright/tensor.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "core/plan/problem.hpp"
#include "ops/syntax/parameter.hpp"

namespace tilewright::ops {

inline constexpr int kMaxInputs = 8;
inline constexpr int kMaxOutputs = 2;

/// One for each of an operator's inputs; null for an optional one that is not given.
using Inputs = std::span<const TensorSpec* const>;
using Outputs = std::span<const TensorSpec>;

/// A value for each of an operator's parameters, which start at their defaults.
class Arguments {
 public:
  explicit Arguments(std::span<const Parameter> parameters);

  template <class T>
  const T& get(std::string_view name) const {
    return std::get<T>(values_[index_of(name)]);
  }
  /// Nothing if the value is of another type, or if the operator has no such parameter.
  template <class T>
  std::optional<T> find(std::string_view name) const {
    const size_t index = index_of(name);
    const T* value = index < values_.size() ? std::get_if<T>(&values_[index]) : nullptr;
    return value != nullptr ? std::optional(*value) : std::nullopt;
  }

  /// Both do nothing if the operator has no such parameter.
  void set(std::string_view name, Value value);
  void reset(std::string_view name);
  /// Leaves one number of a per-axis list whose numbers are all the same.
  void shorten_lists();
  /// " stride=2 padding=1": those that differ from their defaults.
  std::string text() const;

 private:
  size_t index_of(std::string_view name) const;

  std::span<const Parameter> parameters_;
  std::vector<Value> values_;
};

/// What an operator with given arguments makes of tensors. Refusals are InvalidArgument.
class Rule {
 public:
  virtual ~Rule() = default;

  /// Checks the inputs, and returns the first output as a call allocates it.
  virtual TensorSpec output(Inputs inputs) const = 0;
  /// That of a second output which an expression adds, unless it is the first's.
  virtual std::optional<DType> second_dtype(Inputs /*inputs*/) const { return std::nullopt; }
  /// A second output that has a shape of its own.
  virtual std::optional<TensorSpec> second_output(Inputs /*inputs*/) const { return std::nullopt; }
  /// Picks one spelling among the arguments that mean the same for these inputs.
  virtual void canonicalize(Inputs inputs, Arguments& arguments) const = 0;
  /// The tensors have been checked, and the outputs are not empty.
  virtual std::shared_ptr<const core::Problem> lower(Inputs inputs, Outputs outputs) const = 0;
  /// Whether variants from plugins, which read the call's text, know all that it can say.
  virtual bool is_known_to_plugins() const { return true; }
  /// Reads those inputs, of checked specs, whose values can be wrong. Unless `also_on_devices`, it
  /// does so only if one of them is on the host, where the call waits for the device anyway.
  virtual void check_values(std::span<const Tensor* const> /*inputs*/, const Stream&,
                            bool /*also_on_devices*/) const {}
};

struct Definition {
  /// It has the first one's shape, unless the rule has a `second_output`.
  struct Output {
    std::string_view name;
    std::optional<DType> dtype;  ///< unless it is that of the first
  };

  std::string name;
  std::vector<Parameter> parameters;
  /// Refuses arguments that no tensors could suit.
  std::function<std::unique_ptr<const Rule>(const Arguments&)> make_rule;
  std::vector<Output> outputs = {{"output"}};
  std::vector<std::string_view> inputs = {"input"};
  int required_inputs = 1;
  /// The operand of an expression among the parameters that is no tensor, but the operator's own.
  std::string_view computed_operand;
};

/// The names of an operator's tensors: those of its definition, and then, if an argument is an
/// expression, that one's other operands in alphabetical order and `output2` for a second result.
struct Signature {
  /// Refuses an expression that has too many of either, or an operand with a parameter's name.
  Signature(const Definition& definition, const Arguments& arguments);

  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

/// A `make_rule` that passes `settings`, then the arguments, to the rule's constructor.
template <class ConcreteRule, class... Settings>
auto rule(Settings... settings) {
  return [... settings =
              std::move(settings)](const Arguments& arguments) -> std::unique_ptr<const Rule> {
    return std::make_unique<ConcreteRule>(settings..., arguments);
  };
}

std::vector<Definition> convolution_operators();
std::vector<Definition> weight_gradient_operators();
std::vector<Definition> elementwise_operators();
std::vector<Definition> resize_operators();
std::vector<Definition> matmul_operators();
std::vector<Definition> pooling_operators();
std::vector<Definition> reduction_operators();
std::vector<Definition> softmax_and_scan_operators();

/// All of the above, each with the parameters that every operator has.
const std::vector<Definition>& definitions();
/// Throws InvalidArgument, with the nearest name.
const Definition& find_definition(std::string_view name);

}  // namespace tilewright::ops
