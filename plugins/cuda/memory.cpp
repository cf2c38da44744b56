// Allocating, copying and filling.
#include "plugins/cuda/backend.hpp"

namespace tilewright::cuda {
namespace {

bool is_pooled(const TwDevice* device, uint32_t flags) {
  return (flags & TW_MEMORY_STREAM_ORDERED) != 0 && device->pool != nullptr;
}

void allocate(TwDevice* device, uint64_t bytes, uint32_t flags, TwAddress* address) {
  const BesideCaptures scope(device->context);
  const bool pooled = is_pooled(device, flags);
  CUdeviceptr memory = 0;
  const CUresult result =
      pooled ? driver().cuMemAllocFromPoolAsync(&memory, bytes, device->pool, nullptr)
             : driver().cuMemAlloc(&memory, bytes);
  if (result != CUDA_SUCCESS) fail(driver(), result, fmt::format("allocating {} bytes", bytes));
  *address = memory;
  if ((flags & TW_MEMORY_ZEROED) == 0) return;
  check(driver().cuMemsetD8Async(memory, 0, bytes, pooled ? nullptr : device->own_stream),
        "zeroing");
  if (!pooled) check(driver().cuStreamSynchronize(device->own_stream), "zeroing");
}

// cuMemFree waits for the device's work, as the ABI asks.
void release(TwDevice* device, TwAddress address, uint32_t flags) {
  const BesideCaptures scope(device->context);
  check(is_pooled(device, flags) ? driver().cuMemFreeAsync(address, nullptr)
                                 : driver().cuMemFree(address),
        "freeing memory");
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
  table.available_memory = plugin::entry<available_memory>;
  table.upload = plugin::entry<upload>;
  table.download = plugin::entry<download>;
  table.copy = plugin::entry<copy>;
  table.fill = plugin::entry<fill>;
}

}  // namespace tilewright::cuda
