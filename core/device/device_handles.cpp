// The public Device, Stream and Event.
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

bool Stream::is_capturing(Device device) const {
  return !device.is_host() && device.internal()->state_of(core::handle_of(*this)).capture_id != 0;
}

Event::Event(Device device, const Stream& stream) : device_(device.internal()) {
  if (device.is_host()) throw InvalidArgument("the host has no events; name a device");
  event_ = device_->create_event();
  device_->record_event(core::handle_of(stream), event_);
}

void Event::block(const Stream& stream) const {
  device_->wait_event(core::handle_of(stream), event_);
}

bool Event::is_complete() const { return device_->is_complete(event_); }

void Event::synchronize() const { device_->synchronize_event(event_); }

}  // namespace tilewright
