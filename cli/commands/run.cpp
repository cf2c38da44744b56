#include <tilewright/operator.hpp>
#include <tilewright/safetensors.hpp>

#include "cli/commands/commands.hpp"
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

}  // namespace

Exit RunCommand::run() const {
  const Settings settings = settings_for(*this);
  require_own_output("--outputs", outputs, {&inputs, 1}, settings);
  const Operator operation(call, Runtime(settings));
  std::vector<Tensor> tensors = read_inputs(operation.description(), inputs);
  const Device chosen = open_device(device_name_for(operation.problem(tensors), *this));
  for (Tensor& tensor : tensors) {
    if (tensor.defined()) tensor = tensor.to(chosen);
  }

  const std::vector<Tensor> results = operation.call(tensors);
  std::map<std::string, Tensor> named;
  for (size_t i = 0; i < results.size(); ++i) named[operation.output_names()[i]] = results[i];
  write_safetensors(outputs, named);
  return Exit::done;
}

}  // namespace tilewright::cli
