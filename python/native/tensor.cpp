// Tensors cross in both directions as DLPack capsules.
#include <dlpack/dlpack.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <tilewright/error.hpp>

#include "python/native/bindings.hpp"

namespace tilewright::python {
namespace {

using namespace nb::literals;

constexpr const char* kVersioned = "dltensor_versioned";
constexpr const char* kUnversioned = "dltensor";

template <class Managed>
Managed* contents_of(PyObject* capsule, const char* name) {
  if (PyCapsule_IsValid(capsule, name) == 0) return nullptr;
  return static_cast<Managed*>(PyCapsule_GetPointer(capsule, name));
}

/// A consumer renames the capsule when it takes the tensor over.
template <class Managed>
nb::object to_capsule(Managed* managed) {
  static constexpr const char* kName =
      std::is_same_v<Managed, DLManagedTensor> ? kUnversioned : kVersioned;
  return nb::steal(PyCapsule_New(managed, kName, [](PyObject* capsule) {
    if (auto* unused = contents_of<Managed>(capsule, kName)) unused->deleter(unused);
  }));
}

DLManagedTensor* without_version(DLManagedTensorVersioned* versioned) {
  return new DLManagedTensor{versioned->dl_tensor, versioned, [](DLManagedTensor* self) {
                               auto* inner =
                                   static_cast<DLManagedTensorVersioned*>(self->manager_ctx);
                               inner->deleter(inner);
                               delete self;
                             }};
}

std::pair<int, int> dlpack_device(const Result& result) {
  DLManagedTensorVersioned* managed = result.tensor.to_dlpack();
  const DLDevice device = managed->dl_tensor.device;
  managed->deleter(managed);
  return {device.device_type, device.device_id};
}

nb::object export_dlpack(const Result& result, std::optional<int64_t> stream,
                         std::optional<std::pair<int, int>> max_version,
                         std::optional<std::pair<int, int>> device, std::optional<bool> copy) {
  if (copy.value_or(false) || (device && *device != dlpack_device(result))) {
    throw nb::buffer_error("a tilewright.Tensor is exported only where it is, without a copy");
  }
  constexpr int64_t kConsumerSynchronizes = -1;
  if (!result.tensor.device().is_host() && stream != kConsumerSynchronizes) {
    const WithoutGil released;
    result.stream.synchronize(result.tensor.device());
  }
  DLManagedTensorVersioned* managed = result.tensor.to_dlpack();
  if (max_version && max_version->first >= 1) return to_capsule(managed);
  return to_capsule(without_version(managed));
}

/// The capsule keeps the tensor, so its deleter is not ours to call.
Tensor borrow(const DLTensor& tensor) {
  DLManagedTensorVersioned unowned{.version = {DLPACK_MAJOR_VERSION, 0}, .dl_tensor = tensor};
  const Tensor managed = Tensor::from_dlpack(&unowned);
  return Tensor::view(managed.data(), managed.spec(), managed.device());
}

}  // namespace

Tensor view_of(nb::handle object, bool writable) {
  if (object.is_none()) return {};
  if (const auto* managed = contents_of<DLManagedTensor>(object.ptr(), kUnversioned)) {
    return borrow(managed->dl_tensor);
  }
  if (const auto* managed = contents_of<DLManagedTensorVersioned>(object.ptr(), kVersioned)) {
    if (managed->version.major != DLPACK_MAJOR_VERSION) {
      throw InvalidArgument("a tensor is of DLPack " + std::to_string(managed->version.major) +
                            ", and only version 1 is known");
    }
    if (writable && (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0) {
      throw InvalidArgument("an output is read-only; give a writable tensor");
    }
    return borrow(managed->dl_tensor);
  }
  if (nb::isinstance<Result>(object)) return nb::cast<const Result&>(object).tensor;
  throw nb::type_error("a DLPack capsule can be used only until a consumer has taken it");
}

nb::tuple to_tuple(const Dims& dims) {
  nb::list values;
  for (const int64_t value : dims) values.append(value);
  return nb::tuple(values);
}

void bind_tensor(nb::module_& module) {
  nb::dict dtypes;
  for (const DTypeInfo& each : kDTypes) dtypes[nb::cast(each.name)] = each.python_name;
  module.attr("DTYPES") = dtypes;

  nb::class_<Result>(module, "Tensor", "An output for another library to take through DLPack.")
      .def_prop_ro("shape", [](const Result& self) { return to_tuple(self.tensor.shape()); })
      .def_prop_ro("strides", [](const Result& self) { return to_tuple(self.tensor.strides()); })
      .def_prop_ro("dtype", [](const Result& self) { return name_of(self.tensor.dtype()); })
      .def_prop_ro("device", [](const Result& self) { return self.tensor.device().name(); })
      .def("__repr__",
           [](const Result& self) {
             return "<tilewright.Tensor " + self.tensor.spec().text() + " on " +
                    self.tensor.device().name() + ">";
           })
      .def("__dlpack_device__", dlpack_device)
      .def("__dlpack__", export_dlpack, nb::kw_only(), "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none());
}

}  // namespace tilewright::python
