// Vulkan's functions, looked up at run time, and its errors as exceptions.
#pragma once

#include <tilewright/plugin.hpp>

#include <vulkan/vulkan_core.h>

#include <memory>
#include <vector>

namespace tilewright::vulkan {

using plugin::Failure;

#define TILEWRIGHT_VULKAN_FUNCTIONS(X)                 \
  X(vkAllocateCommandBuffers)                          \
  X(vkAllocateDescriptorSets)                          \
  X(vkBeginCommandBuffer)                              \
  X(vkCmdBindDescriptorSets)                           \
  X(vkCmdBindPipeline)                                 \
  X(vkCmdCopyBuffer)                                   \
  X(vkCmdDispatch)                                     \
  X(vkCmdExecuteCommands)                              \
  X(vkCmdFillBuffer)                                   \
  X(vkCmdPipelineBarrier)                              \
  X(vkCmdPushConstants)                                \
  X(vkCmdResetQueryPool)                               \
  X(vkCmdWriteTimestamp)                               \
  X(vkCreateCommandPool)                               \
  X(vkCreateComputePipelines)                          \
  X(vkCreateDebugUtilsMessengerEXT)                    \
  X(vkCreateDescriptorPool)                            \
  X(vkCreateDescriptorSetLayout)                       \
  X(vkCreateDevice)                                    \
  X(vkCreatePipelineCache)                             \
  X(vkCreatePipelineLayout)                            \
  X(vkCreateQueryPool)                                 \
  X(vkCreateSemaphore)                                 \
  X(vkCreateShaderModule)                              \
  X(vkDestroyCommandPool)                              \
  X(vkDestroyDescriptorPool)                           \
  X(vkDestroyDescriptorSetLayout)                      \
  X(vkDestroyDevice)                                   \
  X(vkDestroyInstance)                                 \
  X(vkDestroyPipeline)                                 \
  X(vkDestroyPipelineCache)                            \
  X(vkDestroyPipelineLayout)                           \
  X(vkDestroyQueryPool)                                \
  X(vkDestroySemaphore)                                \
  X(vkDestroyShaderModule)                             \
  X(vkEndCommandBuffer)                                \
  X(vkEnumerateDeviceExtensionProperties)              \
  X(vkEnumeratePhysicalDevices)                        \
  X(vkFreeCommandBuffers)                              \
  X(vkGetBufferDeviceAddress)                          \
  X(vkGetDeviceProcAddr)                               \
  X(vkGetDeviceQueue)                                  \
  X(vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR) \
  X(vkGetPhysicalDeviceFeatures2)                      \
  X(vkGetPhysicalDeviceMemoryProperties)               \
  X(vkGetPhysicalDeviceProperties)                     \
  X(vkGetPhysicalDeviceProperties2)                    \
  X(vkGetPhysicalDeviceQueueFamilyProperties)          \
  X(vkGetPipelineCacheData)                            \
  X(vkGetQueryPoolResults)                             \
  X(vkGetSemaphoreCounterValue)                        \
  X(vkQueueSubmit)                                     \
  X(vkUpdateDescriptorSets)                            \
  X(vkWaitSemaphores)

/// An instance, ours or the application's, with its functions.
struct Api {
  Api(VkInstance instance, PFN_vkGetInstanceProcAddr find_function);

  VkInstance instance;
  PFN_vkGetInstanceProcAddr find_function;
#define TILEWRIGHT_DECLARE(name) PFN_##name name;
  TILEWRIGHT_VULKAN_FUNCTIONS(TILEWRIGHT_DECLARE)
#undef TILEWRIGHT_DECLARE
};

/// The plugin's own instance, which the first call creates. Throws TW_UNAVAILABLE without a driver.
const Api& own_api();

/// Mesa 22.3 silently ends a shader's loops after 65,535 iterations in all. This is the oldest
/// release that we have seen run them to the end.
inline constexpr uint32_t kOldestLavapipe = 26;
bool is_old_lavapipe(const VkPhysicalDeviceProperties& properties);

/// Throws if `result` is an error, or if the validation layers have ever reported one.
void check(VkResult result, const char* action);

/// The two calls with which Vulkan lists things: one for the count, one for the items.
template <class Item, class List>
std::vector<Item> enumerate(List list, Item blank = {}) {
  uint32_t count = 0;
  list(&count, nullptr);
  std::vector<Item> items(count, blank);
  list(&count, items.data());
  items.resize(count);
  return items;
}

/// Puts `link` second in the pNext chain that starts at `head`.
template <class Head, class Link>
void chain(Head& head, Link& link) {
  link.pNext = const_cast<void*>(static_cast<const void*>(head.pNext));
  head.pNext = &link;
}

template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

/// Calls one of the vkCreate functions, and has the result destroyed with its last owner.
template <class Info, class Handle>
Owned<Handle> create(VkDevice device,
                     VkResult (*construct)(VkDevice, const Info*, const VkAllocationCallbacks*,
                                           Handle*),
                     void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*),
                     const Info& info, const char* action) {
  Handle handle = nullptr;
  check(construct(device, &info, nullptr, &handle), action);
  return {handle, [=](Handle old) { destroy(device, old, nullptr); }};
}

}  // namespace tilewright::vulkan
