// An ONNX graph as plain data, so that translating it needs nothing of ONNX Runtime.
#pragma once

#include <tilewright/tensor.hpp>

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace tilewright::onnx {

using Integers = std::vector<int64_t>;
using Reals = std::vector<double>;
/// The monostate stands for any other kind.
using Attribute =
    std::variant<std::monostate, int64_t, double, std::string, Integers, Reals, Tensor>;

struct Node {
  const std::string& label() const { return name.empty() && !outputs.empty() ? outputs[0] : name; }

  std::string name;
  std::string type;  ///< "Conv", or "com.microsoft.Attention" in another domain
  int opset = 0;     ///< any from the one that last changed the operator to the model's
  /// An optional one that is left out has no name.
  std::vector<std::string> inputs, outputs;
  std::vector<std::string> captures;  ///< what its subgraphs read
  std::map<std::string, Attribute> attributes;
  std::string provider;  ///< that has claimed it, if any
};

struct TensorType {
  DType dtype;
  /// With kFree for an open extent. Nothing if even the rank is unknown.
  std::optional<Integers> shape;
};

struct Model {
  std::vector<Node> nodes;  ///< each after those whose outputs it reads
  std::vector<std::string> inputs, outputs;
  /// These two have only the tensors of Tilewright's dtypes.
  std::map<std::string, TensorType> types;
  std::map<std::string, Tensor> constants;
  bool is_subgraph = false;  ///< the body of an If, a Loop or a Scan
};

/// From a value of TensorProto.DataType.
constexpr std::optional<DType> dtype_from_onnx(int64_t number) {
  switch (number) {
    case 1:
      return DType::f32;
    case 6:
      return DType::i32;
    case 7:
      return DType::i64;
    case 9:
      return DType::boolean;
    case 10:
      return DType::f16;
    case 16:
      return DType::bf16;
    default:
      return std::nullopt;
  }
}

}  // namespace tilewright::onnx
