#pragma once

#include <tilewright/export.hpp>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct TwEvent;

namespace tilewright {

namespace core {
class Device;
}

struct DeviceDescription {
  std::string name;  ///< "cuda:0"
  std::string model;
  std::string driver;
  std::string target;           ///< what kernels are compiled for: "sm_90a"
  std::string unusable_reason;  ///< empty if it can be used
  bool is_gpu = false;
  int compute_units = 0;
  int subgroup_size = 0;
  int64_t memory_bytes = 0;
};

struct PluginDescription {
  std::string name;  ///< empty if the file did not load
  std::string path;
  std::string problem;  ///< why it did not load, or has no devices
  std::vector<DeviceDescription> devices;
};

/// Every file in the plugin folders, loaded or not.
TILEWRIGHT_API std::vector<PluginDescription> list_plugins();

/// A handle to a device, which is opened once and stays open for the life of the process.
class TILEWRIGHT_API Device {
 public:
  /// The host: tensors there are copied to a device and back.
  Device() = default;
  /// "cuda", "vulkan:1" or "host". Throws InvalidArgument, listing what there is.
  explicit Device(std::string_view name);
  explicit Device(core::Device& device) : device_(&device) {}
  /// The best GPU, else a CPU driver.
  static Device best();
  /// Runs on the application's own context: for "cuda", `native` is a CUcontext, and for
  /// "vulkan" it points to a TwVulkanDevice (vulkan_device.h).
  static Device adopt(std::string_view backend, void* native);
  /// Makes the application's VkBuffer addressable, for as long as the result is held. The result
  /// points to its first byte, for Tensor::view. Letting go of it waits for the device.
  std::shared_ptr<void> adopt_memory(void* native, int64_t bytes) const;

  bool is_host() const { return device_ == nullptr; }
  std::string name() const;
  DeviceDescription description() const;
  core::Device* internal() const { return device_; }

  friend bool operator==(Device, Device) = default;

 private:
  core::Device* device_ = nullptr;
};

/// A queue of work on one device.
class TILEWRIGHT_API Stream {
 public:
  /// The default stream of whichever device serves the call.
  Stream() = default;
  /// Views the application's cudaStream_t or hipStream_t.
  explicit Stream(void* native) : handle_(native) {}
  static Stream create(Device device);
  /// Calls on this stream are recorded into the application's VkCommandBuffer, as in a capture.
  /// Keep it, and the tensors, for as long as the command buffer may run.
  static Stream adopt(Device device, void* native);

  void synchronize(Device device) const;
  /// Whether work on it is being recorded into a graph instead of run.
  bool is_capturing(Device device) const;
  void* native() const { return handle_; }

 private:
  void* handle_ = nullptr;
  std::shared_ptr<void> owner_;
};

/// A point in a stream's work, by which other streams and the host order themselves after it.
class TILEWRIGHT_API Event {
 public:
  /// Follows all that `stream` has been given so far. It may outlive the stream.
  Event(Device device, const Stream& stream);

  /// Makes what `stream` is given from now on wait for the event.
  void block(const Stream& stream) const;
  bool is_complete() const;
  void synchronize() const;

 private:
  core::Device* device_;
  std::shared_ptr<TwEvent> event_;
};

}  // namespace tilewright
