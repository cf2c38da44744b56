// Tensors cross in both directions as DLPack capsules, and come in by its C exchange API too.
#include <dlpack/dlpack.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <tilewright/error.hpp>

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "python/native/bindings.hpp"

namespace tilewright::python {
namespace {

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

std::pair<int, int> dlpack_device(const Tensor& tensor) {
  DLManagedTensorVersioned* managed = tensor.to_dlpack();
  const DLDevice device = managed->dl_tensor.device;
  managed->deleter(managed);
  return {device.device_type, device.device_id};
}

/// A consumer may let go on any thread, and after the interpreter has ended.
std::shared_ptr<void> share(nb::object object) {
  return {object.release().ptr(), [](PyObject* held) {
            if (Py_IsInitialized() == 0) return;
            const nb::gil_scoped_acquire acquired;
            Py_DECREF(held);
          }};
}

/// `owner` keeps the tensor's memory, and is kept until the consumer lets go.
nb::object export_dlpack(const Tensor& tensor, nb::object owner, bool versioned) {
  DLManagedTensorVersioned* managed =
      Tensor::view(tensor.data(), tensor.spec(), tensor.device(), share(std::move(owner)))
          .to_dlpack();
  return versioned ? to_capsule(managed) : to_capsule(without_version(managed));
}

/// The capsule keeps the tensor, so its deleter is not ours to call.
Tensor borrow(const DLTensor& tensor) {
  DLManagedTensorVersioned unowned{.version = {DLPACK_MAJOR_VERSION, 0}, .dl_tensor = tensor};
  const Tensor managed = Tensor::from_dlpack(&unowned);
  return Tensor::view(managed.data(), managed.spec(), managed.device());
}

/// Fills in a DLTensor for an object, with no capsule and no allocation. Not 0: an error is set.
using Reader = int (*)(void* object, DLTensor* tensor);

Reader reader_of([[maybe_unused]] nb::handle type) {
#if DLPACK_MINOR_VERSION >= 3
  static nb::handle last_type;  // its reference is kept, so that no other type gets its address
  static Reader last_reader = nullptr;
  if (type.is(last_type)) return last_reader;
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  const auto* api = contents_of<DLPackExchangeAPI>(capsule.ptr(), "dlpack_exchange_api");
  if (api != nullptr && api->header.version.major == DLPACK_MAJOR_VERSION) {
    std::exchange(last_type, type.inc_ref()).dec_ref();
    return last_reader = api->dltensor_from_py_object_no_sync;
  }
#endif
  return nullptr;
}

/// Equal for calls whose tensors differ only in their addresses. None if one has no memory.
nb::object signature_of(const nb::list& objects) {
  std::vector<int64_t> numbers;
  numbers.reserve(16 * objects.size());
  for (const nb::handle object : objects) {
    const Tensor tensor = view_of(object, false);
    numbers.push_back(tensor.defined() ? std::ssize(tensor.shape()) : -1);
    if (!tensor.defined()) continue;
    if (tensor.data() == nullptr) return nb::none();
    numbers.push_back(reinterpret_cast<intptr_t>(tensor.device().internal()));
    numbers.push_back(static_cast<int64_t>(tensor.dtype()));
    numbers.insert(numbers.end(), tensor.shape().begin(), tensor.shape().end());
    numbers.insert(numbers.end(), tensor.strides().begin(), tensor.strides().end());
  }
  return nb::bytes(numbers.data(), numbers.size() * sizeof(int64_t));
}

/// For each object, follows the pointers that are at `path`'s words, and copies `count` words from
/// its last place on. A null pointer gives zeros.
nb::bytes read_words(const nb::list& objects, const std::vector<size_t>& path, size_t count) {
  if (path.empty()) throw InvalidArgument("a path needs a place");
  using Words = const void* const*;
  std::vector<Words> places;
  places.reserve(objects.size());
  for (const nb::handle object : objects) places.push_back(reinterpret_cast<Words>(object.ptr()));
  // A step for all objects at a time, so that their cache misses overlap.
  for (const size_t step : std::span(path).first(path.size() - 1)) {
    for (Words& at : places) at = at != nullptr ? static_cast<Words>(at[step]) : nullptr;
  }
  std::vector<const void*> words(places.size() * count);
  for (size_t i = 0; i < places.size(); ++i) {
    if (places[i] != nullptr) std::copy_n(places[i] + path.back(), count, &words[i * count]);
  }
  return nb::bytes(static_cast<const void*>(words.data()), words.size() * sizeof(void*));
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
  if (nb::isinstance<Tensor>(object)) return nb::cast<const Tensor&>(object);
  if (const Reader read = reader_of(object.type())) {
    DLTensor tensor;
    if (read(object.ptr(), &tensor) != 0) throw nb::python_error();
    return borrow(tensor);
  }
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
  module.def("needs_capsules", [](nb::handle type) { return reader_of(type) == nullptr; });
  module.def("signature_of", signature_of);
  module.def("read_words", read_words);

  nb::class_<Tensor>(module, "Tensor")
      .def_prop_ro("shape", [](const Tensor& self) { return to_tuple(self.shape()); })
      .def_prop_ro("strides", [](const Tensor& self) { return to_tuple(self.strides()); })
      .def_prop_ro("dtype", [](const Tensor& self) { return name_of(self.dtype()); })
      .def_prop_ro("device", &Tensor::device)
      .def_prop_ro("text", [](const Tensor& self) { return self.spec().text(); })
      .def("dlpack_device", dlpack_device)
      .def("export", export_dlpack);
}

}  // namespace tilewright::python
