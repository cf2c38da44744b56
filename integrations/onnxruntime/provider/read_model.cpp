#include "integrations/onnxruntime/provider/read_model.hpp"

#include <tilewright/graph.hpp>

#include <algorithm>
#include <memory>

namespace tilewright::onnx {
namespace {

void check(const Ort::Status& status) { Ort::ThrowOnError(status); }

std::optional<Tensor> view_of(Ort::ConstValue value, std::shared_ptr<void> owner = {}) {
  if (value == nullptr || !value.IsTensor()) return std::nullopt;
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  const std::optional<DType> dtype = dtype_from_onnx(info.GetElementType());
  const Integers shape = info.GetShape();
  if (!dtype || std::ssize(shape) > kMaxRank) return std::nullopt;
  return Tensor::view(const_cast<void*>(value.GetTensorRawData()),
                      TensorSpec::contiguous(*dtype, Dims(shape)), Device(), std::move(owner));
}

template <class T>
T one(Ort::ConstOpAttr attribute) {
  T value{};
  check(attribute.GetValue(value));
  return value;
}

template <class T>
std::vector<T> several(Ort::ConstOpAttr attribute) {
  std::vector<T> values;
  check(attribute.GetValueArray(values));
  return values;
}

Attribute read_attribute(Ort::ConstOpAttr attribute) {
  OrtOpAttrType type = ORT_OP_ATTR_UNDEFINED;
  if (!Ort::Status(Ort::GetApi().OpAttr_GetType(attribute, &type)).IsOK()) return {};
  switch (type) {
    case ORT_OP_ATTR_INT:
      return one<int64_t>(attribute);
    case ORT_OP_ATTR_FLOAT:
      return double{one<float>(attribute)};
    case ORT_OP_ATTR_STRING:
      return one<std::string>(attribute);
    case ORT_OP_ATTR_INTS:
      return several<int64_t>(attribute);
    case ORT_OP_ATTR_FLOATS: {
      const std::vector<float> values = several<float>(attribute);
      return Reals(values.begin(), values.end());
    }
    case ORT_OP_ATTR_TENSOR: {
      const auto value = std::make_shared<Ort::Value>();
      if (!attribute.GetTensorAttributeAsOrtValue(*value).IsOK()) return {};
      const std::optional<Tensor> tensor = view_of(value->GetConst(), value);
      return tensor ? Attribute(*tensor) : Attribute();
    }
    default:
      return {};
  }
}

std::optional<TensorType> type_of(Ort::ConstValueInfo value) {
  const OrtTypeInfo* known = nullptr;
  if (!Ort::Status(Ort::GetApi().GetValueInfoTypeInfo(value, &known)).IsOK() || known == nullptr) {
    return std::nullopt;
  }
  const Ort::ConstTypeInfo type(known);
  if (type.GetONNXType() != ONNX_TYPE_TENSOR) return std::nullopt;
  const Ort::ConstTensorTypeAndShapeInfo info = type.GetTensorTypeAndShapeInfo();
  const std::optional<DType> dtype = dtype_from_onnx(info.GetElementType());
  if (!dtype) return std::nullopt;
  if (!info.HasShape()) return TensorType{*dtype};
  Integers shape = info.GetShape();
  std::ranges::replace_if(shape, [](int64_t extent) { return extent < 0; }, kFree);
  return TensorType{*dtype, shape};
}

// Returns the values' names, and tells the model what is known of them.
std::vector<std::string> read_values(const std::vector<Ort::ConstValueInfo>& values, Model& model) {
  std::vector<std::string> names;
  for (const Ort::ConstValueInfo& value : values) {
    const std::string& name = names.emplace_back(value != nullptr ? value.GetName() : "");
    if (name.empty() || model.types.contains(name)) continue;
    if (const std::optional<TensorType> type = type_of(value)) model.types.emplace(name, *type);
    if (!model.types.contains(name) || !value.IsConstantInitializer()) continue;
    Ort::ConstValue initializer;
    check(value.GetInitializer(initializer));
    if (const std::optional<Tensor> tensor = view_of(initializer)) model.constants[name] = *tensor;
  }
  return names;
}

Node read_node(Ort::ConstNode given, Model& model) {
  const std::string domain = given.GetDomain();
  const bool is_standard = domain.empty() || domain == "ai.onnx";
  Node node{.name = given.GetName(),
            .type = (is_standard ? "" : domain + '.') + given.GetOperatorType(),
            .opset = given.GetSinceVersion(),
            .inputs = read_values(given.GetInputs(), model),
            .outputs = read_values(given.GetOutputs(), model),
            .captures = read_values(given.GetImplicitInputs(), model)};
  const char* provider = nullptr;
  Ort::ThrowOnError(Ort::GetApi().Node_GetEpName(given, &provider));
  node.provider = provider != nullptr ? provider : "";
  for (const Ort::ConstOpAttr& attribute : given.GetAttributes()) {
    node.attributes[attribute.GetName()] = read_attribute(attribute);
  }
  return node;
}

}  // namespace

Model read_model(Ort::ConstGraph graph) {
  Model model;
  model.is_subgraph = graph.GetParentNode() != nullptr;
  for (const Ort::ConstNode& node : graph.GetNodes()) model.nodes.push_back(read_node(node, model));
  model.inputs = read_values(graph.GetInputs(), model);
  model.outputs = read_values(graph.GetOutputs(), model);
  std::erase_if(model.inputs, [&](const auto& name) { return model.constants.contains(name); });
  return model;
}

}  // namespace tilewright::onnx
