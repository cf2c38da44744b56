// Tilewright's devices as ONNX Runtime knows them.
#pragma once

#include <tilewright/device.hpp>

#include <string>
#include <vector>

#include "integrations/onnxruntime/provider/api.hpp"

namespace tilewright::onnx {

struct OfferedDevice {
  /// Opens it, if nothing has yet.
  Device open() const { return Device(description.name); }

  DeviceDescription description;
  uint32_t vendor_id = 0;
  /// On CUDA and ROCm this is the memory that other providers and IO binding know by that name.
  Ort::MemoryInfo memory{nullptr};
};

/// The usable devices, best first. A device's place is its `device_id`.
const std::vector<OfferedDevice>& offered_devices();

/// Null for the host's memory, and for that of a device which is not offered.
const OfferedDevice* find_device(const OrtMemoryDevice* memory);
/// Throws InvalidArgument where `find_device` finds none.
const OfferedDevice& device_of(const OrtMemoryDevice* memory);
bool is_host_memory(const OrtMemoryDevice* memory);
/// The host, or the device whose memory a tensor is in.
Device location_of(const OrtValue* value);

}  // namespace tilewright::onnx
