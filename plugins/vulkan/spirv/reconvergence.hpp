#pragma once

#include <cstdint>
#include <vector>

namespace tilewright::vulkan {

/// Gives a module with subgroup operations the mode MaximallyReconvergesKHR. Kernels count on a
/// subgroup being whole again after a branch that divided it. Without the mode, Vulkan promises
/// that only where the whole workgroup had come to the branch together.
std::vector<uint32_t> ask_for_reconvergence(std::vector<uint32_t> words);

}  // namespace tilewright::vulkan
