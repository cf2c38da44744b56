// From SPIR-V to a pipeline.
#pragma once

#include "plugins/vulkan/device/context.hpp"

namespace tilewright::vulkan {

/// Within the 128 bytes that every device can push, so that one binary serves them all. Further
/// arguments are in a uniform buffer.
struct PushConstants {
  std::byte arguments[120];
  uint32_t workgroups;  ///< read only where grids are folded
};

struct Kernel {
  /// Safe from any thread, without the device's lock.
  Kernel(const Context& context, const TwBinary& binary);

  uint32_t argument_bytes;
  Owned<VkPipeline> pipeline;
};

}  // namespace tilewright::vulkan
