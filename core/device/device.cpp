#include "core/device/device.hpp"

#include <tilewright/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

namespace tilewright::core {

// A driver reports the end of a capture on a thread that may not call it back, so what the capture
// held waits on this stack for an ordinary thread to drop it.
struct Device::FinishedCaptures {
  struct Held {
    std::shared_ptr<FinishedCaptures> stack;
    std::shared_ptr<const void> object;
    Held* next = nullptr;
  };

  static void push(void* context) {
    auto* held = static_cast<Held*>(context);
    const std::shared_ptr<FinishedCaptures> stack = held->stack;
    held->next = stack->top.load();
    while (!stack->top.compare_exchange_weak(held->next, held)) {
    }
  }

  std::atomic<Held*> top = nullptr;
};

DeviceDescription describe(const Plugin& plugin, int index, const TwDeviceInfo& info,
                           const TwTarget& target) {
  return {.name = fmt::format("{}:{}", plugin.name(), index),
          .model = info.model,
          .driver = info.driver,
          .target = target.name,
          .unusable_reason = info.unusable_reason,
          .is_gpu = info.kind != TW_DEVICE_CPU,
          .compute_units = static_cast<int>(target.compute_units),
          .subgroup_size = static_cast<int>(target.subgroup_size),
          .memory_bytes = static_cast<int64_t>(info.memory_bytes)};
}

Device::Device(const Plugin& plugin, int index, TwDevice* handle, const TwDeviceInfo& info,
               const TwTarget& target)
    : plugin_(plugin),
      index_(index),
      handle_(handle),
      dlpack_type_(info.dlpack_type),
      binary_expansion_(std::max<int64_t>(info.binary_expansion, 1)),
      target_(Target::from_abi(plugin.name(), target)),
      description_(describe(plugin, index, info, target)),
      finished_captures_(std::make_shared<FinishedCaptures>()) {}

Device::~Device() {
  collect_finished_captures();
  plugin_.call_to_free(&TwPlugin::close_device, handle_);
}

template <class Entry, class... Arguments>
void Device::call(Entry TwPlugin::* entry, Arguments... arguments) {
  plugin_.call(entry, handle_, arguments...);
}

template <class Object>
std::shared_ptr<Object> Device::own(Object* object,
                                    void (*TwPlugin::*destroy)(TwDevice*, Object*)) {
  return {object,
          [this, destroy](Object* owned) { plugin_.call_to_free(destroy, handle_, owned); }};
}

Buffer Device::allocate(int64_t bytes, uint32_t flags) {
  if (bytes == 0) return {};
  if (bytes > description_.memory_bytes) {
    throw OutOfMemory(fmt::format("{}: cannot allocate {} bytes: the device has {} in all", name(),
                                  bytes, description_.memory_bytes));
  }
  collect_finished_captures();
  Address address = 0;
  call(&TwPlugin::allocate, bytes, flags, &address);
  const auto release = [this, flags](void* memory) {
    plugin_.call_to_free(&TwPlugin::release, handle_, address_of(memory), flags);
  };
  return {std::shared_ptr<void>(reinterpret_cast<void*>(address), release), bytes};
}

Buffer Device::allocate_on(const Stream& stream, int64_t bytes) {
  if (plugin_.table().allocate_on_stream == nullptr || bytes == 0) return allocate(bytes);
  collect_finished_captures();
  Address address = 0;
  call(&TwPlugin::allocate_on_stream, handle_of(stream), bytes, &address);
  const auto release = [this, stream](void* memory) {
    plugin_.call_to_free(&TwPlugin::release_on_stream, handle_, handle_of(stream),
                         address_of(memory));
  };
  return {std::shared_ptr<void>(reinterpret_cast<void*>(address), release), bytes};
}

Buffer Device::adopt_memory(void* native, int64_t bytes) {
  if (plugin_.table().adopt_memory == nullptr) {
    throw InvalidArgument(name() + " has no buffers to adopt; give Tensor::view the address");
  }
  if (bytes < 0) throw InvalidArgument(fmt::format("a buffer cannot have {} bytes", bytes));
  Address address = 0;
  call(&TwPlugin::adopt_memory, native, bytes, &address);
  const auto release = [this](void* memory) {
    plugin_.call_to_free(&TwPlugin::release, handle_, address_of(memory), 0);
  };
  return {std::shared_ptr<void>(reinterpret_cast<void*>(address), release), bytes};
}

int64_t Device::available_memory() {
  uint64_t bytes = 0;
  call(&TwPlugin::available_memory, &bytes);
  return static_cast<int64_t>(bytes);
}

void Device::upload(StreamHandle stream, Address to, const void* from, int64_t bytes) {
  if (bytes > 0) call(&TwPlugin::upload, stream, to, from, bytes);
}

void Device::download(StreamHandle stream, void* to, Address from, int64_t bytes) {
  if (bytes > 0) call(&TwPlugin::download, stream, to, from, bytes);
}

void Device::copy(StreamHandle stream, Address to, Address from, int64_t bytes) {
  if (bytes > 0) call(&TwPlugin::copy, stream, to, from, bytes);
}

void Device::fill(StreamHandle stream, Address to, uint8_t value, int64_t bytes) {
  if (bytes > 0) call(&TwPlugin::fill, stream, to, value, bytes);
}

OwnedStream Device::create_stream() {
  StreamHandle stream = nullptr;
  call(&TwPlugin::create_stream, &stream);
  return own(stream, &TwPlugin::destroy_stream);
}

OwnedStream Device::adopt_stream(void* native) {
  if (plugin_.table().adopt_stream == nullptr) {
    throw InvalidArgument(name() + " has no command buffers; give Stream the native stream");
  }
  StreamHandle stream = nullptr;
  call(&TwPlugin::adopt_stream, native, &stream);
  return own(stream, &TwPlugin::destroy_stream);
}

void Device::synchronize(StreamHandle stream) { call(&TwPlugin::synchronize, stream); }

TwStreamState Device::state_of(StreamHandle stream) {
  TwStreamState state{.struct_size = sizeof(TwStreamState)};
  call(&TwPlugin::describe_stream, stream, &state);
  return state;
}

void Device::keep_with_capture(StreamHandle stream, std::shared_ptr<const void> object) {
  collect_finished_captures();
  auto* held = new FinishedCaptures::Held{finished_captures_, std::move(object)};
  try {
    call(&TwPlugin::keep_with_capture, stream, FinishedCaptures::push, held);
  } catch (...) {
    delete held;
    throw;
  }
}

void Device::collect_finished_captures() {
  if (finished_captures_->top.load(std::memory_order_relaxed) == nullptr) return;
  for (auto* held = finished_captures_->top.exchange(nullptr); held != nullptr;) {
    delete std::exchange(held, held->next);
  }
}

Event Device::create_event() {
  TwEvent* event = nullptr;
  call(&TwPlugin::create_event, &event);
  return own(event, &TwPlugin::destroy_event);
}

void Device::record_event(StreamHandle stream, const Event& event) {
  call(&TwPlugin::record_event, stream, event.get());
}

void Device::wait_event(StreamHandle stream, const Event& event) {
  if (plugin_.table().wait_event == nullptr) return synchronize_event(event);
  call(&TwPlugin::wait_event, stream, event.get());
}

bool Device::is_complete(const Event& event) {
  uint32_t complete = 1;
  if (plugin_.table().query_event == nullptr) {
    synchronize_event(event);
  } else {
    call(&TwPlugin::query_event, event.get(), &complete);
  }
  return complete != 0;
}

double Device::elapsed_seconds(const Event& start, const Event& end) {
  double seconds = 0;
  call(&TwPlugin::elapsed_seconds, start.get(), end.get(), &seconds);
  return seconds;
}

Recording Device::record(StreamHandle stream, const std::function<void()>& submit) {
  call(&TwPlugin::begin_recording, stream);
  TwRecording* recording = nullptr;
  try {
    submit();
  } catch (...) {
    const BackendCall scope;
    if (plugin_.table().end_recording(handle_, stream, &recording) == TW_OK) {
      plugin_.table().destroy_recording(handle_, recording);
    }
    throw;
  }
  call(&TwPlugin::end_recording, stream, &recording);
  return own(recording, &TwPlugin::destroy_recording);
}

void Device::replay(StreamHandle stream, const Recording& recording) {
  call(&TwPlugin::replay, stream, recording.get());
}

Kernel Device::load(const TwBinary& binary) {
  TwKernel* kernel = nullptr;
  call(&TwPlugin::load, &binary, &kernel);
  static std::once_flag first_kernel;  // by now the compiler and the driver are loaded
  std::call_once(first_kernel, add_exit_handler);
  const int64_t bytes = kernel_bytes(binary.size);
  loaded_kernel_bytes_ += bytes;
  return {kernel, [this, bytes](TwKernel* loaded) {
            loaded_kernel_bytes_ -= bytes;
            plugin_.call_to_free(&TwPlugin::unload, handle_, loaded);
          }};
}

}  // namespace tilewright::core
