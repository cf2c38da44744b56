// From SPIR-V to a pipeline.
#pragma once

#include "plugins/vulkan/context.hpp"

namespace tilewright::vulkan {

/// The 128 bytes that every device can push, so that one binary serves them all.
struct PushConstants {
  uint32_t workgroups;
  TwAddress spilled_arguments;  ///< those that do not fit here
  std::byte arguments[112];
};
static_assert(sizeof(PushConstants) == 128);

struct Kernel {
  /// Safe from any thread, without the device's lock.
  Kernel(const Context& context, const TwBinary& binary);

  uint32_t argument_bytes;
  Owned<VkPipeline> pipeline;
};

}  // namespace tilewright::vulkan
