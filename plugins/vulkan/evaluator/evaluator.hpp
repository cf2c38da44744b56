// A partial evaluator for SPIR-V: it runs a kernel as far as its constants decide, and keeps the
// rest.
//
// Kernels are layers of small functions whose dtypes, widths and indices are constants at each
// call. Inlined and unrolled as they stand, they are tens of times the code that survives, and a
// driver spends most of its time on the dead part. NVIDIA's also takes UNROLL as a hint, passes
// over long loops, and then keeps every array that they index in memory. SPIRV-Tools' optimiser
// does this job too, but can take over a minute for a kernel.
#pragma once

#include "plugins/vulkan/spirv/instructions.hpp"

namespace tilewright::vulkan {

/// The module as one function. Integer constants are folded, branches on them are gone, and so is
/// each UNROLL loop that they bound. `module` must come from glslang, unoptimised.
Words evaluate_constants(const Words& module);

}  // namespace tilewright::vulkan
