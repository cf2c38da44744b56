#pragma once

#include "plugins/vulkan/device/adapter.hpp"

namespace tilewright::vulkan {

/// The binary's words as this device takes them. Throws TW_INVALID if they are not SPIR-V, or need
/// a feature that the device lacks: drivers check neither.
std::vector<uint32_t> adapt_module(const Adapter& adapter, const TwBinary& binary);

}  // namespace tilewright::vulkan
