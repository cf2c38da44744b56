#include "plugins/vulkan/commands/commands.hpp"

namespace tilewright::vulkan {
namespace {

constexpr VkPipelineStageFlags kCompute = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
constexpr VkPipelineStageFlags kTransfer = VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkPipelineStageFlags kHost = VK_PIPELINE_STAGE_HOST_BIT;
/// Longer transfers are cut, so as not to depend on drivers counting bytes in 64 bits.
constexpr uint64_t kMaxTransferBytes = uint64_t{1} << 30;

VkAccessFlags writes_of(VkPipelineStageFlags stages) {
  return ((stages & kCompute) != 0 ? VK_ACCESS_SHADER_WRITE_BIT : 0) |
         ((stages & kTransfer) != 0 ? VK_ACCESS_TRANSFER_WRITE_BIT : 0);
}

VkAccessFlags reads_of(VkPipelineStageFlags stages) {
  return ((stages & kCompute) != 0 ? VK_ACCESS_SHADER_READ_BIT : 0) |
         ((stages & kTransfer) != 0 ? VK_ACCESS_TRANSFER_READ_BIT : 0) |
         ((stages & kHost) != 0 ? VK_ACCESS_HOST_READ_BIT : 0);
}

uint32_t ceil_div(uint32_t a, uint32_t b) { return a / b + (a % b != 0 ? 1 : 0); }

}  // namespace

Commands::Commands(const Context& context, VkCommandBufferLevel level)
    : context_(context), level_(level) {
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = context.command_pool.get(),
                                         .level = level,
                                         .commandBufferCount = 1};
  check(context.api.vkAllocateCommandBuffers(context.device.get(), &info, &handle_),
        "allocate a command buffer");
}

Commands::Commands(const Context& context, VkCommandBuffer adopted)
    : context_(context), handle_(adopted) {}

Commands::~Commands() {
  if (!level_) return;
  context_.api.vkFreeCommandBuffers(context_.device.get(), context_.command_pool.get(), 1,
                                    &handle_);
}

void Commands::begin() {
  count_ = 0;
  uploads_.clear();
  const VkCommandBufferInheritanceInfo nothing{VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO};
  VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  if (level_ == VK_COMMAND_BUFFER_LEVEL_SECONDARY) {
    info.flags = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT;
    info.pInheritanceInfo = &nothing;
  }
  check(context_.api.vkBeginCommandBuffer(handle_, &info), "begin a command buffer");
}

void Commands::end() { check(context_.api.vkEndCommandBuffer(handle_), "end a command buffer"); }

void Commands::dispatch(const Kernel& kernel, const std::byte* arguments, uint32_t workgroups) {
  PushConstants constants{.workgroups = workgroups};
  const size_t pushed = std::min<size_t>(kernel.argument_bytes, sizeof(constants.arguments));
  std::copy_n(arguments, pushed, constants.arguments);
  if (kernel.argument_bytes > pushed) {
    const UploadArena::Piece spilled =
        uploads_.add(arguments + pushed, kernel.argument_bytes - pushed);
    const auto offset = static_cast<uint32_t>(spilled.region.offset);
    context_.api.vkCmdBindDescriptorSets(handle_, VK_PIPELINE_BIND_POINT_COMPUTE,
                                         context_.layout.get(), 0, 1, &spilled.descriptors, 1,
                                         &offset);
  }

  // Rows of equal length leave fewer spare workgroups than there are rows.
  const uint32_t longest_row = context_.adapter.properties.limits.maxComputeWorkGroupCount[0];
  const uint32_t rows = ceil_div(workgroups, longest_row);
  const Api& api = context_.api;
  api.vkCmdBindPipeline(handle_, VK_PIPELINE_BIND_POINT_COMPUTE, kernel.pipeline.get());
  api.vkCmdPushConstants(handle_, context_.layout.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0,
                         sizeof(constants), &constants);
  api.vkCmdDispatch(handle_, ceil_div(workgroups, rows), rows, 1);
  ++count_;
}

// The cheapest barrier that will do between kernels. Transfers bring their own.
void Commands::order_dispatches() { barrier(kCompute, kCompute); }

void Commands::copy(Region to, Region from, uint64_t bytes) {
  barrier(kCompute, kTransfer);
  copy_region(to, from, bytes);
  barrier(kTransfer, kCompute | kTransfer | kHost);
  ++count_;
}

void Commands::fill(Region to, uint8_t value, uint64_t bytes) {
  // Vulkan fills whole words, so the bytes at either end are copied.
  const uint32_t word = value * 0x01010101U;
  const uint64_t head = std::min(bytes, -to.offset % sizeof(word));
  const uint64_t tail = (bytes - head) % sizeof(word);
  barrier(kCompute, kTransfer);
  if (head + tail > 0) {
    const Region source = uploads_.add(&word, sizeof(word)).region;
    copy_region(to, source, head);
    copy_region(to + (bytes - tail), source, tail);
  }
  for (uint64_t done = head; done < bytes - tail; done += kMaxTransferBytes) {
    context_.api.vkCmdFillBuffer(handle_, to.buffer, to.offset + done,
                                 std::min(kMaxTransferBytes, bytes - tail - done), word);
  }
  barrier(kTransfer, kCompute | kTransfer);
  ++count_;
}

void Commands::write_timestamp(VkQueryPool pool) {
  context_.api.vkCmdResetQueryPool(handle_, pool, 0, 1);
  context_.api.vkCmdWriteTimestamp(handle_, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool, 0);
  ++count_;
}

void Commands::execute(const Commands& secondary, int counts_as) {
  context_.api.vkCmdExecuteCommands(handle_, 1, &secondary.handle_);
  count_ += counts_as;
}

void Commands::keep(TwReleaseCallback release, void* context) {
  kept_.emplace_back().reset(context, release);
}

void Commands::barrier(VkPipelineStageFlags before, VkPipelineStageFlags after) {
  const VkMemoryBarrier memory{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = writes_of(before),
                               .dstAccessMask = reads_of(after) | writes_of(after)};
  context_.api.vkCmdPipelineBarrier(handle_, before, after, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

void Commands::copy_region(Region to, Region from, uint64_t bytes) {
  for (uint64_t done = 0; done < bytes; done += kMaxTransferBytes) {
    const VkBufferCopy piece{from.offset + done, to.offset + done,
                             std::min(kMaxTransferBytes, bytes - done)};
    context_.api.vkCmdCopyBuffer(handle_, from.buffer, to.buffer, 1, &piece);
  }
}

}  // namespace tilewright::vulkan
