#pragma once

#include <cstdint>
#include <vector>

namespace tilewright::vulkan {

/// Unrolls the loops that ask for it and count between constants, in the form that glslang gives
/// them. NVIDIA's driver takes that request as a hint, passes over long loops, and then keeps every
/// array that they index in memory. SPIRV-Tools' optimiser does the job too, but takes seconds.
std::vector<uint32_t> unroll_loops(const std::vector<uint32_t>& words);

}  // namespace tilewright::vulkan
