// What operators and networks share: lists of DLPack capsules go in, and tensors or specs come out.
#pragma once

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <tilewright/error.hpp>

#include <string>
#include <utility>
#include <vector>

#include "python/native/bindings.hpp"

namespace tilewright::python {

/// Has `name_of(callable, place, is_output)`, for messages, and `output_specs(callable, inputs)`.
template <class Callable>
struct CallTraits;

template <>
struct CallTraits<Operator> {
  static std::string name_of(const Operator& op, size_t place, bool is_output) {
    const std::vector<std::string>& names = is_output ? op.output_names() : op.input_names();
    return op.description().name + ": " + (place < names.size() ? names[place] : "a tensor");
  }
  static std::vector<TensorSpec> output_specs(const Operator& op,
                                              const std::vector<Tensor>& inputs) {
    return op.output_specs(inputs);
  }
};

template <class Callable>
std::vector<Tensor> views_of(const Callable& callable, const nb::list& objects, bool are_outputs) {
  std::vector<Tensor> tensors;
  tensors.reserve(objects.size());
  try {
    for (const nb::handle object : objects) tensors.push_back(view_of(object, are_outputs));
  } catch (const InvalidArgument& error) {
    const std::string name = CallTraits<Callable>::name_of(callable, tensors.size(), are_outputs);
    throw InvalidArgument(name + ": " + error.what());
  }
  return tensors;
}

template <class Callable>
std::vector<Tensor> inputs_of(const Callable& callable, const nb::list& objects) {
  return views_of(callable, objects, false);
}

template <class Callable>
std::vector<Tensor> outputs_of(const Callable& callable, const nb::list& objects) {
  return views_of(callable, objects, true);
}

inline nb::tuple to_python(const TensorSpec& spec) {
  return nb::make_tuple(name_of(spec.dtype), to_tuple(spec.shape), to_tuple(spec.strides));
}

inline nb::list to_python(const std::vector<TensorSpec>& specs) {
  nb::list converted;
  for (const TensorSpec& spec : specs) converted.append(to_python(spec));
  return converted;
}

/// The device of the first tensor that is on one, and the bytes that all of them span.
template <class Callable>
std::pair<Device, int64_t> locate(const Callable& callable, const nb::list& inputs,
                                  const nb::list& outputs) {
  Device device;
  int64_t bytes = 0;
  for (const auto& tensors : {inputs_of(callable, inputs), outputs_of(callable, outputs)}) {
    for (const Tensor& tensor : tensors) {
      if (device.is_host()) device = tensor.device();
      bytes += tensor.spec().span_bytes();
    }
  }
  return {device, bytes};
}

/// The outputs, where the first input is and in the order of `stream`.
template <class Callable>
std::vector<Tensor> allocate(const Callable& callable, const nb::list& inputs,
                             const Stream& stream) {
  const std::vector<Tensor> tensors = inputs_of(callable, inputs);
  std::vector<Tensor> outputs;
  for (const TensorSpec& spec : CallTraits<Callable>::output_specs(callable, tensors)) {
    outputs.push_back(Tensor::empty(spec, tensors.front().device(), stream));
  }
  return outputs;
}

template <class Callable>
std::vector<Tensor> call(const Callable& callable, const nb::list& inputs, uintptr_t stream) {
  const std::vector<Tensor> tensors = inputs_of(callable, inputs);
  const WithoutGil released;
  return callable.call(tensors, stream_at(stream));
}

template <class Callable>
nb::class_<Callable> bind_callable(nb::module_& module, const char* name) {
  const auto output_specs = [](const Callable& callable, const nb::list& inputs) {
    return to_python(CallTraits<Callable>::output_specs(callable, inputs_of(callable, inputs)));
  };
  return nb::class_<Callable>(module, name, nb::is_weak_referenceable())
      .def("output_specs", output_specs)
      .def("locate", locate<Callable>)
      .def("allocate", allocate<Callable>)
      .def("call", call<Callable>);
}

}  // namespace tilewright::python
