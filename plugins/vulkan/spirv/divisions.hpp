// Keeps 64-bit divisions from drivers. NVIDIA's driver 580 computes a remainder, and so
// `a - a / b * b`, in a subroutine that can miss its divisor. Its results are then wrong.
#pragma once

#include <cstdint>
#include <vector>

namespace tilewright::vulkan {

bool has_wide_divisions(const std::vector<uint32_t>& words);

/// Replaces them by calls of the prelude's functions. `words` must come from glslang, unoptimised,
/// with TW_WIDE_DIVISIONS defined.
std::vector<uint32_t> call_own_divisions(const std::vector<uint32_t>& words);

}  // namespace tilewright::vulkan
