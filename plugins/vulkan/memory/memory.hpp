// Buffers from pooled memory, and the way back from an address to its buffer.
#pragma once

#include <map>
#include <optional>

#include "plugins/vulkan/device/adapter.hpp"

struct VmaAllocator_T;

namespace tilewright::vulkan {

enum class MemoryUse {
  device,
  upload,     ///< the host writes it, and a copy reads it
  download,   ///< a copy writes it, and the host reads it
  arguments,  ///< the host writes it, and kernels read it
};

/// A run of bytes in a buffer, as commands name it.
struct Region {
  VkBuffer buffer;
  uint64_t offset;

  Region operator+(uint64_t bytes) const { return {buffer, offset + bytes}; }
};

struct Buffer {
  Region start;
  TwAddress address;
  uint64_t bytes;
  std::byte* host = nullptr;    ///< coherent; null for MemoryUse::device
  std::shared_ptr<void> owner;  ///< null for the application's buffers
};

/// Safe from any thread.
class Allocator {
 public:
  Allocator(const Adapter& adapter, VkDevice device);

  /// Device memory gets an address that is a multiple of 256.
  Buffer allocate(uint64_t bytes, MemoryUse use) const;
  Buffer adopt(VkBuffer buffer, uint64_t bytes) const;
  uint64_t available_bytes() const;

 private:
  const Adapter& adapter_;
  VkDevice device_;
  std::shared_ptr<VmaAllocator_T> pool_;
};

class AddressMap {
 public:
  /// Throws TW_INVALID if there is a buffer at that address.
  void add(Buffer buffer);
  std::optional<Buffer> remove(TwAddress address);
  /// Throws TW_INVALID unless one buffer holds all of the bytes.
  Region find(TwAddress address, uint64_t bytes) const;

 private:
  std::map<TwAddress, Buffer> buffers_;
};

}  // namespace tilewright::vulkan
