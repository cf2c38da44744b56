#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <tilewright/error.hpp>
#include <tilewright/tiling.hpp>

#include "python/native/calls.hpp"

namespace tilewright::python {

namespace {

using namespace nb::literals;

int64_t workspace_bytes(const Operator& op, const nb::list& inputs, const nb::list& outputs,
                        uintptr_t stream) {
  const std::vector<Tensor> read = inputs_of(op, inputs);
  const std::vector<Tensor> written = outputs_of(op, outputs);
  const WithoutGil released;
  return op.workspace_bytes(read, written, stream_at(stream));
}

void run(const Operator& op, const nb::list& inputs, const nb::list& outputs, uintptr_t stream,
         nb::handle workspace) {
  const std::vector<Tensor> read = inputs_of(op, inputs);
  run_operator(op, read, outputs_of(op, outputs), stream_at(stream), workspace);
}

nb::dict tiling(const Operator& op, const nb::list& inputs) {
  const ConvolutionTiling tiling = convolution_tiling(op, inputs_of(op, inputs));
  nb::dict fields;
  fields["variant"] = tiling.variant;
  fields["config"] = tiling.config;
  for (const auto& [name, value] : fields_of(tiling)) fields[name.c_str()] = value;
  return fields;
}

nb::dict specs_by_name(const std::vector<NamedSpec>& tensors) {
  nb::dict specs;
  for (const NamedSpec& tensor : tensors) specs[tensor.name.c_str()] = to_python(tensor.spec);
  return specs;
}

void bind_description(nb::module_& module) {
  using Parameter = OperatorDescription::Parameter;
  nb::class_<Parameter>(module, "Parameter")
      .def_ro("name", &Parameter::name)
      .def_ro("python_type", &Parameter::python_type)
      .def_ro("default_value", &Parameter::default_value);
  nb::class_<OperatorDescription>(module, "OperatorDescription")
      .def_ro("name", &OperatorDescription::name)
      .def_ro("class_name", &OperatorDescription::class_name)
      .def_ro("inputs", &OperatorDescription::inputs)
      .def_ro("required_inputs", &OperatorDescription::required_inputs)
      .def_ro("outputs", &OperatorDescription::outputs)
      .def_ro("parameters", &OperatorDescription::parameters);
  module.def("list_operators", list_operators);
}

void bind_problem_line(nb::module_& module) {
  nb::class_<ProblemLine>(module, "ProblemLine", "A checked line; str() gives its canonical text.")
      .def("__init__",
           [](ProblemLine* self, std::string_view line) {
             new (self) ProblemLine(ProblemLine::parse(line));
           })
      .def_static("is_blank", &ProblemLine::is_blank)
      .def("__str__", &ProblemLine::text)
      .def_prop_ro("label", &ProblemLine::label)
      .def_prop_ro("operator_name", &ProblemLine::operator_name)
      .def_prop_ro("call", &ProblemLine::call)
      .def_prop_ro("inputs", [](const ProblemLine& self) { return specs_by_name(self.inputs()); })
      .def_prop_ro("outputs",
                   [](const ProblemLine& self) { return specs_by_name(self.outputs()); });
}

}  // namespace

void run_operator(const Operator& op, std::span<const Tensor> inputs,
                  std::span<const Tensor> outputs, const Stream& stream, nb::handle workspace) {
  nb::object memory = nb::borrow(workspace);
  if (PyCallable_Check(workspace.ptr()) != 0) {
    int64_t bytes = 0;
    {
      const WithoutGil released;
      bytes = op.workspace_bytes(inputs, outputs, stream);
      if (bytes == 0) return op.run(inputs, outputs, stream);
    }
    memory = workspace(bytes);
  }
  const Tensor scratch = view_of(memory, true);
  const WithoutGil released;
  op.run(inputs, outputs, stream, scratch);
}

void bind_operator(nb::module_& module) {
  bind_description(module);
  bind_problem_line(module);
  bind_callable<Operator>(module, "Operator")
      .def(nb::init<std::string_view, std::optional<Runtime>>(), "call"_a, "runtime"_a = nb::none())
      .def_prop_ro("text", &Operator::text)
      .def_prop_ro("description", &Operator::description)
      .def("workspace_bytes", workspace_bytes)
      .def("run", run, "inputs"_a, "outputs"_a, "stream"_a, "workspace"_a.none())
      .def("problem",
           [](const Operator& op, const nb::list& inputs, const nb::list& outputs) {
             return op.problem(inputs_of(op, inputs), outputs_of(op, outputs));
           })
      .def("tiling", tiling);
}

}  // namespace tilewright::python
