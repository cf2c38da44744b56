// A command buffer in which each command sees what the ones before it wrote.
#pragma once

#include "plugins/vulkan/memory/upload_arena.hpp"
#include "plugins/vulkan/pipelines/kernel.hpp"

namespace tilewright::vulkan {

/// Created, used and destroyed under the device's lock.
class Commands {
 public:
  /// A primary one is submitted once after each `begin`; a secondary one is replayed at will.
  Commands(const Context& context, VkCommandBufferLevel level);
  /// Appends to the application's command buffer.
  Commands(const Context& context, VkCommandBuffer adopted);
  ~Commands();
  Commands(const Commands&) = delete;
  Commands& operator=(const Commands&) = delete;

  /// Forgets what was recorded before.
  void begin();
  void end();

  /// The one exception: dispatches may overlap until `order_dispatches`, which has to end them.
  void dispatch(const Kernel& kernel, const std::byte* arguments, uint32_t workgroups);
  void order_dispatches();
  void copy(Region to, Region from, uint64_t bytes);
  void fill(Region to, uint8_t value, uint64_t bytes);
  void write_timestamp(VkQueryPool pool);
  void execute(const Commands& secondary, int counts_as = 1);
  /// Calls `release` when these commands are destroyed.
  void keep(TwReleaseCallback release, void* context);

  VkCommandBuffer handle() const { return handle_; }
  int count() const { return count_; }

 private:
  void barrier(VkPipelineStageFlags before, VkPipelineStageFlags after);
  void copy_region(Region to, Region from, uint64_t bytes);

  const Context& context_;
  VkCommandBuffer handle_ = nullptr;
  std::optional<VkCommandBufferLevel> level_;  ///< nothing for an adopted one
  int count_ = 0;
  UploadArena uploads_{context_};
  std::vector<std::shared_ptr<void>> kept_;
};

}  // namespace tilewright::vulkan
