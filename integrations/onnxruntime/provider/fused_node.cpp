#include "integrations/onnxruntime/provider/fused_node.hpp"

#include <algorithm>

#include "integrations/onnxruntime/provider/devices.hpp"

namespace tilewright::onnx {
namespace {

constexpr size_t kMostKnownShapes = 1024;

size_t place_of(const std::string& name, const std::vector<Ort::ConstValueInfo>& values) {
  const auto found = std::ranges::find_if(
      values, [&](const auto& value) { return value != nullptr && value.GetName() == name; });
  if (found == values.end()) throw Error("ONNX Runtime left '" + name + "' out of a fused node");
  return found - values.begin();
}

Tensor view_of(const OrtValue* given) {
  const Ort::ConstValue value(given);
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  const std::optional<DType> dtype = dtype_from_onnx(info.GetElementType());
  if (!dtype) throw InvalidArgument("a tensor has another dtype than the model states");
  return Tensor::view(const_cast<void*>(value.GetTensorRawData()),
                      TensorSpec::contiguous(*dtype, Dims(info.GetShape())), location_of(given));
}

}  // namespace

FusedNode::FusedNode(const Partition& partition, Ort::ConstNode node, Session& session)
    : OrtNodeComputeInfo{ORT_API_VERSION},
      session_(session),
      network_(partition.graph, {.device = session.device, .runtime = session.runtime}),
      is_read_(partition.is_read) {
  CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void** state) -> OrtStatus* {
    *state = nullptr;
    return nullptr;
  };
  Compute = kEntry<&FusedNode::compute>;
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};

  const std::vector<Ort::ConstValueInfo> inputs = node.GetInputs(), outputs = node.GetOutputs();
  for (const auto& [name, element] : partition.inputs) {
    inputs_.push_back({place_of(name, inputs), element});
  }
  for (const std::string& name : partition.outputs) outputs_.push_back(place_of(name, outputs));
}

Tensor FusedNode::input(const Ort::KernelContext& context, const Input& input,
                        const Stream& stream) const {
  Tensor tensor = view_of(context.GetInput(input.place));
  if (!input.element) return tensor;
  const Tensor size = tensor.as_strided({}, {}, *input.element).to(Device(), stream);
  return Tensor::view(nullptr, spec_of_size(*static_cast<int64_t*>(size.data())), tensor.device());
}

// Network::output_specs goes through the whole graph, which takes longer than a small call does.
std::vector<TensorSpec> FusedNode::output_specs(const std::vector<Tensor>& inputs) {
  Integers extents;
  std::vector<TensorSpec> specs;
  for (const Tensor& tensor : inputs) {
    extents.insert(extents.end(), tensor.shape().begin(), tensor.shape().end());
    extents.push_back(kFree);
    specs.push_back(tensor.spec());
  }
  const std::lock_guard lock(mutex_);
  if (const auto known = known_outputs_.find(extents); known != known_outputs_.end()) {
    return known->second;
  }
  std::vector<TensorSpec> outputs = network_.output_specs(specs);
  for (TensorSpec& spec : outputs) spec = TensorSpec::contiguous(spec.dtype, spec.shape);
  if (session_.workload) session_.workload->add(network_.plan(specs));
  if (known_outputs_.size() == kMostKnownShapes) known_outputs_.clear();
  return known_outputs_[extents] = outputs;
}

void FusedNode::compute(void* /*state*/, OrtKernelContext* given) {
  const Ort::KernelContext context(given);
  const Stream stream(context.GetGPUComputeStream());
  std::vector<Tensor> inputs, outputs;
  inputs.reserve(inputs_.size());
  for (const Input& each : inputs_) inputs.push_back(input(context, each, stream));
  for (const TensorSpec& spec : output_specs(inputs)) {
    const size_t place = outputs_[outputs.size()];
    outputs.push_back(view_of(context.GetOutput(place, spec.shape.begin(), spec.shape.size())));
  }
  if (session_.only_plans && !is_read_) return;
  if (session_.device != session_.memory) return run_elsewhere(inputs, outputs, stream);
  network_.run(inputs, outputs, stream);
}

// Through the host. The stream is that of the tensors' device.
void FusedNode::run_elsewhere(std::vector<Tensor> inputs, const std::vector<Tensor>& outputs,
                              const Stream& stream) const {
  for (Tensor& tensor : inputs) tensor = tensor.to(Device(), stream);
  std::vector<Tensor> results;
  results.reserve(outputs.size());
  for (const Tensor& tensor : outputs) results.push_back(Tensor::empty(tensor.spec(), Device()));
  network_.run(inputs, results);
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i].copy_from(results[i], stream);
}

}  // namespace tilewright::onnx
