#pragma once

#include <tilewright/problem_line.hpp>
#include <tilewright/runtime.hpp>
#include <tilewright/tensor.hpp>

#include <array>
#include <concepts>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tilewright {

namespace ops {
class OperatorState;
}

/// Refers to a call's inputs or outputs, in order, without copying them: `x`, `{x, weight}`, or a
/// vector. An optional tensor is left out at the end, or given as `Tensor()`.
class TILEWRIGHT_API TensorList {
 public:
  static constexpr int kCapacity = 8;

  template <std::same_as<Tensor>... Tensors>
    requires(sizeof...(Tensors) <= kCapacity)
  TensorList(const Tensors&... tensors) : tensors_{&tensors...}, size_(sizeof...(Tensors)) {}
  TensorList(std::span<const Tensor> tensors);
  TensorList(const std::vector<Tensor>& tensors) : TensorList(std::span(tensors)) {}

  int size() const { return size_; }
  /// Null if that tensor is not given.
  const Tensor* find(int index) const {
    return index < size_ && tensors_[index]->defined() ? tensors_[index] : nullptr;
  }

 private:
  std::array<const Tensor*, kCapacity> tensors_{};
  int size_ = 0;
};

/// An operator as a problem line and the Python classes spell it.
struct OperatorDescription {
  struct Parameter {
    std::string name;
    std::string python_type;    ///< "int | Sequence[int]"
    std::string default_value;  ///< as a line spells it; empty if the parameter is required
  };

  std::string name;        ///< "max_pool2d"
  std::string class_name;  ///< "MaxPool2d"
  std::vector<std::string> inputs;
  int required_inputs = 0;  ///< the others, which come last, are optional
  std::vector<std::string> outputs;
  std::vector<Parameter> parameters;
};

TILEWRIGHT_API const std::vector<OperatorDescription>& list_operators();

/// Any operator with its parameters. One object serves any number of shapes, from any thread, and
/// copies of it share their state. Calls are asynchronous unless they have host tensors.
class TILEWRIGHT_API Operator {
 public:
  /// `call` is a problem line without tensors: "conv2d stride=2 padding=1". Without a runtime it
  /// uses Runtime::shared(). Throws InvalidArgument.
  explicit Operator(std::string_view call, std::optional<Runtime> runtime = {});

  const OperatorDescription& description() const;
  const std::vector<std::string>& input_names() const { return description().inputs; }
  const std::vector<std::string>& output_names() const { return description().outputs; }
  /// The call, without the parameters that have their defaults.
  const std::string& text() const;
  /// The device that `target=` names, or nothing.
  std::string_view device_name() const;

  /// Allocates the outputs where the first input is, and runs.
  std::vector<Tensor> call(const TensorList& inputs, const Stream& stream = {}) const;
  /// Writes into the caller's outputs, which may have any strides that keep their elements apart.
  /// Scratch comes from `workspace` if there is one. Once warm, this allocates nothing.
  void run(const TensorList& inputs, const TensorList& outputs, const Stream& stream = {},
           const Tensor& workspace = {}) const;

  /// What `call` would allocate.
  std::vector<TensorSpec> output_specs(const TensorList& inputs) const;
  /// The problem that these tensors make. Outputs that are not given are as `call` allocates them.
  ProblemLine problem(const TensorList& inputs, const TensorList& outputs = {}) const;
  /// Chooses and loads the kernels as a first call on `stream` would, but touches no tensor.
  /// Returns the bytes that a workspace has to hold.
  int64_t workspace_bytes(const TensorList& inputs, const TensorList& outputs = {},
                          const Stream& stream = {}) const;

  const ops::OperatorState& internal() const { return *state_; }

 private:
  std::shared_ptr<const ops::OperatorState> state_;
};

}  // namespace tilewright
