#include "integrations/onnxruntime/provider/devices.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

namespace tilewright::onnx {
namespace {

constexpr uint32_t kNvidia = 0x10DE, kAmd = 0x1002;
/// Vulkan's addresses mean nothing to a GPU's own driver, so they must not carry its vendor.
constexpr uint32_t kKhronos = 0x10000;
constexpr size_t kAlignment = 0;  // the default, without which IO binding's memory is foreign

bool is_of(const DeviceDescription& device, std::string_view backend) {
  return std::string_view(device.name).substr(0, device.name.find(':')) == backend;
}

std::vector<DeviceDescription> usable_devices() {
  std::vector<DeviceDescription> devices;
  for (const PluginDescription& plugin : list_plugins()) {
    std::ranges::copy_if(plugin.devices, std::back_inserter(devices),
                         [](const auto& device) { return device.unusable_reason.empty(); });
  }
  std::ranges::stable_sort(devices, {}, [](const DeviceDescription& device) {
    return std::pair(!device.is_gpu, is_of(device, "vulkan"));
  });
  // Device::best knows discrete GPUs from integrated ones, but would make a CUDA context too early.
  if (!devices.empty() && is_of(devices[0], "vulkan")) {
    const std::string best = Device::best().name();
    std::ranges::stable_partition(devices, [&](const auto& each) { return each.name == best; });
  }
  return devices;
}

OfferedDevice offer(const DeviceDescription& device, size_t place) {
  const uint32_t vendor = is_of(device, "cuda") ? kNvidia : is_of(device, "rocm") ? kAmd : kKhronos;
  const size_t id =
      vendor == kKhronos ? place : std::stoul(device.name.substr(device.name.find(':') + 1));
  return {device, vendor,
          Ort::MemoryInfo(vendor == kNvidia ? "Cuda" : "Tilewright", OrtMemoryInfoDeviceType_GPU,
                          vendor, id, OrtDeviceMemoryType_DEFAULT, kAlignment, OrtDeviceAllocator)};
}

}  // namespace

// Never destroyed: ONNX Runtime's environment may outlast this library's static objects.
const std::vector<OfferedDevice>& offered_devices() {
  static const auto* const kDevices = [] {
    std::vector<OfferedDevice> devices;
    for (const auto& device : usable_devices()) devices.push_back(offer(device, devices.size()));
    return new std::vector(std::move(devices));
  }();
  return *kDevices;
}

const OfferedDevice* find_device(const OrtMemoryDevice* memory) {
  const OrtEpApi& api = Ort::GetEpApi();
  for (const OfferedDevice& device : offered_devices()) {
    const OrtMemoryDevice* own = api.MemoryInfo_GetMemoryDevice(device.memory);
    if (api.MemoryDevice_AreEqual(own, memory)) return &device;
  }
  return nullptr;
}

const OfferedDevice& device_of(const OrtMemoryDevice* memory) {
  const OfferedDevice* device = find_device(memory);
  if (device == nullptr) throw InvalidArgument("Tilewright cannot use that device's memory");
  return *device;
}

bool is_host_memory(const OrtMemoryDevice* memory) {
  const OrtEpApi& api = Ort::GetEpApi();
  return api.MemoryDevice_GetDeviceType(memory) == OrtMemoryInfoDeviceType_CPU ||
         api.MemoryDevice_GetMemoryType(memory) == OrtDeviceMemoryType_HOST_ACCESSIBLE;
}

Device location_of(const OrtValue* value) {
  const OrtMemoryDevice* memory = Ort::GetEpApi().Value_GetMemoryDevice(value);
  return is_host_memory(memory) ? Device() : device_of(memory).open();
}

}  // namespace tilewright::onnx
