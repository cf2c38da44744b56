#include "plugins/vulkan/memory/memory.hpp"

#include <fmt/format.h>
#include <vk_mem_alloc.h>

namespace tilewright::vulkan {
namespace {

constexpr uint64_t kAlignment = 256;

VmaAllocationCreateInfo placement(MemoryUse use) {
  if (use == MemoryUse::device) {
    // Required, or a full device would go on in the host's memory at a fraction of the speed.
    return {.usage = VMA_MEMORY_USAGE_AUTO_PREFER_DEVICE,
            .requiredFlags = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT};
  }
  const VmaAllocationCreateFlags access =
      use == MemoryUse::download ? VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT
                                 : VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT;
  return {.flags = access | VMA_ALLOCATION_CREATE_MAPPED_BIT,
          .usage = use == MemoryUse::arguments ? VMA_MEMORY_USAGE_AUTO_PREFER_DEVICE
                                               : VMA_MEMORY_USAGE_AUTO_PREFER_HOST,
          .requiredFlags = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT};
}

}  // namespace

Allocator::Allocator(const Adapter& adapter, VkDevice device) : adapter_(adapter), device_(device) {
  const VmaVulkanFunctions functions{.vkGetInstanceProcAddr = adapter.api.find_function,
                                     .vkGetDeviceProcAddr = adapter.api.vkGetDeviceProcAddr};
  VmaAllocatorCreateInfo info{.flags = VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT,
                              .physicalDevice = adapter.handle,
                              .device = device,
                              .pVulkanFunctions = &functions,
                              .instance = adapter.api.instance,
                              .vulkanApiVersion = VK_API_VERSION_1_2};
  if (adapter.features.has_budget_extension) {
    info.flags |= VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT;
  }
  VmaAllocator pool = nullptr;
  check(vmaCreateAllocator(&info, &pool), "create a memory pool");
  pool_ = {pool, vmaDestroyAllocator};
}

Buffer Allocator::allocate(uint64_t bytes, MemoryUse use) const {
  // RADV's largest is 4 bytes short of 4 GiB, and drivers round a buffer's size up.
  const uint64_t largest = std::min(adapter_.max_buffer_bytes, adapter_.info.memory_bytes);
  const uint64_t limit = largest - largest % kAlignment - kAlignment;
  if (bytes > limit) {
    throw Failure(TW_OUT_OF_MEMORY, fmt::format("{} bytes were asked for, and a buffer of {} holds "
                                                "at most {}",
                                                bytes, adapter_.info.model, limit));
  }
  // Vulkan aligns offsets into memory but promises little of addresses, so there is room to shift.
  const VkBufferCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .size = bytes + kAlignment,
      .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
               VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
               (use == MemoryUse::arguments ? VkBufferUsageFlags{VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT}
                                            : 0)};
  const VmaAllocationCreateInfo where = placement(use);
  VkBuffer handle = nullptr;
  VmaAllocation allocation = nullptr;
  VmaAllocationInfo result{};
  const VkResult status =
      vmaCreateBuffer(pool_.get(), &info, &where, &handle, &allocation, &result);
  const std::shared_ptr<void> owner(handle, [pool = pool_, allocation](VkBuffer old) {
    vmaDestroyBuffer(pool.get(), old, allocation);
  });
  check(status, fmt::format("allocate {} bytes", bytes).c_str());

  const TwAddress base = adopt(handle, bytes).address;
  const uint64_t shift = use == MemoryUse::device ? -base % kAlignment : 0;
  auto* host = static_cast<std::byte*>(result.pMappedData);
  return {{handle, shift}, base + shift, bytes, host, owner};
}

Buffer Allocator::adopt(VkBuffer buffer, uint64_t bytes) const {
  const VkBufferDeviceAddressInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                       .buffer = buffer};
  return {{buffer, 0}, adapter_.api.vkGetBufferDeviceAddress(device_, &info), bytes};
}

uint64_t Allocator::available_bytes() const {
  const VkPhysicalDeviceMemoryProperties* memory = nullptr;
  vmaGetMemoryProperties(pool_.get(), &memory);
  VmaBudget budgets[VK_MAX_MEMORY_HEAPS]{};
  vmaGetHeapBudgets(pool_.get(), budgets);
  uint64_t most = 0;
  for (uint32_t i = 0; i < memory->memoryHeapCount; ++i) {
    if ((memory->memoryHeaps[i].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) == 0) continue;
    const VmaBudget& heap = budgets[i];
    const uint64_t pooled = heap.statistics.blockBytes - heap.statistics.allocationBytes;
    most = std::max(most, heap.budget - std::min(heap.budget, heap.usage) + pooled);
  }
  return most;
}

void AddressMap::add(Buffer buffer) {
  const TwAddress address = buffer.address;
  if (!buffers_.emplace(address, std::move(buffer)).second) {
    throw Failure(TW_INVALID, fmt::format("the buffer at {:#x} has been adopted before", address));
  }
}

std::optional<Buffer> AddressMap::remove(TwAddress address) {
  auto node = buffers_.extract(address);
  if (node.empty()) return std::nullopt;
  return std::move(node.mapped());
}

Region AddressMap::find(TwAddress address, uint64_t bytes) const {
  if (auto next = buffers_.upper_bound(address); next != buffers_.begin()) {
    const Buffer& buffer = std::prev(next)->second;
    const uint64_t offset = address - buffer.address;
    if (offset <= buffer.bytes && bytes <= buffer.bytes - offset) return buffer.start + offset;
  }
  throw Failure(TW_INVALID, fmt::format("the {} bytes at {:#x} are not within one buffer that this "
                                        "Vulkan device allocated or adopted",
                                        bytes, address));
}

}  // namespace tilewright::vulkan
