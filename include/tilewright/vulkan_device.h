/* An application's own Vulkan device, as the "vulkan" backend adopts it. Handles are `void*`, so
 * that this header needs none of Vulkan's. */
#ifndef TILEWRIGHT_VULKAN_DEVICE_H
#define TILEWRIGHT_VULKAN_DEVICE_H

#include <stddef.h>
#include <stdint.h>

typedef struct TwVulkanDevice {
  size_t struct_size;
  void (*get_instance_proc_addr)(void); /* PFN_vkGetInstanceProcAddr */
  void* instance;                       /* VkInstance, of API version 1.3 or later */
  void* physical_device;                /* VkPhysicalDevice */
  void* device;                         /* VkDevice */
  /* The VkDeviceCreateInfo that made `device`, which says what is enabled. It is not kept. */
  const void* create_info;
  void* queue; /* VkQueue */
  uint32_t queue_family;
  /* Called with 1 before each submission to `queue` and with 0 after it, on any thread. It may be
   * null if the application never uses the queue while a call or background tuning is under way. */
  void (*lock_queue)(void* context, int locked);
  void* lock_context;
} TwVulkanDevice;

#endif /* TILEWRIGHT_VULKAN_DEVICE_H */
