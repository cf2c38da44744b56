#include "plugins/vulkan/device/context.hpp"

#include "plugins/vulkan/pipelines/kernel.hpp"

namespace tilewright::vulkan {
namespace {

Owned<VkDescriptorSetLayout> create_spill_layout(const Api& api, VkDevice device) {
  const VkDescriptorSetLayoutBinding binding{0, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, 1,
                                             VK_SHADER_STAGE_COMPUTE_BIT};
  const VkDescriptorSetLayoutCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .bindingCount = 1,
      .pBindings = &binding};
  return create(device, api.vkCreateDescriptorSetLayout, api.vkDestroyDescriptorSetLayout, info,
                "create a descriptor set layout");
}

Owned<VkPipelineLayout> create_layout(const Api& api, VkDevice device,
                                      VkDescriptorSetLayout spill) {
  const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(PushConstants)};
  const VkPipelineLayoutCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                        .setLayoutCount = 1,
                                        .pSetLayouts = &spill,
                                        .pushConstantRangeCount = 1,
                                        .pPushConstantRanges = &range};
  return create(device, api.vkCreatePipelineLayout, api.vkDestroyPipelineLayout, info,
                "create a pipeline layout");
}

Owned<VkCommandPool> create_command_pool(const Api& api, VkDevice device, uint32_t family) {
  const VkCommandPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                     .queueFamilyIndex = family};
  return create(device, api.vkCreateCommandPool, api.vkDestroyCommandPool, info,
                "create a command pool");
}

}  // namespace

Context::Context(const Adapter& described, Owned<VkDevice> handle)
    : adapter(described),
      api(adapter.api),
      device(std::move(handle)),
      allocator(adapter, device.get()),
      spill_layout(create_spill_layout(api, device.get())),
      layout(create_layout(api, device.get(), spill_layout.get())),
      command_pool(create_command_pool(api, device.get(), adapter.queue_family)) {}

Owned<VkDevice> create_device(const Adapter& adapter) {
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = adapter.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  Features features = adapter.features;
  const auto extensions = features.extensions();
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = features.link(),
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                                .ppEnabledExtensionNames = extensions.data()};
  VkDevice device = nullptr;
  check(adapter.api.vkCreateDevice(adapter.handle, &info, nullptr, &device), "open the device");
  return {device, [destroy = adapter.api.vkDestroyDevice](VkDevice old) { destroy(old, nullptr); }};
}

}  // namespace tilewright::vulkan
