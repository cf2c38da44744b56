#pragma once

#include <cstdint>
#include <vector>

namespace tilewright::vulkan {

/// Glslang copies an `inout` argument to a temporary before a call, and back after it. Where that
/// is an array inside an unrolled loop, drivers give up on keeping it in registers. This passes
/// whole variables themselves, as the other backends do. `words` must come from glslang,
/// unoptimised.
std::vector<uint32_t> pass_by_reference(std::vector<uint32_t> words);

}  // namespace tilewright::vulkan
