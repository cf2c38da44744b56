// Tensors to and from DLPack.
#include <tilewright/error.hpp>
#include <tilewright/tensor.hpp>

#include <fmt/format.h>

#include "core/device/registry.hpp"
#include "core/tensor/dlpack.hpp"
#include "core/tensor/element.hpp"

namespace tilewright {
namespace {

// As NumPy and PyTorch call it.
std::string type_name(DLDataType type) {
  constexpr std::pair<DLDataTypeCode, const char*> kNames[] = {
      {kDLInt, "int"},       {kDLUInt, "uint"},       {kDLFloat, "float"},
      {kDLBfloat, "bfloat"}, {kDLComplex, "complex"}, {kDLBool, "bool"}};
  const std::string lanes = type.lanes == 1 ? "" : fmt::format("x{}", type.lanes);
  for (const auto& [code, name] : kNames) {
    if (type.code == code) return fmt::format("{}{}{}", name, type.bits, lanes);
  }
  return fmt::format("a type of {}{} bits (DLPack's code {})", type.bits, lanes, type.code);
}

// CuPy divides byte strides as unsigned numbers, so a negative stride arrives as a huge one.
int64_t signed_stride(int64_t stride, int64_t element_bytes) {
  const auto bytes = static_cast<int64_t>(static_cast<uint64_t>(stride) * element_bytes);
  return stride > 0 && bytes < 0 ? bytes / element_bytes : stride;
}

DType dtype_of(DLDataType type) {
  for (const DTypeInfo& each : kDTypes) {
    if (type.code == each.dlpack_code && type.bits == 8 * each.bytes && type.lanes == 1) {
      return each.dtype;
    }
  }
  throw InvalidArgument(fmt::format("a tensor is of {}; convert it to {}", type_name(type),
                                    core::dtype_names(&DTypeInfo::python_name)));
}

DLDataType dlpack_type_of(DType dtype) {
  return {info_of(dtype).dlpack_code, static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

Device device_of(DLDevice device) {
  const DLDeviceType type = device.device_type;
  if (type == kDLCPU || type == kDLCUDAHost || type == kDLROCMHost) return {};
  return Device(
      core::find_dlpack_device(type == kDLCUDAManaged ? kDLCUDA : type, device.device_id));
}

struct Exported {
  Tensor tensor;
  Dims shape, strides;
  DLManagedTensorVersioned managed;
};

Tensor view_of(const DLTensor& tensor, std::shared_ptr<void> owner) {
  if (tensor.ndim < 0) throw InvalidArgument("a DLPack tensor has a negative rank");
  const auto rank = static_cast<size_t>(tensor.ndim);
  TensorSpec spec =
      TensorSpec::contiguous(dtype_of(tensor.dtype), Dims(std::span(tensor.shape, rank)));
  for (int axis = 0; tensor.strides != nullptr && axis < tensor.ndim; ++axis) {
    const int64_t stride = signed_stride(tensor.strides[axis], size_of(spec.dtype));
    spec.strides[axis] = stride < 0 && spec.shape[axis] <= 1 ? 0 : stride;  // never followed
  }
  void* data = reinterpret_cast<void*>(core::address_of(tensor.data) + tensor.byte_offset);
  return Tensor::view(data, spec, device_of(tensor.device), std::move(owner));
}

}  // namespace

Tensor Tensor::from_dlpack(DLManagedTensorVersioned* tensor) {
  if (tensor == nullptr) throw InvalidArgument("a DLPack tensor is null");
  std::shared_ptr<void> owner;
  if (tensor->deleter != nullptr) owner.reset(tensor, tensor->deleter);
  if (tensor->version.major != DLPACK_MAJOR_VERSION) {
    throw InvalidArgument(fmt::format("a tensor is of DLPack {}, and this library reads DLPack {}",
                                      tensor->version.major, DLPACK_MAJOR_VERSION));
  }
  return view_of(tensor->dl_tensor, std::move(owner));
}

DLManagedTensorVersioned* Tensor::to_dlpack() const {
  if (!defined_) throw InvalidArgument("an undefined tensor cannot be exported to DLPack");
  DLDevice device{kDLCPU, 0};
  if (const core::Device* home = device_.internal()) {
    device = {static_cast<DLDeviceType>(home->dlpack_type()), home->index()};
  }
  auto* exported = new Exported{*this, shape(), strides(), {}};
  exported->managed = {
      .version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
      .manager_ctx = exported,
      .deleter = [](auto* self) { delete static_cast<Exported*>(self->manager_ctx); },
      .flags = 0,
      .dl_tensor = {data_, device, spec_.rank(), dlpack_type_of(dtype()), exported->shape.begin(),
                    exported->strides.begin(), 0}};
  return &exported->managed;
}

}  // namespace tilewright
