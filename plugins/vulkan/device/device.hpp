// An open device. All of its streams feed one queue, in the order of the calls, so a stream is only
// a place where commands may be diverted: into a recording, or the application's command buffer.
#pragma once

#include <mutex>

#include "plugins/vulkan/commands/graph.hpp"
#include "plugins/vulkan/commands/queue.hpp"

struct TwStream {
  uint64_t id = 0;
  uint64_t capture_id = 0;
  std::unique_ptr<tilewright::vulkan::Commands> capture;
};

struct TwEvent {
  tilewright::vulkan::Owned<VkQueryPool> timestamp;
  tilewright::vulkan::BatchNumber batch = 0;  ///< 0 until it is recorded
};

struct TwRecording {
  std::unique_ptr<tilewright::vulkan::Commands> commands;
};

struct TwKernel : tilewright::vulkan::Kernel {
  using Kernel::Kernel;
};

/// Throws TW_INVALID for what Vulkan cannot launch.
void check_launch(const TwLaunch& launch);

struct TwGraph : tilewright::vulkan::Graph {};

/// Its functions are the table's entries of the same names.
struct TwDevice {
 public:
  TwDevice(const tilewright::vulkan::Adapter& adapter, tilewright::vulkan::Owned<VkDevice> device,
           VkQueue queue, std::function<void(bool)> set_queue_locked);

  void allocate(uint64_t bytes, uint32_t flags, TwAddress* address);
  void release(TwAddress address, uint32_t flags);
  void adopt_memory(void* native, uint64_t bytes, TwAddress* address);
  void available_memory(uint64_t* bytes);
  void upload(TwStream* stream, TwAddress to, const void* from, uint64_t bytes);
  void download(TwStream* stream, void* to, TwAddress from, uint64_t bytes);
  void copy(TwStream* stream, TwAddress to, TwAddress from, uint64_t bytes);
  void fill(TwStream* stream, TwAddress to, uint8_t value, uint64_t bytes);

  void create_stream(TwStream** stream);
  void adopt_stream(void* native, TwStream** stream);
  void destroy_stream(TwStream* stream);
  void synchronize(TwStream* stream);
  void describe_stream(TwStream* stream, TwStreamState* state);
  void keep_with_capture(TwStream* stream, TwReleaseCallback callback, void* context);

  void create_event(TwEvent** event);
  void destroy_event(TwEvent* event);
  void record_event(TwStream* stream, TwEvent* event);
  void elapsed_seconds(TwEvent* start, TwEvent* end, double* seconds);

  void begin_recording(TwStream* stream);
  void end_recording(TwStream* stream, TwRecording** recording);
  void replay(TwStream* stream, TwRecording* recording);
  void destroy_recording(TwRecording* recording);

  void load(const TwBinary* binary, TwKernel** kernel);
  void unload(TwKernel* kernel);
  void launch(TwStream* stream, const TwLaunch* launch);
  void launch_graph(TwStream* stream, TwGraph* graph);
  void destroy_graph(TwGraph* graph);

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// Where the next command of `stream` goes.
  tilewright::vulkan::Commands& commands_of(TwStream* stream);
  /// Waits for every command so far. Other threads have the lock meanwhile.
  void finish(Lock& lock);
  tilewright::vulkan::Buffer new_buffer(Lock& lock, uint64_t bytes,
                                        tilewright::vulkan::MemoryUse use);
  template <class Object>
  void retire(Object* object) {
    const Lock lock(mutex_);
    queue_.retire(std::shared_ptr<Object>(object));
  }

  const tilewright::vulkan::Context context_;
  std::mutex mutex_;
  tilewright::vulkan::AddressMap buffers_;
  tilewright::vulkan::Queue queue_;
  uint64_t last_id_ = 1;  ///< the default stream's
};
