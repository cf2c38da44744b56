// Allocating, copying and filling.
#include "plugins/cuda/backend.hpp"

namespace tilewright::cuda {
namespace {

bool is_pooled(const TwDevice* device, uint32_t flags) {
  return (flags & TW_MEMORY_STREAM_ORDERED) != 0 && device->pool != nullptr;
}

CUdeviceptr take(const TwDevice* device, TwStream* stream, uint64_t bytes, bool pooled) {
  const BesideCaptures scope(device->context);
  CUdeviceptr memory = 0;
  const CUresult result =
      pooled ? driver().cuMemAllocFromPoolAsync(&memory, bytes, device->pool, native(stream))
             : driver().cuMemAlloc(&memory, bytes);
  if (result != CUDA_SUCCESS) fail(driver(), result, fmt::format("allocating {} bytes", bytes));
  return memory;
}

// cuMemFree waits for the device's work, as the ABI asks.
void give_back(const TwDevice* device, TwStream* stream, TwAddress address, bool pooled) {
  const BesideCaptures scope(device->context);
  check(pooled ? driver().cuMemFreeAsync(address, native(stream)) : driver().cuMemFree(address),
        "freeing memory");
}

void allocate(TwDevice* device, uint64_t bytes, uint32_t flags, TwAddress* address) {
  const bool pooled = is_pooled(device, flags);
  *address = take(device, nullptr, bytes, pooled);
  if ((flags & TW_MEMORY_ZEROED) == 0) return;
  const BesideCaptures scope(device->context);
  check(driver().cuMemsetD8Async(*address, 0, bytes, pooled ? nullptr : device->own_stream),
        "zeroing");
  if (!pooled) check(driver().cuStreamSynchronize(device->own_stream), "zeroing");
}

void release(TwDevice* device, TwAddress address, uint32_t flags) {
  give_back(device, nullptr, address, is_pooled(device, flags));
}

void allocate_on_stream(TwDevice* device, TwStream* stream, uint64_t bytes, TwAddress* address) {
  *address = take(device, stream, bytes, device->pool != nullptr);
}

void release_on_stream(TwDevice* device, TwStream* stream, TwAddress address) {
  give_back(device, stream, address, device->pool != nullptr);
}

void available_memory(TwDevice* device, uint64_t* bytes) {
  const BesideCaptures scope(device->context);
  size_t total = 0;
  check(driver().cuMemGetInfo(bytes, &total), "querying free memory");
}

// Only pageable memory is staged before the call returns, and `from` may be pinned.
void upload(TwDevice* device, TwStream* stream, TwAddress to, const void* from, uint64_t bytes) {
  const BesideCaptures scope(device->context);
  check(driver().cuMemcpyHtoDAsync(to, from, bytes, native(stream)), "copying to the device");
  check(driver().cuStreamSynchronize(native(stream)), "copying to the device");
}

void download(TwDevice* device, TwStream* stream, void* to, TwAddress from, uint64_t bytes) {
  const BesideCaptures scope(device->context);
  check(driver().cuMemcpyDtoHAsync(to, from, bytes, native(stream)), "copying from the device");
  check(driver().cuStreamSynchronize(native(stream)), "copying from the device");
}

void copy(TwDevice* device, TwStream* stream, TwAddress to, TwAddress from, uint64_t bytes) {
  const CurrentContext scope(device->context);
  if (Recorder* recorder = device->recorders.find(stream)) return recorder->copy(to, from, bytes);
  check(driver().cuMemcpyDtoDAsync(to, from, bytes, native(stream)), "copying on the device");
}

void fill(TwDevice* device, TwStream* stream, TwAddress to, uint8_t value, uint64_t bytes) {
  const CurrentContext scope(device->context);
  if (Recorder* recorder = device->recorders.find(stream)) return recorder->fill(to, value, bytes);
  check(driver().cuMemsetD8Async(to, value, bytes, native(stream)), "filling memory");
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

}  // namespace tilewright::cuda
