// Tensors cross in both directions as DLPack capsules, and come in by its C exchange API too.
#include <dlpack/dlpack.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <tilewright/error.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "python/native/bindings.hpp"

namespace tilewright::python {
namespace {

constexpr const char* kVersioned = "dltensor_versioned";
constexpr const char* kUnversioned = "dltensor";
constexpr size_t kUsualSignatureBytes = 256;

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
  return Tensor::from_dlpack(&unowned);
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

/// Of a capsule, or of an object with the C exchange API.
std::optional<DLTensor> description_of(nb::handle object, bool writable) {
  if (const auto* managed = contents_of<DLManagedTensor>(object.ptr(), kUnversioned)) {
    return managed->dl_tensor;
  }
  if (const auto* managed = contents_of<DLManagedTensorVersioned>(object.ptr(), kVersioned)) {
    if (managed->version.major != DLPACK_MAJOR_VERSION) {
      throw InvalidArgument("a tensor is of DLPack " + std::to_string(managed->version.major) +
                            ", and only version 1 is known");
    }
    if (writable && (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0) {
      throw InvalidArgument("an output is read-only; give a writable tensor");
    }
    return managed->dl_tensor;
  }
  const Reader read = reader_of(object.type());
  if (read == nullptr) return {};
  DLTensor tensor;
  if (read(object.ptr(), &tensor) != 0) throw nb::python_error();
  return tensor;
}

void* first_element(const DLTensor& tensor) {
  return static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
}

nb::object signature_of(const nb::list& objects) {
  Signature signature;
  for (const nb::handle object : objects) {
    if (!signature.add(object)) return nb::none();
  }
  return nb::bytes(signature.bytes().data(), signature.bytes().size());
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
  if (const auto tensor = description_of(object, writable)) return borrow(*tensor);
  if (nb::isinstance<Tensor>(object)) return nb::cast<const Tensor&>(object);
  throw nb::type_error("a DLPack capsule can be used only until a consumer has taken it");
}

void* data_of(nb::handle object) { return first_element(description_of(object, true).value()); }

std::optional<void*> Signature::add(nb::handle object) {
  const auto append = [&](const int64_t* numbers, size_t count) {
    bytes_.append(reinterpret_cast<const char*>(numbers), count * sizeof(int64_t));
  };
  if (object.is_none()) {
    const int64_t no_rank = -1;
    append(&no_rank, 1);
    return nullptr;
  }
  const std::optional<DLTensor> tensor = description_of(object, false);
  if (!tensor || tensor->data == nullptr) return {};
  if (tensor->ndim > 0 && tensor->strides == nullptr) return {};
  const auto device = std::bit_cast<int64_t>(tensor->device);
  if (std::exchange(device_, device).value_or(device) != device) return {};
  bytes_.reserve(kUsualSignatureBytes);
  const std::array<int64_t, 3> header{tensor->ndim, device, std::bit_cast<int32_t>(tensor->dtype)};
  append(header.data(), header.size());
  append(tensor->shape, tensor->ndim);
  append(tensor->strides, tensor->ndim);
  return first_element(*tensor);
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
