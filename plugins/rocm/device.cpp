#include "plugins/rocm/device.hpp"

#include <tilewright/plugin.hpp>

#include <fmt/format.h>

#include "plugins/rocm/targets.hpp"

namespace tilewright::rocm {
namespace {

constexpr int32_t kDLRocm = 10;

DeviceProperties properties_of(uint32_t index) {
  DeviceProperties properties{};
  TILEWRIGHT_HIP(hipGetDevicePropertiesR0600, &properties, static_cast<int>(index));
  return properties;
}

void count_devices(uint32_t* count) {
  int devices = 0;
  TILEWRIGHT_HIP(hipGetDeviceCount, &devices);
  *count = devices;
}

void describe_device(uint32_t index, TwDeviceInfo* info, TwTarget* target) {
  const DeviceProperties properties = properties_of(index);
  int version = 0;
  TILEWRIGHT_HIP(hipRuntimeGetVersion, &version);

  TwDeviceInfo described{.dlpack_type = kDLRocm, .memory_bytes = properties.memory_bytes};
  described.kind =
      properties.is_integrated != 0 ? TW_DEVICE_INTEGRATED_GPU : TW_DEVICE_DISCRETE_GPU;
  plugin::copy_text(described.model, properties.name);
  plugin::copy_text(described.driver,
                    fmt::format("HIP {}.{}", version / 10'000'000, version / 100'000 % 100));
  plugin::copy_struct(info, described);
  plugin::copy_struct(target, target_of(properties));
}

void open_device(uint32_t index, TwDevice** opened) {
  auto device = std::make_unique<TwDevice>();
  device->index = static_cast<int>(index);
  device->has_memory_pools = properties_of(index).has_memory_pools != 0;
  const BesideCaptures scope(device.get());
  TILEWRIGHT_HIP(hipStreamCreateWithFlags, &device->clearing_stream, kStreamNonBlocking);
  *opened = device.release();
}

void close_device(TwDevice* device) {
  const std::unique_ptr<TwDevice> owner(device);
  const BesideCaptures scope(device);
  TILEWRIGHT_HIP(hipStreamDestroy, device->clearing_stream);
}

}  // namespace

void add_devices(TwPlugin& table) {
  table.count_devices = plugin::entry<count_devices>;
  table.describe_device = plugin::entry<describe_device>;
  table.open_device = plugin::entry<open_device>;
  table.close_device = plugin::quiet_entry<close_device>;
}

}  // namespace tilewright::rocm
