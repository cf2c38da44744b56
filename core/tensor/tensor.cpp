#include <tilewright/error.hpp>
#include <tilewright/tensor.hpp>

#include <fmt/format.h>

#include <cstdlib>
#include <cstring>

#include "core/base/math.hpp"
#include "core/device/device.hpp"
#include "core/tensor/element.hpp"

namespace tilewright {
namespace {

std::shared_ptr<void> allocate_on_host(int64_t bytes) {
  constexpr int64_t kAlignment = 256;  // what DLPack asks for
  void* memory = std::aligned_alloc(kAlignment, core::round_up(bytes + 1, kAlignment));
  if (memory == nullptr) throw OutOfMemory(fmt::format("host: cannot allocate {} bytes", bytes));
  return {memory, [](void* owned) { std::free(owned); }};
}

// Calls `visit` with each element's offsets under two sets of strides, in row-major order.
template <class Visit>
void for_each_offset(const Dims& shape, const Dims& first, const Dims& second, Visit visit) {
  if (shape.product() == 0) return;
  int inner = shape.size() - 1;
  while (inner >= 0 && shape[inner] == 1) --inner;
  if (inner < 0) return visit(0, 0);

  const int64_t count = shape[inner], first_step = first[inner], second_step = second[inner];
  Dims at = Dims::filled(inner, 0);
  for (int64_t a = 0, b = 0;;) {
    for (int64_t i = 0; i < count; ++i) visit(a + i * first_step, b + i * second_step);
    int axis = inner - 1;
    for (; axis >= 0 && at[axis] + 1 == shape[axis]; --axis) {
      a -= at[axis] * first[axis];
      b -= at[axis] * second[axis];
      at[axis] = 0;
    }
    if (axis < 0) return;
    ++at[axis];
    a += first[axis];
    b += second[axis];
  }
}

template <size_t kBytes>
void copy_elements_of_size(const Tensor& to, const Tensor& from) {
  auto* const destination = static_cast<std::byte*>(to.data());
  const auto* const source = static_cast<const std::byte*>(from.data());
  for_each_offset(to.shape(), to.strides(), from.strides(), [=](int64_t a, int64_t b) {
    std::memmove(destination + a * kBytes, source + b * kBytes, kBytes);
  });
}

// Both are on the host.
void copy_elements(const Tensor& to, const Tensor& from) {
  switch (size_of(to.dtype())) {
    case 1:
      return copy_elements_of_size<1>(to, from);
    case 2:
      return copy_elements_of_size<2>(to, from);
    case 4:
      return copy_elements_of_size<4>(to, from);
    default:
      return copy_elements_of_size<8>(to, from);
  }
}

bool has_gaps(const TensorSpec& spec) {
  return spec.span() != spec.elements() || spec.may_overlap_itself();
}

// Copies all from the first element to the last. One of the two is on the host.
void copy_span(const Tensor& to, const Tensor& from, const Stream& stream) {
  const int64_t bytes = to.spec().span_bytes();
  const core::StreamHandle handle = core::handle_of(stream);
  if (core::Device* destination = to.device().internal()) {
    destination->upload(handle, core::address_of(to.data()), from.data(), bytes);
    destination->synchronize(handle);
  } else if (core::Device* source = from.device().internal()) {
    source->download(handle, to.data(), core::address_of(from.data()), bytes);
  } else if (bytes > 0) {
    std::memmove(to.data(), from.data(), bytes);
  }
}

template <class Allocate>
Tensor allocate_tensor(const TensorSpec& spec, Device device, const Allocate& on_device) {
  spec.validate();
  // A spec that asks for less than full alignment gets exactly that, so that it replays.
  const int offset = spec.alignment % kFullAlignment;
  const int64_t bytes = spec.span_bytes() + offset;
  std::shared_ptr<void> memory =
      device.is_host() ? allocate_on_host(bytes) : on_device(bytes).memory();
  void* data = reinterpret_cast<void*>(core::address_of(memory.get()) + offset);
  return Tensor::view(data, spec, device, std::move(memory));
}

}  // namespace

Tensor Tensor::empty(const TensorSpec& spec, Device device) {
  return allocate_tensor(spec, device,
                         [&](int64_t bytes) { return device.internal()->allocate(bytes); });
}

Tensor Tensor::empty(const TensorSpec& spec, Device device, const Stream& stream) {
  return allocate_tensor(
      spec, device, [&](int64_t bytes) { return device.internal()->allocate_on(stream, bytes); });
}

Tensor Tensor::empty(DType dtype, const Dims& shape, Device device) {
  return empty(TensorSpec::contiguous(dtype, shape), device);
}

Tensor Tensor::view(void* data, const TensorSpec& spec, Device device,
                    std::shared_ptr<void> owner) {
  Tensor tensor;
  tensor.spec_ = spec;
  tensor.spec_.alignment = static_cast<int>(
      core::power_of_two_factor(static_cast<int64_t>(core::address_of(data)), kFullAlignment));
  tensor.spec_.validate();
  if (data == nullptr && spec.elements() != 0) {
    throw InvalidArgument(fmt::format("a view of {} has a null pointer", spec.text()));
  }
  tensor.data_ = data;
  tensor.device_ = device;
  tensor.owner_ = std::move(owner);
  tensor.defined_ = true;
  return tensor;
}

Tensor Tensor::from_values(std::span<const float> values, DType dtype, const Dims& shape,
                           Device device) {
  if (std::ssize(values) != shape.product()) {
    throw InvalidArgument(fmt::format("shape [{}] needs {} values, and {} were given", shape.text(),
                                      shape.product(), values.size()));
  }
  const Tensor tensor = empty(dtype, shape, Device());
  auto* element = static_cast<std::byte*>(tensor.data());
  for (const float value : values) {
    core::write_element(dtype, element, value);
    element += size_of(dtype);
  }
  return tensor.to(device);
}

Tensor Tensor::as_strided(const Dims& shape, const Dims& strides, int64_t offset) const {
  const TensorSpec spec{.dtype = dtype(), .shape = shape, .strides = strides};
  spec.validate();
  if (offset < 0 || offset > spec_.span() - spec.span()) {
    throw InvalidArgument(fmt::format("a view of {} at offset {} reaches outside {}", spec.text(),
                                      offset, spec_.text()));
  }
  const core::Address address = core::address_of(data_) + offset * size_of(dtype());
  return view(reinterpret_cast<void*>(address), spec, device_, owner_);
}

Tensor Tensor::to(Device device, const Stream& stream) const {
  if (!defined_ || device == device_) return *this;
  if (!device.is_host() && !device_.is_host()) return to(Device(), stream).to(device);
  Tensor copy = empty({.dtype = dtype(), .shape = shape(), .strides = strides()}, device);
  copy_span(copy, *this, stream);
  return copy;
}

void Tensor::copy_from(const Tensor& source, const Stream& stream) const {
  if (!defined_ || !source.defined_ || source.dtype() != dtype() || source.shape() != shape()) {
    throw InvalidArgument(fmt::format("cannot copy {} into {}: dtype and shape must agree",
                                      source.spec_.text(), spec_.text()));
  }
  // The stream is this tensor's device's, unless that is the host.
  const bool stream_is_sources = device_.is_host() || device_ == source.device_;
  const Tensor from = source.to(Device(), stream_is_sources ? stream : Stream());
  if (from.strides() == strides() && !has_gaps(spec_)) return copy_span(*this, from, stream);

  const Tensor staged = to(Device(), stream);
  copy_elements(staged, from);
  if (!device_.is_host()) copy_span(*this, staged, stream);
}

std::vector<double> Tensor::values(const Stream& stream) const {
  if (!defined_) return {};
  const Tensor host = to(Device(), stream);
  std::vector<double> result(spec_.elements());
  const auto* const elements = static_cast<const std::byte*>(host.data());
  const int64_t bytes = size_of(dtype());
  double* value = result.data();
  for_each_offset(shape(), strides(), strides(), [&](int64_t offset, int64_t) {
    *value++ = core::read_element(dtype(), elements + offset * bytes);
  });
  return result;
}

}  // namespace tilewright
