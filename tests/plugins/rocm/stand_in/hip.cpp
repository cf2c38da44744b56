// Numbers and offsets are written out from hip_runtime_api.h, not taken from the plugin's header.
#include "tests/plugins/rocm/stand_in/hip.hpp"

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <set>
#include <string_view>
#include <utility>

namespace stand_in {

State& state() {
  static State the_state;
  return the_state;
}

namespace {

constexpr int kInvalidValue = 1;
constexpr int kInvalidDevice = 101;
constexpr int kInvalidImage = 200;
constexpr int kNotFound = 500;
constexpr int kCaptureUnsupported = 900;
constexpr int kCaptureInvalidated = 901;
constexpr int kRelaxedMode = 2;

using Work = std::function<void()>;

struct Graph {
  std::vector<Work> nodes;
};
struct Stream {
  Graph* capture = nullptr;
  unsigned long long capture_id = 0;
  bool is_invalidated = false;
};
struct Event {
  size_t launches_before = 0;
};
struct Module {
  std::string function;
};

std::set<Stream*> capturing_streams;

template <class Body>
int call(const char* name, const Body& body) {
  state().calls.emplace_back(name);
  const auto failure = state().failures.extract(name);
  const int result = failure ? failure.mapped() : body();
  if (result != 0) state().last_error = result;
  return result;
}

/// For what HIP forbids while a stream is captured, unless the thread's mode is relaxed.
template <class Body>
int unsafe_call(const char* name, const Body& body) {
  const bool is_allowed = capturing_streams.empty() || state().capture_mode == kRelaxedMode;
  return call(name, [&] { return is_allowed ? body() : kCaptureUnsupported; });
}

int succeed() { return 0; }

template <class Value, class From>
int give(Value* to, const From& value) {
  *to = value;
  return 0;
}

template <class Object>
int create(Object** object, Object value = {}) {
  ++state().live_objects;
  return give(object, new Object(std::move(value)));
}

template <class Object>
int destroy(Object* object) {
  --state().live_objects;
  delete object;
  return 0;
}

int allocate(void** memory, size_t bytes) {
  ++state().live_objects;
  return give(memory, std::memset(std::aligned_alloc(256, (bytes + 255) / 256 * 256), 0xcd, bytes));
}

int release(void* memory) {
  --state().live_objects;
  std::free(memory);
  return 0;
}

int submit(Stream* stream, const Work& work) {
  if (capturing_streams.contains(stream)) {
    stream->capture->nodes.push_back(work);
  } else {
    work();
  }
  return 0;
}

int describe(char* properties, int index) {
  if (index < 0 || index > 1) return kInvalidDevice;
  const auto put = [&](size_t offset, auto value) {
    std::memcpy(properties + offset, &value, sizeof value);
  };
  const bool is_cdna = index == 0;
  std::memset(properties, 0, 1472);
  std::string_view(is_cdna ? "Stand-in MI300X" : "Stand-in APU").copy(properties, 255);
  put(288, size_t{is_cdna ? 192U : 8U} << 30);  // totalGlobalMem
  put(296, size_t{65536});                      // sharedMemPerBlock
  put(308, is_cdna ? 64 : 32);                  // warpSize
  put(320, 1024);                               // maxThreadsPerBlock
  put(388, is_cdna ? 228 : 7);                  // multiProcessorCount
  put(396, is_cdna ? 0 : 1);                    // integrated
  put(616, 4 << 20);                            // l2CacheSize
  put(744, is_cdna ? 1 : 0);                    // memoryPoolsSupported
  std::string_view(is_cdna ? "gfx942:sramecc+:xnack-" : "gfx1399").copy(properties + 1160, 255);
  return 0;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

const char* hipGetErrorName(int error) {
  return error == 2 ? "hipErrorOutOfMemory" : error == 700 ? "hipErrorIllegalAddress" : "hipError";
}
int hipGetLastError() { return std::exchange(state().last_error, 0); }
int hipRuntimeGetVersion(int* version) { return give(version, 60342134); }
int hipGetDeviceCount(int* count) {
  return call(__func__, [&] { return give(count, 2); });
}
int hipGetDevicePropertiesR0600(char* properties, int index) {
  return call(__func__, [&] { return describe(properties, index); });
}
int hipGetDevice(int* index) { return give(index, state().device); }
int hipSetDevice(int index) { return give(&state().device, index); }
/// In any mode, it invalidates every capture of the process.
int hipDeviceSynchronize() {
  for (Stream* stream : capturing_streams) stream->is_invalidated = true;
  return call(__func__, [] { return capturing_streams.empty() ? 0 : kCaptureUnsupported; });
}

int hipMemGetInfo(size_t* available, size_t* total) {
  return call(__func__, [&] { return give(available, 1000) + give(total, 2000); });
}
int hipMalloc(void** memory, size_t bytes) {
  return unsafe_call(__func__, [&] { return allocate(memory, bytes); });
}
int hipFree(void* memory) {
  return unsafe_call(__func__, [&] { return release(memory); });
}
int hipMallocAsync(void** memory, size_t bytes, Stream* /*stream*/) {
  return unsafe_call(__func__, [&] { return allocate(memory, bytes); });
}
int hipFreeAsync(void* memory, Stream* /*stream*/) {
  return unsafe_call(__func__, [&] { return release(memory); });
}
int hipMemcpyAsync(void* to, const void* from, size_t bytes, int kind, Stream* stream) {
  return call(__func__, [&] {
    return kind < 1 || kind > 3 ? kInvalidValue
                                : submit(stream, [=] { std::memcpy(to, from, bytes); });
  });
}
int hipMemsetAsync(void* to, int value, size_t bytes, Stream* stream) {
  return call(__func__, [&] { return submit(stream, [=] { std::memset(to, value, bytes); }); });
}

int hipStreamCreateWithFlags(Stream** stream, unsigned flags) {
  return call(__func__, [&] { return flags == 1 ? create(stream) : kInvalidValue; });
}
int hipStreamDestroy(Stream* stream) {
  return call(__func__, [&] { return destroy(stream); });
}
int hipStreamSynchronize(Stream* /*stream*/) { return unsafe_call(__func__, succeed); }
int hipStreamGetCaptureInfo(Stream* stream, int* status, unsigned long long* id) {
  return capturing_streams.contains(stream) ? give(status, 1) + give(id, stream->capture_id)
                                            : give(status, 0);
}
int hipThreadExchangeStreamCaptureMode(int* mode) {
  return give(mode, std::exchange(state().capture_mode, *mode));
}
int hipStreamBeginCapture(Stream* stream, int /*mode*/) {
  return call(__func__, [&] {
    static unsigned long long next_id = 0;
    capturing_streams.insert(stream);
    stream->capture_id = next_id++;
    return create(&stream->capture);
  });
}
int hipStreamEndCapture(Stream* stream, Graph** graph) {
  return call(__func__, [&] {
    if (capturing_streams.erase(stream) == 0) return kInvalidValue;
    return std::exchange(stream->is_invalidated, false) ? kCaptureInvalidated
                                                        : give(graph, stream->capture);
  });
}

int hipGraphInstantiateWithFlags(Graph** executable, Graph* graph, unsigned long long /*flags*/) {
  return call(__func__, [&] { return create(executable, *graph); });
}
int hipGraphLaunch(Graph* executable, Stream* stream) {
  return call(__func__, [&] {
    for (const Work& node : executable->nodes) submit(stream, node);
    return 0;
  });
}
int hipGraphExecDestroy(Graph* executable) { return destroy(executable); }
int hipGraphDestroy(Graph* graph) { return destroy(graph); }

int hipEventCreate(Event** event) {
  return call(__func__, [&] { return create(event); });
}
int hipEventDestroy(Event* event) { return destroy(event); }
int hipEventRecord(Event* event, Stream* /*stream*/) {
  return give(&event->launches_before, state().launches.size());
}
int hipStreamWaitEvent(Stream* /*stream*/, Event* /*event*/, unsigned /*flags*/) {
  return call(__func__, succeed);
}
int hipEventQuery(Event* /*event*/) { return unsafe_call(__func__, succeed); }
int hipEventSynchronize(Event* /*event*/) { return unsafe_call(__func__, succeed); }
/// A launch takes a millisecond.
int hipEventElapsedTime(float* milliseconds, Event* start, Event* end) {
  return give(milliseconds, static_cast<float>(end->launches_before - start->launches_before));
}

int hipModuleLoadData(Module** module, const void* image) {
  return unsafe_call(__func__, [&] {
    return std::memcmp(image, "\177ELF", 4) == 0 ? create(module) : kInvalidImage;
  });
}
int hipModuleGetFunction(std::string** function, Module* module, const char* name) {
  return call(__func__, [&] {
    module->function = name;
    return module->function.empty() ? kNotFound : give(function, &module->function);
  });
}
int hipModuleUnload(Module* module) {
  return unsafe_call(__func__, [&] { return destroy(module); });
}
int hipModuleLaunchKernel(std::string* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                          unsigned block_x, unsigned block_y, unsigned block_z, unsigned /*shared*/,
                          Stream* stream, void** parameters, void** extra) {
  return call(__func__, [&] {
    const auto mark = [&](int i) { return reinterpret_cast<uintptr_t>(extra[i]); };
    if (parameters != nullptr || mark(0) != 1 || mark(2) != 2 || mark(4) != 3) return kInvalidValue;
    if (uint64_t{grid_x} * block_x >> 32 != 0) return kInvalidValue;
    const auto* arguments = static_cast<const std::byte*>(extra[1]);
    const Launch launch{state().device,
                        *function,
                        {grid_x, grid_y, grid_z},
                        {block_x, block_y, block_z},
                        {arguments, arguments + *static_cast<size_t*>(extra[3])}};
    return submit(stream, [launch] { state().launches.push_back(launch); });
  });
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace stand_in
