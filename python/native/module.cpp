#include <tilewright/error.hpp>

#include "python/native/bindings.hpp"

namespace tilewright::python {
namespace {

void bind_errors(nb::module_& module) {
  const nb::exception<Error> error(module, "Error", PyExc_RuntimeError);
  const nb::exception<InvalidArgument> invalid(module, "InvalidArgument",
                                               nb::make_tuple(error, nb::handle(PyExc_ValueError)));
  const nb::exception<OutOfMemory> memory(module, "OutOfMemory", error);
  const nb::exception<CompileError> compile(module, "CompileError", error);
  const nb::exception<CacheMiss> miss(module, "CacheMiss", error);
  const nb::exception<DeviceLost> lost(module, "DeviceLost", error);
}

}  // namespace
}  // namespace tilewright::python

NB_MODULE(_native, module) {
  // Operators kept in a global at exit are no leak worth a message.
  nanobind::set_leak_warnings(false);
  tilewright::python::forward_signals();
  tilewright::python::bind_errors(module);
  tilewright::python::bind_device(module);
  tilewright::python::bind_tensor(module);
  tilewright::python::bind_runtime(module);
  tilewright::python::bind_operator(module);
  tilewright::python::bind_shortcuts(module);
  tilewright::python::bind_network(module);
  tilewright::python::bind_tuning(module);
}
