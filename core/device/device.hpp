#pragma once

#include <tilewright/device.hpp>

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "core/device/plugin.hpp"

namespace tilewright::core {

using Address = TwAddress;
using StreamHandle = TwStream*;

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }
inline StreamHandle handle_of(const Stream& stream) {
  return static_cast<StreamHandle>(stream.native());
}

/// Device memory, given back when the last copy goes.
class Buffer {
 public:
  Buffer() = default;
  Buffer(std::shared_ptr<void> memory, int64_t bytes) : memory_(std::move(memory)), bytes_(bytes) {}

  Address address() const { return address_of(memory_.get()); }
  int64_t bytes() const { return bytes_; }
  const std::shared_ptr<void>& memory() const { return memory_; }

 private:
  std::shared_ptr<void> memory_;
  int64_t bytes_ = 0;
};

using OwnedStream = std::shared_ptr<TwStream>;
using Event = std::shared_ptr<TwEvent>;
using Recording = std::shared_ptr<TwRecording>;
using Kernel = std::shared_ptr<TwKernel>;

/// An open device: the plugin's table with exceptions and ownership. It outlives what it hands out.
class Device {
 public:
  Device(const Plugin& plugin, int index, TwDevice* handle, const TwDeviceInfo& info,
         const TwTarget& target);
  ~Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  const Plugin& plugin() const { return plugin_; }
  /// For optional entries of the table that a class of their own wraps.
  TwDevice* handle() const { return handle_; }
  const Target& target() const { return target_; }
  const DeviceDescription& description() const { return description_; }
  const std::string& name() const { return description_.name; }
  int index() const { return index_; }
  int dlpack_type() const { return dlpack_type_; }

  /// `flags` are the ABI's TW_MEMORY_*.
  Buffer allocate(int64_t bytes, uint32_t flags = 0);
  /// Taken and given back in the order of `stream`, where the plugin can.
  Buffer allocate_on(const Stream& stream, int64_t bytes);
  Buffer adopt_memory(void* native, int64_t bytes);
  int64_t available_memory();
  void upload(StreamHandle stream, Address to, const void* from, int64_t bytes);
  void download(StreamHandle stream, void* to, Address from, int64_t bytes);
  void copy(StreamHandle stream, Address to, Address from, int64_t bytes);
  void fill(StreamHandle stream, Address to, uint8_t value, int64_t bytes);

  OwnedStream create_stream();
  OwnedStream adopt_stream(void* native);
  void synchronize(StreamHandle stream);
  TwStreamState state_of(StreamHandle stream);
  /// Holds `object` for as long as the capture under way on `stream` may be replayed.
  void keep_with_capture(StreamHandle stream, std::shared_ptr<const void> object);
  /// Drops what captures that have since been destroyed were holding.
  void collect_finished_captures();

  Event create_event();
  void record_event(StreamHandle stream, const Event& event);
  void wait_event(StreamHandle stream, const Event& event);
  bool is_complete(const Event& event);
  void synchronize_event(const Event& event) { elapsed_seconds(event, event); }
  /// Waits for `end`.
  double elapsed_seconds(const Event& start, const Event& end);

  /// Keeps what `submit` puts on `stream`, a created one, instead of running it.
  Recording record(StreamHandle stream, const std::function<void()>& submit);
  void replay(StreamHandle stream, const Recording& recording);

  Kernel load(const TwBinary& binary);
  /// About what a binary of that size takes once it is loaded, its copy on the host included.
  int64_t kernel_bytes(size_t binary_bytes) const {
    return (binary_expansion_ + 1) * static_cast<int64_t>(binary_bytes);
  }
  int64_t loaded_kernel_bytes() const { return loaded_kernel_bytes_; }
  void launch(StreamHandle stream, const TwLaunch& launch) {
    plugin_.call(&TwPlugin::launch, handle_, stream, &launch);
  }

 private:
  struct FinishedCaptures;

  template <class Entry, class... Arguments>
  void call(Entry TwPlugin::* entry, Arguments... arguments);
  template <class Object>
  std::shared_ptr<Object> own(Object* object, void (*TwPlugin::*destroy)(TwDevice*, Object*));

  const Plugin& plugin_;
  int index_;
  TwDevice* handle_;
  int dlpack_type_;
  int64_t binary_expansion_;
  std::atomic<int64_t> loaded_kernel_bytes_ = 0;
  Target target_;
  DeviceDescription description_;
  std::shared_ptr<FinishedCaptures> finished_captures_;
};

DeviceDescription describe(const Plugin& plugin, int index, const TwDeviceInfo& info,
                           const TwTarget& target);

}  // namespace tilewright::core
