#pragma once

#include <nanobind/nanobind.h>
#include <tilewright/tensor.hpp>

#include <cstdint>

#include "python/native/interpreter.hpp"

namespace tilewright::python {

namespace nb = nanobind;

/// Views a DLPack capsule or an object with the C exchange API, which has to outlive the view, or
/// takes a Tensor. None gives no tensor.
Tensor view_of(nb::handle object, bool writable);

inline Stream stream_at(uintptr_t address) { return Stream(reinterpret_cast<void*>(address)); }
nb::tuple to_tuple(const Dims& dims);

void bind_device(nb::module_& module);
void bind_tensor(nb::module_& module);
void bind_runtime(nb::module_& module);
void bind_operator(nb::module_& module);
void bind_network(nb::module_& module);
void bind_tuning(nb::module_& module);

}  // namespace tilewright::python
