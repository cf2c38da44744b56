// The backend "cpu". Device 0 has subgroups of 32 lanes, and device 1 of 64. Memory is the host's,
// and work is done by the time that the call returns, unless its stream is recording.
#include <tilewright/plugin.hpp>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <memory>
#include <vector>

#include "compiler.hpp"

struct TwRecording {
  uint64_t id;
  std::vector<std::function<void()>> steps;
  std::vector<std::shared_ptr<void>> kept;
};

struct TwStream {
  uint64_t id;
  std::unique_ptr<TwRecording> recording;
};

struct TwEvent {
  std::chrono::steady_clock::time_point time;
};

struct TwDevice {
  int subgroup_size;
};

namespace cpu {
namespace {

using namespace tilewright::plugin;

constexpr int kSubgroupSizes[] = {32, 64};
constexpr uint64_t kMemoryBytes = uint64_t{4} << 30;

uint64_t new_id() {
  static std::atomic<uint64_t> next = 1;
  return next++;
}

void* pointer_to(TwAddress address) { return reinterpret_cast<void*>(address); }

void submit(TwStream* stream, std::function<void()> step) {
  if (stream == nullptr || !stream->recording) return step();
  stream->recording->steps.push_back(std::move(step));
}

// Targets and devices

std::string target_name(int subgroup_size) { return "cpu" + std::to_string(subgroup_size); }

void describe_target(const char* name, TwTarget* target) {
  for (const int subgroup_size : kSubgroupSizes) {
    if (name != target_name(subgroup_size)) continue;
    TwTarget described{
        .features = TW_FEATURE_FORWARD_PROGRESS,
        .compute_units = 4,
        .subgroup_size = static_cast<uint32_t>(subgroup_size),
        .max_workgroup_size = kMaxWorkgroupSize,
        .shared_bytes = 64 * 1024,
        .matrix_shape_count = 2,
        .matrix_shapes = {{TW_MATRIX_F16, 16, 16, 16}, {TW_MATRIX_BF16, 16, 16, 16}}};
    copy_text(described.name, name);
    return copy_struct(target, described);
  }
  throw Failure(TW_INVALID, "the targets are cpu32 and cpu64");
}

void count_devices(uint32_t* count) { *count = std::size(kSubgroupSizes); }

void describe_device(uint32_t index, TwDeviceInfo* info, TwTarget* target) {
  TwDeviceInfo described{.kind = TW_DEVICE_CPU, .memory_bytes = kMemoryBytes};
  copy_text(described.model, "CPU with " + std::to_string(kSubgroupSizes[index]) + " lanes");
  copy_text(described.driver, compiler_name());
  copy_struct(info, described);
  describe_target(target_name(kSubgroupSizes[index]).c_str(), target);
}

void open_device(uint32_t index, TwDevice** device) {
  *device = new TwDevice{kSubgroupSizes[index]};
}
void close_device(TwDevice* device) { delete device; }

// Memory

void allocate(TwDevice*, uint64_t bytes, uint32_t flags, TwAddress* address) {
  void* memory = std::aligned_alloc(256, (bytes / 256 + 1) * 256);
  if (memory == nullptr) throw std::bad_alloc();
  if ((flags & TW_MEMORY_ZEROED) != 0) std::memset(memory, 0, bytes);
  *address = reinterpret_cast<TwAddress>(memory);
}
void release(TwDevice*, TwAddress address, uint32_t) { std::free(pointer_to(address)); }
void available_memory(TwDevice*, uint64_t* bytes) { *bytes = kMemoryBytes; }

void upload(TwDevice*, TwStream*, TwAddress to, const void* from, uint64_t bytes) {
  std::memcpy(pointer_to(to), from, bytes);
}
void download(TwDevice*, TwStream*, void* to, TwAddress from, uint64_t bytes) {
  std::memcpy(to, pointer_to(from), bytes);
}
void copy(TwDevice*, TwStream* stream, TwAddress to, TwAddress from, uint64_t bytes) {
  submit(stream, [=] { std::memmove(pointer_to(to), pointer_to(from), bytes); });
}
void fill(TwDevice*, TwStream* stream, TwAddress to, uint8_t value, uint64_t bytes) {
  submit(stream, [=] { std::memset(pointer_to(to), value, bytes); });
}

// Streams, events and recordings

template <class Object>
void destroy(TwDevice*, Object* object) {
  delete object;
}

void create_stream(TwDevice*, TwStream** stream) { *stream = new TwStream{new_id(), nullptr}; }
void synchronize(TwDevice*, TwStream*) {}
void describe_stream(TwDevice*, TwStream* stream, TwStreamState* state) {
  if (stream == nullptr) return;
  copy_struct(state,
              {.id = stream->id, .capture_id = stream->recording ? stream->recording->id : 0});
}
void keep_with_capture(TwDevice*, TwStream* stream, TwReleaseCallback release, void* context) {
  stream->recording->kept.emplace_back(context, release);
}

void create_event(TwDevice*, TwEvent** event) { *event = new TwEvent; }
void record_event(TwDevice*, TwStream*, TwEvent* event) {
  event->time = std::chrono::steady_clock::now();
}
void elapsed_seconds(TwDevice*, TwEvent* start, TwEvent* end, double* seconds) {
  *seconds = std::chrono::duration<double>(end->time - start->time).count();
}

void begin_recording(TwDevice*, TwStream* stream) {
  stream->recording = std::make_unique<TwRecording>(TwRecording{.id = new_id()});
}
void end_recording(TwDevice*, TwStream* stream, TwRecording** recording) {
  *recording = stream->recording.release();
}
void replay(TwDevice*, TwStream*, TwRecording* recording) {
  for (const auto& step : recording->steps) step();
}

// Kernels

void compiler_version(const char** version) { *version = compiler_name(); }

void give_binary(const TwSource* source, TwBytesCallback receive, void* context) {
  const std::string binary = compile(*source);
  receive(context, binary.data(), binary.size());
}

void load(TwDevice*, const TwBinary* binary, TwKernel** kernel) { *kernel = new TwKernel(*binary); }

void launch(TwDevice* device, TwStream* stream, const TwLaunch* request) {
  const TwKernel* kernel = request->kernel;
  const auto* bytes = static_cast<const char*>(request->arguments);
  submit(stream, [=, workgroups = request->workgroups,
                  arguments = std::vector(bytes, bytes + kernel->argument_bytes)] {
    run_grid(kernel->entry, arguments.data(), workgroups, static_cast<int>(kernel->workgroup_size),
             device->subgroup_size);
  });
}

const TwPlugin* table() {
  static const TwPlugin table{.struct_size = sizeof(TwPlugin),
                              .abi_major = TW_ABI_MAJOR,
                              .abi_minor = TW_ABI_MINOR,
                              .name = "cpu",
                              .prelude = prelude(),
                              .last_error = last_error,
                              .describe_target = entry<describe_target>,
                              .compiler_version = entry<compiler_version>,
                              .compile = entry<give_binary>,
                              .count_devices = entry<count_devices>,
                              .describe_device = entry<describe_device>,
                              .open_device = entry<open_device>,
                              .close_device = quiet_entry<close_device>,
                              .allocate = entry<allocate>,
                              .release = quiet_entry<release>,
                              .available_memory = entry<available_memory>,
                              .upload = entry<upload>,
                              .download = entry<download>,
                              .copy = entry<copy>,
                              .fill = entry<fill>,
                              .create_stream = entry<create_stream>,
                              .destroy_stream = quiet_entry<destroy<TwStream>>,
                              .synchronize = entry<synchronize>,
                              .describe_stream = entry<describe_stream>,
                              .keep_with_capture = entry<keep_with_capture>,
                              .create_event = entry<create_event>,
                              .destroy_event = quiet_entry<destroy<TwEvent>>,
                              .record_event = entry<record_event>,
                              .elapsed_seconds = entry<elapsed_seconds>,
                              .begin_recording = entry<begin_recording>,
                              .end_recording = entry<end_recording>,
                              .replay = entry<replay>,
                              .destroy_recording = quiet_entry<destroy<TwRecording>>,
                              .load = entry<load>,
                              .unload = quiet_entry<destroy<TwKernel>>,
                              .launch = entry<launch>};
  return &table;
}

}  // namespace
}  // namespace cpu

const TwPlugin* tilewright_plugin() { return cpu::table(); }
