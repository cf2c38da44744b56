#pragma once

#include <nanobind/nanobind.h>
#include <tilewright/operator.hpp>
#include <tilewright/tensor.hpp>

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "python/native/interpreter.hpp"

namespace tilewright::python {

namespace nb = nanobind;

/// Views a DLPack capsule or an object with the C exchange API, which has to outlive the view, or
/// takes a Tensor. None gives no tensor.
Tensor view_of(nb::handle object, bool writable);

/// The address of the first element, for what `view_of` takes but None and a Tensor.
void* data_of(nb::handle object);

/// Equal for calls whose tensors differ only in their addresses.
class Signature {
 public:
  /// Takes what `view_of` does, and returns its address. Nothing, and the signature is void, unless
  /// the tensor has memory and strides, and is on the device of those before it.
  std::optional<void*> add(nb::handle object);
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
  std::optional<int64_t> device_;
};

/// `workspace` is None, a tensor, or a function that makes one of so many bytes.
void run_operator(const Operator& op, std::span<const Tensor> inputs,
                  std::span<const Tensor> outputs, const Stream& stream, nb::handle workspace);

inline Stream stream_at(uintptr_t address) { return Stream(reinterpret_cast<void*>(address)); }
nb::tuple to_tuple(const Dims& dims);

void bind_device(nb::module_& module);
void bind_tensor(nb::module_& module);
void bind_runtime(nb::module_& module);
void bind_operator(nb::module_& module);
void bind_shortcuts(nb::module_& module);
void bind_network(nb::module_& module);
void bind_tuning(nb::module_& module);

}  // namespace tilewright::python
