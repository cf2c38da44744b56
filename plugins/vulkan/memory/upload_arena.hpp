// A bump allocator for small uploads that commands read: spilled arguments, and the ends of a fill.
#pragma once

#include "plugins/vulkan/device/context.hpp"

namespace tilewright::vulkan {

class UploadArena {
 public:
  struct Piece {
    Region region;
    VkDescriptorSet descriptors;  ///< with the region's offset, it binds the piece as uniforms
  };

  explicit UploadArena(const Context& context) : context_(context) {}

  /// At most TW_MAX_ARGUMENT_BYTES. The copy stays until `clear`.
  Piece add(const void* bytes, size_t size);
  /// Keeps the memory, to use it again.
  void clear() { current_ = used_bytes_ = 0; }

 private:
  struct Page {
    Buffer buffer;
    Owned<VkDescriptorPool> pool;
    VkDescriptorSet descriptors;
  };

  Page create_page() const;

  const Context& context_;
  std::vector<Page> pages_;
  size_t current_ = 0;
  size_t used_bytes_ = 0;  ///< of the current page
};

}  // namespace tilewright::vulkan
