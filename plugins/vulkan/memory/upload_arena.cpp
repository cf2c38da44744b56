#include "plugins/vulkan/memory/upload_arena.hpp"

namespace tilewright::vulkan {
namespace {

constexpr size_t kPageBytes = size_t{32} << 10;
/// The most that a device may ask of a uniform buffer's offset.
constexpr size_t kAlignment = 256;

}  // namespace

UploadArena::Piece UploadArena::add(const void* bytes, size_t size) {
  // A descriptor always spans the largest piece.
  if (used_bytes_ + TW_MAX_ARGUMENT_BYTES > kPageBytes) {
    ++current_;
    used_bytes_ = 0;
  }
  if (current_ == pages_.size()) pages_.push_back(create_page());
  const Page& page = pages_[current_];
  const size_t offset = used_bytes_;
  std::memcpy(page.buffer.host + offset, bytes, size);
  used_bytes_ += size + -size % kAlignment;
  return {page.buffer.start + offset, page.descriptors};
}

UploadArena::Page UploadArena::create_page() const {
  const Api& api = context_.api;
  VkDevice device = context_.device.get();
  const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, 1};
  const VkDescriptorPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                        .maxSets = 1,
                                        .poolSizeCount = 1,
                                        .pPoolSizes = &size};
  Page page{context_.allocator.allocate(kPageBytes, MemoryUse::arguments),
            create(device, api.vkCreateDescriptorPool, api.vkDestroyDescriptorPool, pool,
                   "create a descriptor pool")};

  VkDescriptorSetLayout layout = context_.spill_layout.get();
  const VkDescriptorSetAllocateInfo set{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                        .descriptorPool = page.pool.get(),
                                        .descriptorSetCount = 1,
                                        .pSetLayouts = &layout};
  check(api.vkAllocateDescriptorSets(device, &set, &page.descriptors), "allocate a descriptor set");
  const VkDescriptorBufferInfo range{page.buffer.start.buffer, 0, TW_MAX_ARGUMENT_BYTES};
  const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                   .dstSet = page.descriptors,
                                   .descriptorCount = 1,
                                   .descriptorType = size.type,
                                   .pBufferInfo = &range};
  api.vkUpdateDescriptorSets(device, 1, &write, 0, nullptr);
  return page;
}

}  // namespace tilewright::vulkan
