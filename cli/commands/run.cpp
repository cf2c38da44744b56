#include <tilewright/operator.hpp>
#include <tilewright/safetensors.hpp>

#include "cli/commands/commands.hpp"
#include "cli/foreign_models.hpp"
#include "cli/setup.hpp"

namespace tilewright::cli {
namespace {

/// An optional input that the file lacks is an undefined tensor.
std::vector<Tensor> read_inputs(const OperatorDescription& description, const std::string& path) {
  const SafetensorsFile file(path);
  std::vector<Tensor> tensors;
  for (const std::string& name : description.inputs) {
    const bool is_required = std::ssize(tensors) < description.required_inputs;
    tensors.push_back(is_required || file.contains(name) ? file.read(name) : Tensor());
  }
  return tensors;
}

using Results = std::map<std::string, Tensor>;

Results run_operator(const RunCommand& command, const Runtime& runtime) {
  if (command.call.find('#') == std::string::npos) refuse_foreign_model(command.call);
  const Operator operation(command.call, runtime);
  std::vector<Tensor> tensors = read_inputs(operation.description(), command.inputs);
  const Device chosen = open_device(device_name_for(operation.problem(tensors), command));
  for (Tensor& tensor : tensors) {
    if (tensor.defined()) tensor = tensor.to(chosen);
  }
  const std::vector<Tensor> results = operation.call(tensors);
  Results named;
  for (size_t i = 0; i < results.size(); ++i) named[operation.output_names()[i]] = results[i];
  return named;
}

Results run_network(const RunCommand& command, const Runtime& runtime) {
  const Graph graph = Graph::load(command.call);
  const SafetensorsFile file(command.inputs);
  const Device device = open_device(command.device);
  const Network network(graph, {device, runtime});
  std::vector<Tensor> tensors;
  for (const GraphInput& input : graph.inputs()) {
    const Tensor stored = file.read(input.name);
    const TensorSpec spec = laid_out_like(input.example, stored.dtype(), stored.shape());
    tensors.emplace_back(Tensor::empty(spec, device)).copy_from(stored);
  }
  const std::vector<Tensor> results = network.call(tensors);
  Results named;
  for (size_t i = 0; i < results.size(); ++i) named[graph.output_names()[i]] = results[i];
  return named;
}

}  // namespace

Exit RunCommand::run() const {
  const Settings settings = settings_for(*this);
  require_own_output("--outputs", outputs, std::vector{inputs, call}, settings);
  const Runtime runtime(settings);
  write_safetensors(outputs, is_safetensors_file(call) ? run_network(*this, runtime)
                                                       : run_operator(*this, runtime));
  return Exit::done;
}

}  // namespace tilewright::cli
