// An application's own Vulkan device, for the plugin to adopt.
#pragma once

#define VK_NO_PROTOTYPES
#include <tilewright/vulkan_device.h>

#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <atomic>
#include <type_traits>

#include "tests/plugins/kernel_test.hpp"

namespace tilewright::test {

/// The loader's, which the plugin has opened by now.
inline PFN_vkVoidFunction find_function(VkInstance instance, const char* name) {
  void* find = dlsym(dlopen("libvulkan.so.1", RTLD_NOW), "vkGetInstanceProcAddr");
  return reinterpret_cast<PFN_vkGetInstanceProcAddr>(find)(instance, name);
}

#define VK(name) reinterpret_cast<PFN_##name>(find_function(instance_, #name))

/// The driver's `function` is kept in `original`, for a test's `replacement` to call.
template <class Function>
PFN_vkVoidFunction interpose(PFN_vkVoidFunction function, Function& original,
                             std::type_identity_t<Function> replacement) {
  original = reinterpret_cast<Function>(function);
  return reinterpret_cast<PFN_vkVoidFunction>(replacement);
}

/// A program that uses Vulkan by itself. Adopted devices stay open, so its device does too.
class Application {
 public:
  enum class Features { too_few, essential, with_f16_and_reconvergence };

  explicit Application(Features features = Features::essential) {
    const VkApplicationInfo about{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                  .apiVersion = VK_API_VERSION_1_3};
    const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                    .pApplicationInfo = &about};
    uint32_t count = 1;
    if (VK(vkCreateInstance)(&info, nullptr, &instance_) != VK_SUCCESS) return;
    VK(vkEnumeratePhysicalDevices)(instance_, &count, &physical_device_);
    if (count == 0) return;
    if (features == Features::too_few)
      v12_.bufferDeviceAddress = v13_.computeFullSubgroups = VK_FALSE;
    if (features == Features::with_f16_and_reconvergence) {
      v12_.shaderFloat16 = VK_TRUE;
      v13_.pNext = &reconvergence_;
      create_info_.enabledExtensionCount = 1;
      create_info_.ppEnabledExtensionNames = &reconvergence_extension_;
    }
    if (VK(vkCreateDevice)(physical_device_, &create_info_, nullptr, &device_) != VK_SUCCESS)
      return;
    VK(vkGetDeviceQueue)(device_, 0, 0, &queue_);
  }

  bool has_device() const { return queue_ != nullptr; }

  /// The plugin gets its functions from `find`, which may put others in place of the driver's.
  Device adopt(PFN_vkGetInstanceProcAddr find = find_function) {
    TwVulkanDevice native{.struct_size = sizeof(TwVulkanDevice),
                          .get_instance_proc_addr = reinterpret_cast<void (*)()>(find),
                          .instance = instance_,
                          .physical_device = physical_device_,
                          .device = device_,
                          .create_info = &create_info_,
                          .queue = queue_,
                          .lock_queue = [](void*, int locked) { ++lock_calls[locked]; }};
    return Device::adopt("vulkan", &native);
  }

  /// A buffer that the host sees as `words`.
  VkBuffer create_buffer(uint32_t*& words, size_t bytes) {
    const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                  .size = bytes,
                                  .usage = VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                                           VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                           VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer buffer = nullptr;
    VK(vkCreateBuffer)(device_, &info, nullptr, &buffer);
    VkMemoryRequirements needs{};
    VK(vkGetBufferMemoryRequirements)(device_, buffer, &needs);
    const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                          .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    const VkMemoryAllocateInfo allocation{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags,
                                          needs.size, coherent_memory_type(needs.memoryTypeBits)};
    VkDeviceMemory memory = nullptr;
    VK(vkAllocateMemory)(device_, &allocation, nullptr, &memory);
    VK(vkBindBufferMemory)(device_, buffer, memory, 0);
    VK(vkMapMemory)(device_, memory, 0, bytes, 0, reinterpret_cast<void**>(&words));
    return buffer;
  }

  VkCommandBuffer begin_commands() {
    const VkCommandPoolCreateInfo pool{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
    VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                     .commandBufferCount = 1};
    VK(vkCreateCommandPool)(device_, &pool, nullptr, &info.commandPool);
    VkCommandBuffer commands = nullptr;
    VK(vkAllocateCommandBuffers)(device_, &info, &commands);
    const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VK(vkBeginCommandBuffer)(commands, &begin);
    return commands;
  }

  void end_and_run(VkCommandBuffer commands, int times) {
    VK(vkEndCommandBuffer)(commands);
    const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                            .commandBufferCount = 1,
                            .pCommandBuffers = &commands};
    for (int i = 0; i < times; ++i) {
      ASSERT_EQ(VK(vkQueueSubmit)(queue_, 1, &info, nullptr), VK_SUCCESS);
      ASSERT_EQ(VK(vkQueueWaitIdle)(queue_), VK_SUCCESS);
    }
  }

  static inline std::atomic<int> lock_calls[2];

 private:
  uint32_t coherent_memory_type(uint32_t allowed) {
    VkPhysicalDeviceMemoryProperties memory{};
    VK(vkGetPhysicalDeviceMemoryProperties)(physical_device_, &memory);
    uint32_t type = 0;
    while ((allowed >> type & 1) == 0 ||
           (memory.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT) == 0) {
      ++type;
    }
    return type;
  }

  VkInstance instance_ = nullptr;
  VkPhysicalDevice physical_device_ = nullptr;
  VkDevice device_ = nullptr;
  VkQueue queue_ = nullptr;

  const char* reconvergence_extension_ = VK_KHR_SHADER_MAXIMAL_RECONVERGENCE_EXTENSION_NAME;
  VkPhysicalDeviceShaderMaximalReconvergenceFeaturesKHR reconvergence_{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_MAXIMAL_RECONVERGENCE_FEATURES_KHR,
      .shaderMaximalReconvergence = VK_TRUE};
  VkPhysicalDeviceVulkan13Features v13_{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
      .subgroupSizeControl = VK_TRUE,
      .computeFullSubgroups = VK_TRUE};
  VkPhysicalDeviceVulkan12Features v12_{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
      .pNext = &v13_,
      .storageBuffer8BitAccess = VK_TRUE,
      .timelineSemaphore = VK_TRUE,
      .bufferDeviceAddress = VK_TRUE,
      .vulkanMemoryModel = VK_TRUE,
      .vulkanMemoryModelDeviceScope = VK_TRUE};
  VkPhysicalDeviceVulkan11Features v11_{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
      .pNext = &v12_,
      .storageBuffer16BitAccess = VK_TRUE};
  VkPhysicalDeviceFeatures features_{.shaderInt64 = VK_TRUE, .shaderInt16 = VK_TRUE};
  float priority_ = 1;
  VkDeviceQueueCreateInfo queue_info_{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority_};
  VkDeviceCreateInfo create_info_{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                  .pNext = &v11_,
                                  .queueCreateInfoCount = 1,
                                  .pQueueCreateInfos = &queue_info_,
                                  .pEnabledFeatures = &features_};
};

#undef VK

class Vulkan : public KernelTest {};

}  // namespace tilewright::test
