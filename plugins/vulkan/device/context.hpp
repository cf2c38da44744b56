// A VkDevice, with what all of its commands and kernels share.
#pragma once

#include "plugins/vulkan/memory/memory.hpp"

namespace tilewright::vulkan {

struct Context {
  Context(const Adapter& described, Owned<VkDevice> handle);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  const Adapter adapter;
  const Api& api;
  const Owned<VkDevice> device;
  const Allocator allocator;
  const Owned<VkDescriptorSetLayout> spill_layout;
  const Owned<VkPipelineLayout> layout;
  /// It and its command buffers are used only under the device's lock.
  const Owned<VkCommandPool> command_pool;
};

/// With one queue, of the adapter's family.
Owned<VkDevice> create_device(const Adapter& adapter);

}  // namespace tilewright::vulkan
