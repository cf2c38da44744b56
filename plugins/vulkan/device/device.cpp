#include "plugins/vulkan/device/device.hpp"

#include <fmt/format.h>

using namespace tilewright::vulkan;

namespace {

constexpr uint64_t kDefaultStreamId = 1;
/// A submission costs as much as many launches, so launches go in batches of this many.
constexpr int kLaunchesInBatch = 64;
/// Other commands end a batch much later, so that timestamps stay with the replay that they time.
constexpr int kCommandsInBatch = 1024;
constexpr uint64_t kStagingBytes = uint64_t{16} << 20;
/// With this much memory waiting to be freed, the host waits for the device.
constexpr uint64_t kMaxRetiredBytes = uint64_t{256} << 20;

bool is_captured(const TwStream* stream) { return stream != nullptr && stream->capture != nullptr; }

void refuse_if_captured(const TwStream* stream, std::string_view action) {
  if (!is_captured(stream)) return;
  throw Failure(TW_INVALID, fmt::format("a stream that is being recorded cannot {}", action));
}

void refuse_unless_captured(const TwStream* stream) {
  if (!is_captured(stream)) throw Failure(TW_INVALID, "the stream is not being recorded");
}

}  // namespace

TwDevice::TwDevice(const Adapter& adapter, Owned<VkDevice> device, VkQueue queue,
                   std::function<void(bool)> set_queue_locked)
    : context_(adapter, std::move(device)), queue_(context_, queue, std::move(set_queue_locked)) {}

Commands& TwDevice::commands_of(TwStream* stream) {
  if (is_captured(stream)) return *stream->capture;
  if (queue_.batch().count() >= kCommandsInBatch) queue_.flush();
  return queue_.batch();
}

void TwDevice::finish(Lock& lock) {
  queue_.flush();
  const BatchNumber latest = queue_.latest();
  lock.unlock();
  queue_.wait_for(latest);
  lock.lock();
  queue_.collect();
}

// Memory

Buffer TwDevice::new_buffer(Lock& lock, uint64_t bytes, MemoryUse use) {
  if (queue_.retired_bytes() > kMaxRetiredBytes) finish(lock);
  try {
    return context_.allocator.allocate(bytes, use);
  } catch (const Failure& failure) {
    if (failure.status() != TW_OUT_OF_MEMORY || queue_.retired_bytes() == 0) throw;
  }
  finish(lock);
  return context_.allocator.allocate(bytes, use);
}

void TwDevice::allocate(uint64_t bytes, uint32_t flags, TwAddress* address) {
  Lock lock(mutex_);
  std::optional<Buffer> buffer = queue_.revive(bytes);
  const bool is_in_use = buffer.has_value() || (flags & TW_MEMORY_ZEROED) != 0;
  if (!buffer) buffer = new_buffer(lock, bytes, MemoryUse::device);
  if ((flags & TW_MEMORY_ZEROED) != 0) commands_of(nullptr).fill(buffer->start, 0, bytes);
  *address = buffer->address;
  buffers_.add(std::move(*buffer));
  // The application may submit a command buffer that uses the memory before we submit ours.
  if (is_in_use && (flags & TW_MEMORY_STREAM_ORDERED) == 0) queue_.flush();
}

void TwDevice::release(TwAddress address, uint32_t /*flags*/) {
  Lock lock(mutex_);
  std::optional<Buffer> buffer = buffers_.remove(address);
  if (!buffer) return;
  if (buffer->owner == nullptr) {
    finish(lock);  // the application may destroy its buffer as soon as we return
    return;
  }
  queue_.retire(std::move(*buffer));
  if (queue_.retired_bytes() > kMaxRetiredBytes) queue_.collect();
}

void TwDevice::adopt_memory(void* native, uint64_t bytes, TwAddress* address) {
  if (native == nullptr) throw Failure(TW_INVALID, "the VkBuffer to adopt is null");
  const Buffer buffer = context_.allocator.adopt(static_cast<VkBuffer>(native), bytes);
  const Lock lock(mutex_);
  buffers_.add(buffer);
  *address = buffer.address;
}

void TwDevice::available_memory(uint64_t* bytes) {
  const Lock lock(mutex_);
  queue_.collect();
  *bytes = context_.allocator.available_bytes();
}

void TwDevice::upload(TwStream* stream, TwAddress to, const void* from, uint64_t bytes) {
  if (bytes == 0) return;
  Lock lock(mutex_);
  refuse_if_captured(stream, "upload");
  const Region destination = buffers_.find(to, bytes);
  for (uint64_t done = 0; done < bytes; done += kStagingBytes) {
    Buffer staging = new_buffer(lock, std::min(kStagingBytes, bytes - done), MemoryUse::upload);
    lock.unlock();
    std::memcpy(staging.host, static_cast<const std::byte*>(from) + done, staging.bytes);
    lock.lock();
    commands_of(stream).copy(destination + done, staging.start, staging.bytes);
    queue_.retire(std::move(staging));
    if (queue_.retired_bytes() >= kStagingBytes) queue_.flush();
  }
}

void TwDevice::download(TwStream* stream, void* to, TwAddress from, uint64_t bytes) {
  if (bytes == 0) return;
  Lock lock(mutex_);
  refuse_if_captured(stream, "download");
  const Region source = buffers_.find(from, bytes);
  const Buffer staging = new_buffer(lock, std::min(kStagingBytes, bytes), MemoryUse::download);
  for (uint64_t done = 0; done < bytes; done += kStagingBytes) {
    const uint64_t size = std::min(kStagingBytes, bytes - done);
    commands_of(stream).copy(staging.start, source + done, size);
    finish(lock);
    lock.unlock();
    std::memcpy(static_cast<std::byte*>(to) + done, staging.host, size);
    lock.lock();
  }
}

void TwDevice::copy(TwStream* stream, TwAddress to, TwAddress from, uint64_t bytes) {
  if (bytes == 0) return;
  const Lock lock(mutex_);
  commands_of(stream).copy(buffers_.find(to, bytes), buffers_.find(from, bytes), bytes);
}

void TwDevice::fill(TwStream* stream, TwAddress to, uint8_t value, uint64_t bytes) {
  if (bytes == 0) return;
  const Lock lock(mutex_);
  commands_of(stream).fill(buffers_.find(to, bytes), value, bytes);
}

// Streams

void TwDevice::create_stream(TwStream** stream) {
  const Lock lock(mutex_);
  *stream = new TwStream{.id = ++last_id_};
}

void TwDevice::adopt_stream(void* native, TwStream** stream) {
  if (native == nullptr) throw Failure(TW_INVALID, "the VkCommandBuffer to adopt is null");
  const Lock lock(mutex_);
  queue_.flush();
  auto commands = std::make_unique<Commands>(context_, static_cast<VkCommandBuffer>(native));
  const uint64_t id = ++last_id_;
  *stream = new TwStream{.id = id, .capture_id = id, .capture = std::move(commands)};
}

void TwDevice::destroy_stream(TwStream* stream) {
  const Lock lock(mutex_);
  delete stream;
}

void TwDevice::synchronize(TwStream* stream) {
  Lock lock(mutex_);
  refuse_if_captured(stream, "be waited for");
  finish(lock);
}

void TwDevice::describe_stream(TwStream* stream, TwStreamState* state) {
  TwStreamState described{.id = kDefaultStreamId};
  if (stream != nullptr) {
    const Lock lock(mutex_);
    described = {.id = stream->id, .capture_id = stream->capture_id};
  }
  tilewright::plugin::copy_struct(state, described);
}

void TwDevice::keep_with_capture(TwStream* stream, TwReleaseCallback callback, void* context) {
  const Lock lock(mutex_);
  refuse_unless_captured(stream);
  stream->capture->keep(callback, context);
}

// Events

void TwDevice::create_event(TwEvent** event) {
  const VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                   .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                   .queryCount = 1};
  *event = new TwEvent{create(context_.device.get(), context_.api.vkCreateQueryPool,
                              context_.api.vkDestroyQueryPool, info, "create an event")};
}

void TwDevice::destroy_event(TwEvent* event) { retire(event); }

void TwDevice::record_event(TwStream* stream, TwEvent* event) {
  const Lock lock(mutex_);
  refuse_if_captured(stream, "record an event");
  commands_of(stream).write_timestamp(event->timestamp.get());
  event->batch = queue_.latest();
}

void TwDevice::elapsed_seconds(TwEvent* start, TwEvent* end, double* seconds) {
  Lock lock(mutex_);
  if (start->batch == 0 || end->batch == 0) {
    throw Failure(TW_INVALID, "an event has to be recorded before it is timed");
  }
  queue_.flush();
  const BatchNumber later = std::min(std::max(start->batch, end->batch), queue_.latest());
  lock.unlock();
  queue_.wait_for(later);

  const auto ticks_of = [&](const TwEvent* event) {
    uint64_t ticks = 0;
    check(context_.api.vkGetQueryPoolResults(context_.device.get(), event->timestamp.get(), 0, 1,
                                             sizeof(ticks), &ticks, sizeof(ticks),
                                             VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
          "read a timestamp");
    return ticks;
  };
  const uint64_t valid_bits = UINT64_MAX >> (64 - context_.adapter.timestamp_bits);
  const uint64_t ticks = (ticks_of(end) - ticks_of(start)) & valid_bits;
  *seconds = static_cast<double>(ticks) * context_.adapter.properties.limits.timestampPeriod * 1e-9;
}

// Recordings

void TwDevice::begin_recording(TwStream* stream) {
  if (stream == nullptr) throw Failure(TW_INVALID, "the default stream cannot be recorded");
  const Lock lock(mutex_);
  refuse_if_captured(stream, "begin another recording");
  auto commands = std::make_unique<Commands>(context_, VK_COMMAND_BUFFER_LEVEL_SECONDARY);
  commands->begin();
  stream->capture = std::move(commands);
  stream->capture_id = ++last_id_;
}

void TwDevice::end_recording(TwStream* stream, TwRecording** recording) {
  const Lock lock(mutex_);
  refuse_unless_captured(stream);
  if (stream->capture_id == stream->id) {
    throw Failure(TW_INVALID, "only the application can end its own command buffer");
  }
  std::unique_ptr<Commands> commands = std::move(stream->capture);
  stream->capture_id = 0;
  commands->end();
  *recording = new TwRecording{std::move(commands)};
}

void TwDevice::replay(TwStream* stream, TwRecording* recording) {
  const Lock lock(mutex_);
  refuse_if_captured(stream, "replay");
  commands_of(stream).execute(*recording->commands);
}

void TwDevice::destroy_recording(TwRecording* recording) { retire(recording); }

// Kernels

void TwDevice::load(const TwBinary* binary, TwKernel** kernel) {
  *kernel = new TwKernel(context_, *binary);
}

void TwDevice::unload(TwKernel* kernel) { retire(kernel); }

void check_launch(const TwLaunch& launch) {
  if (launch.tensor_map_count > 0) throw Failure(TW_INVALID, "Vulkan has no tensor maps");
  if (launch.workgroups > INT32_MAX) {
    throw Failure(TW_INVALID, "a grid has at most 2^31 - 1 workgroups");
  }
}

void TwDevice::launch(TwStream* stream, const TwLaunch* launch) {
  check_launch(*launch);
  if (launch->workgroups == 0) return;
  const Lock lock(mutex_);
  Commands& commands = commands_of(stream);
  commands.dispatch(*launch->kernel, static_cast<const std::byte*>(launch->arguments),
                    launch->workgroups);
  commands.order_dispatches();
  if (!is_captured(stream) && commands.count() >= kLaunchesInBatch) queue_.flush();
}

void TwDevice::launch_graph(TwStream* stream, TwGraph* graph) {
  const Lock lock(mutex_);
  if (is_captured(stream)) return graph->dispatch(*stream->capture);
  graph->replay(context_, queue_);
  if (queue_.batch().count() >= kLaunchesInBatch) queue_.flush();
}

void TwDevice::destroy_graph(TwGraph* graph) { retire(graph); }
