#include "ops/call/placement.hpp"

#include "ops/call/allocation.hpp"
#include "ops/syntax/refusal.hpp"

namespace tilewright::ops {

bool ServingDevice::admit(const Tensor& tensor) {
  if (device_.is_host()) device_ = tensor.device();
  return tensor.device().is_host() || tensor.device() == device_;
}

Device ServingDevice::get(Device preferred) const {
  if (!device_.is_host()) return device_;
  return preferred.is_host() ? Device::best() : preferred;
}

void refuse_host_tensors_in_capture(Device device, const Stream& stream) {
  if (!stream.is_capturing(device)) return;
  refuse("host tensors cannot take part in a graph capture; put them on {}", device.name());
}

Tensor output_on(Device device, const Tensor& host, const Runtime& runtime, const Stream& stream) {
  return allocate_output(runtime, {host.dtype(), host.shape(), host.strides()}, device, stream);
}

}  // namespace tilewright::ops
