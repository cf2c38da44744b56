// The device features that the plugin uses.
#pragma once

#include <string>

#include "plugins/vulkan/device/api.hpp"

namespace tilewright::vulkan {

struct Features {
  /// All that the device has.
  static Features supported(const Api& api, VkPhysicalDevice device);
  /// Those that an application asked for when it created its device.
  static Features enabled_by(const VkDeviceCreateInfo& info);

  /// Those of these that the plugin has a use for.
  Features useful() const;
  /// The names of the essential features that are missing; empty if there are none.
  std::string missing() const;
  std::vector<const char*> extensions() const;
  /// Chains the structs. The chain holds until this object is copied or moved.
  VkPhysicalDeviceFeatures2* link();

  VkPhysicalDeviceFeatures2 base{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan13Features v13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrix{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
  VkPhysicalDeviceShaderBfloat16FeaturesKHR bf16{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_BFLOAT16_FEATURES_KHR};
  VkPhysicalDeviceShaderMaximalReconvergenceFeaturesKHR reconvergence{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_MAXIMAL_RECONVERGENCE_FEATURES_KHR};
  bool has_matrix_extension = false;
  bool has_bf16_extension = false;
  bool has_reconvergence_extension = false;
  bool has_budget_extension = false;
};

std::vector<std::string> extensions_of(const Api& api, VkPhysicalDevice device);
bool contains(const std::vector<std::string>& extensions, std::string_view name);

}  // namespace tilewright::vulkan
