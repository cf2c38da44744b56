// The public Device and Stream.
#include <tilewright/device.hpp>
#include <tilewright/error.hpp>

#include "core/device/registry.hpp"

namespace tilewright {

Device::Device(std::string_view name)
    : device_(name == "host" ? nullptr : &core::find_device(name)) {}

Device Device::best() { return Device(core::best_device()); }

Device Device::adopt(std::string_view backend, void* native) {
  return Device(core::adopt_device(backend, native));
}

std::shared_ptr<void> Device::adopt_memory(void* native, int64_t bytes) const {
  if (is_host()) throw InvalidArgument("the host has no buffers to adopt; name a device");
  return device_->adopt_memory(native, bytes).memory();
}

std::string Device::name() const { return is_host() ? "host" : device_->name(); }

DeviceDescription Device::description() const {
  return is_host() ? DeviceDescription{.name = name()} : device_->description();
}

Stream Stream::create(Device device) {
  if (device.is_host()) throw InvalidArgument("the host has no streams; name a device");
  Stream stream;
  stream.owner_ = device.internal()->create_stream();
  stream.handle_ = stream.owner_.get();
  return stream;
}

Stream Stream::adopt(Device device, void* native) {
  if (device.is_host()) throw InvalidArgument("the host has no streams; name a device");
  Stream stream;
  stream.owner_ = device.internal()->adopt_stream(native);
  stream.handle_ = stream.owner_.get();
  return stream;
}

void Stream::synchronize(Device device) const {
  if (!device.is_host()) device.internal()->synchronize(core::handle_of(*this));
}

}  // namespace tilewright
