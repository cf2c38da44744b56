#pragma once

#include <tilewright/runtime.hpp>
#include <tilewright/tensor.hpp>

namespace tilewright::ops {

/// From the runtime's allocator, if it has one.
Tensor allocate_output(const Runtime& runtime, const TensorSpec& spec, Device device,
                       const Stream& stream);

}  // namespace tilewright::ops
