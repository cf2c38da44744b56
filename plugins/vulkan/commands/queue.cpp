#include "plugins/vulkan/commands/queue.hpp"

namespace tilewright::vulkan {
namespace {

/// A host that is this far ahead waits, so that batches do not pile up without end.
constexpr size_t kMaxRunningBatches = 64;

Owned<VkSemaphore> create_timeline(const Context& context) {
  const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                       .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  const VkSemaphoreCreateInfo info{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type};
  return create(context.device.get(), context.api.vkCreateSemaphore, context.api.vkDestroySemaphore,
                info, "create a semaphore");
}

template <class Waiting, class Take>
void take_finished(Waiting& waiting, BatchNumber finished, Take take) {
  auto end = waiting.begin();
  for (; end != waiting.end() && end->first <= finished; ++end) take(end->second);
  waiting.erase(waiting.begin(), end);
}

}  // namespace

Queue::Queue(const Context& context, VkQueue handle, std::function<void(bool)> set_locked)
    : context_(context),
      handle_(handle),
      set_locked_(std::move(set_locked)),
      finished_(create_timeline(context)) {}

Queue::~Queue() {
  try {
    flush();
    wait_for(submitted_);
  } catch (const std::exception&) {
    return;  // a lost device runs nothing
  }
}

Commands& Queue::batch() {
  if (open_ != nullptr) return *open_;
  if (idle_.empty()) {
    idle_.push_back(std::make_unique<Commands>(context_, VK_COMMAND_BUFFER_LEVEL_PRIMARY));
  }
  idle_.back()->begin();
  open_ = std::move(idle_.back());
  idle_.pop_back();
  return *open_;
}

void Queue::flush() {
  if (open_ == nullptr) return;
  std::unique_ptr<Commands> batch = std::move(open_);
  batch->end();
  const BatchNumber number = submitted_ + 1;
  VkCommandBuffer commands = batch->handle();
  VkSemaphore finished = finished_.get();
  const VkTimelineSemaphoreSubmitInfo values{
      .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
      .signalSemaphoreValueCount = 1,
      .pSignalSemaphoreValues = &number};
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .pNext = &values,
                          .commandBufferCount = 1,
                          .pCommandBuffers = &commands,
                          .signalSemaphoreCount = 1,
                          .pSignalSemaphores = &finished};
  if (set_locked_) set_locked_(true);
  const VkResult result = context_.api.vkQueueSubmit(handle_, 1, &info, nullptr);
  if (set_locked_) set_locked_(false);
  if (result == VK_SUCCESS) running_.emplace_back(submitted_ = number, std::move(batch));
  check(result, "submit commands");

  if (running_.size() > kMaxRunningBatches) wait_for(running_.front().first);
  collect();
}

void Queue::wait_for(BatchNumber number) const {
  VkSemaphore finished = finished_.get();
  const VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                 .semaphoreCount = 1,
                                 .pSemaphores = &finished,
                                 .pValues = &number};
  check(context_.api.vkWaitSemaphores(context_.device.get(), &info, UINT64_MAX),
        "wait for the device");
}

void Queue::retire(std::shared_ptr<void> object) {
  retired_objects_.emplace_back(latest(), std::move(object));
}

void Queue::retire(Buffer buffer) {
  retired_bytes_ += buffer.bytes;
  retired_buffers_.emplace_back(latest(), std::move(buffer));
}

std::optional<Buffer> Queue::revive(uint64_t bytes) {
  const auto found =
      std::find_if(retired_buffers_.begin(), retired_buffers_.end(), [&](const auto& retired) {
        return retired.second.bytes == bytes && retired.second.host == nullptr;
      });
  if (found == retired_buffers_.end()) return std::nullopt;
  Buffer buffer = std::move(found->second);
  retired_buffers_.erase(found);
  retired_bytes_ -= bytes;
  return buffer;
}

void Queue::collect() {
  BatchNumber finished = 0;
  check(context_.api.vkGetSemaphoreCounterValue(context_.device.get(), finished_.get(), &finished),
        "ask how far the device has come");
  take_finished(running_, finished, [&](auto& batch) { idle_.push_back(std::move(batch)); });
  take_finished(retired_objects_, finished, [](auto& object) { object.reset(); });
  take_finished(retired_buffers_, finished, [&](auto& buffer) { retired_bytes_ -= buffer.bytes; });
}

}  // namespace tilewright::vulkan
