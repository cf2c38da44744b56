// What a physical device can do, in the terms of the plugin ABI.
#pragma once

#include "plugins/vulkan/device/features.hpp"

namespace tilewright::vulkan {

struct Adapter {
  /// One of the plugin's own instance. Throws TW_INVALID past the last.
  static Adapter at(uint32_t index);
  /// The application's, which has only the features that `created_with` enabled.
  static Adapter adopt(const Api& api, VkPhysicalDevice handle,
                       const VkDeviceCreateInfo& created_with, uint32_t queue_family);

  Api api;
  VkPhysicalDevice handle;
  Features features;
  TwDeviceInfo info{sizeof(TwDeviceInfo)};
  TwTarget target{sizeof(TwTarget)};

  VkPhysicalDeviceProperties properties{};
  uint32_t queue_family = 0;
  uint32_t timestamp_bits = 0;
  uint64_t max_buffer_bytes = 0;
  bool is_mesa = false;
  bool sets_subgroup_size = false;
  bool sets_f16_denormal_mode = false;
};

std::vector<VkPhysicalDevice> physical_devices(const Api& api);

}  // namespace tilewright::vulkan
