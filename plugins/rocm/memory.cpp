#include <tilewright/plugin.hpp>

#include "plugins/rocm/device.hpp"

namespace tilewright::rocm {
namespace {

void* pointer_to(TwAddress address) { return reinterpret_cast<void*>(address); }

bool is_pooled(const TwDevice* device, uint32_t flags) {
  return device->has_memory_pools && (flags & TW_MEMORY_STREAM_ORDERED) != 0;
}

/// hipFree waits for the device, so submitted work finishes with the memory.
void release(TwDevice* device, TwAddress address, uint32_t flags) {
  const BesideCaptures scope(device);
  if (is_pooled(device, flags)) return TILEWRIGHT_HIP(hipFreeAsync, pointer_to(address), nullptr);
  TILEWRIGHT_HIP(hipFree, pointer_to(address));
}

void clear(const TwDevice* device, void* memory, uint64_t bytes, uint32_t flags) {
  if (is_pooled(device, flags)) return TILEWRIGHT_HIP(hipMemsetAsync, memory, 0, bytes, nullptr);
  TILEWRIGHT_HIP(hipMemsetAsync, memory, 0, bytes, device->clearing_stream);
  TILEWRIGHT_HIP(hipStreamSynchronize, device->clearing_stream);
}

void allocate(TwDevice* device, uint64_t bytes, uint32_t flags, TwAddress* address) {
  const BesideCaptures scope(device);
  bytes = std::max<uint64_t>(bytes, 1);  // for none, HIP gives a null pointer
  void* memory = nullptr;
  if (is_pooled(device, flags)) {
    TILEWRIGHT_HIP(hipMallocAsync, &memory, bytes, nullptr);
  } else {
    TILEWRIGHT_HIP(hipMalloc, &memory, bytes);
  }
  try {
    if ((flags & TW_MEMORY_ZEROED) != 0) clear(device, memory, bytes, flags);
  } catch (const plugin::Failure&) {
    release(device, reinterpret_cast<TwAddress>(memory), flags);
    throw;
  }
  *address = reinterpret_cast<TwAddress>(memory);
}

void allocate_on_stream(TwDevice* device, TwStream* stream, uint64_t bytes, TwAddress* address) {
  if (!device->has_memory_pools) return allocate(device, bytes, 0, address);
  const BesideCaptures scope(device);
  void* memory = nullptr;
  TILEWRIGHT_HIP(hipMallocAsync, &memory, bytes, stream);
  *address = reinterpret_cast<TwAddress>(memory);
}

void release_on_stream(TwDevice* device, TwStream* stream, TwAddress address) {
  if (!device->has_memory_pools) return release(device, address, 0);
  const BesideCaptures scope(device);
  TILEWRIGHT_HIP(hipFreeAsync, pointer_to(address), stream);
}

void available_memory(TwDevice* device, uint64_t* bytes) {
  const BesideCaptures scope(device);
  size_t available = 0;
  size_t total = 0;
  TILEWRIGHT_HIP(hipMemGetInfo, &available, &total);
  *bytes = available;
}

/// It waits, since the host's memory may be pinned, and would then be read or written later.
void transfer(TwDevice* device, TwStream* stream, void* to, const void* from, uint64_t bytes,
              CopyKind kind) {
  const BesideCaptures scope(device);
  TILEWRIGHT_HIP(hipMemcpyAsync, to, from, bytes, kind, stream);
  TILEWRIGHT_HIP(hipStreamSynchronize, stream);
}

void upload(TwDevice* device, TwStream* stream, TwAddress to, const void* from, uint64_t bytes) {
  transfer(device, stream, pointer_to(to), from, bytes, CopyKind::host_to_device);
}

void download(TwDevice* device, TwStream* stream, void* to, TwAddress from, uint64_t bytes) {
  transfer(device, stream, to, pointer_to(from), bytes, CopyKind::device_to_host);
}

void copy(TwDevice* device, TwStream* stream, TwAddress to, TwAddress from, uint64_t bytes) {
  const CurrentDevice scope(device);
  TILEWRIGHT_HIP(hipMemcpyAsync, pointer_to(to), pointer_to(from), bytes,
                 CopyKind::device_to_device, stream);
}

void fill(TwDevice* device, TwStream* stream, TwAddress to, uint8_t value, uint64_t bytes) {
  const CurrentDevice scope(device);
  TILEWRIGHT_HIP(hipMemsetAsync, pointer_to(to), value, bytes, stream);
}

}  // namespace

void add_memory(TwPlugin& table) {
  table.allocate = plugin::entry<allocate>;
  table.release = plugin::quiet_entry<release>;
  table.allocate_on_stream = plugin::entry<allocate_on_stream>;
  table.release_on_stream = plugin::quiet_entry<release_on_stream>;
  table.available_memory = plugin::entry<available_memory>;
  table.upload = plugin::entry<upload>;
  table.download = plugin::entry<download>;
  table.copy = plugin::entry<copy>;
  table.fill = plugin::entry<fill>;
}

}  // namespace tilewright::rocm
