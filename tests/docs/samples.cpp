// What the manual's samples take for granted. Their own includes then add nothing.
#include <tilewright/vulkan_device.h>
#include <tilewright/plugin.hpp>
#include <tilewright/tilewright.hpp>

#include <cmath>
#include <iostream>

#if __has_include(<vulkan/vulkan_core.h>)
#include <vulkan/vulkan_core.h>

extern VkInstance instance;
extern VkPhysicalDevice physical_device;
extern VkDevice device;
extern VkDeviceCreateInfo device_create_info;
extern VkQueue queue;
extern VkBuffer buffer;
extern VkCommandBuffer command_buffer;
extern uint32_t family;
extern int64_t buffer_bytes;
#endif

namespace tw = tilewright;

extern tw::Tensor x, y, weight, bias;
extern tw::Stream stream;

extern struct CUctx_st* context;
extern struct CUstream_st* cuda_stream;
extern void *pointer, *other_pointer;
extern DLManagedTensorVersioned* managed_tensor;
void* pool_allocate(int64_t bytes);
void pool_free(void* memory);

#include "samples.inc"
