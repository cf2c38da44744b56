#include "ops/call/allocation.hpp"

#include <tilewright/error.hpp>

#include <fmt/format.h>

#include "core/device/device.hpp"

namespace tilewright::ops {

Tensor allocate_output(const Runtime& runtime, const TensorSpec& spec, Device device,
                       const Stream& stream) {
  const int64_t bytes = spec.span_bytes();
  if (device.is_host() || bytes == 0) return Tensor::empty(spec, device);
  const Allocator& allocator = runtime.settings().allocator;
  const uint32_t flags = stream.native() == nullptr ? TW_MEMORY_STREAM_ORDERED : 0;
  std::shared_ptr<void> memory =
      allocator ? allocator(device, bytes) : device.internal()->allocate(bytes, flags).memory();
  if (!memory) throw OutOfMemory(fmt::format("the allocator has no {} bytes for an output", bytes));
  void* const data = memory.get();
  return Tensor::view(data, spec, device, std::move(memory));
}

}  // namespace tilewright::ops
