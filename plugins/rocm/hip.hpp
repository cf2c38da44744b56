// The part of hip_runtime_api.h that the plugin uses, as ROCm 6 and 7 have it.
#pragma once

#include <tilewright/plugin.h>

#include <cstddef>
#include <cstdint>
#include <string>

namespace tilewright::rocm {

enum class Result : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  insufficient_driver = 35,
  no_device = 100,
  invalid_device = 101,
  no_binary_for_gpu = 209,
  ecc_not_correctable = 214,
  not_ready = 600,
  illegal_address = 700,
  launch_time_out = 702,
  assertion = 710,
  launch_failure = 719,
};

enum class CopyKind : int { host_to_device = 1, device_to_host = 2, device_to_device = 3 };
enum class CaptureMode : int { global = 0, thread_local_only = 1, relaxed = 2 };
enum class CaptureStatus : int { none = 0, active = 1, invalidated = 2 };

inline constexpr unsigned kStreamNonBlocking = 1;
inline constexpr uintptr_t kLegacyStream = 1;
inline constexpr uintptr_t kPerThreadStream = 2;
inline constexpr uintptr_t kLaunchBufferPointer = 1;
inline constexpr uintptr_t kLaunchBufferSize = 2;
inline constexpr uintptr_t kLaunchEnd = 3;

struct Graph;
struct GraphExec;
struct Module;
struct Function;

/// hipDeviceProp_tR0600, whose layout is frozen, with the fields that we have no use for run
/// together.
struct DeviceProperties {
  char name[256];
  char identifiers[32];
  size_t memory_bytes;
  size_t shared_bytes;
  int registers;
  int wave_size;
  size_t pitch;
  int max_workgroup_size;
  int grid_and_textures[16];
  int compute_units;
  int has_watchdog;
  int is_integrated;
  int textures_and_bus[54];
  int l2_bytes;
  int features[31];
  int has_memory_pools;
  int reserved[103];
  char architecture[256];  ///< "gfx90a:sramecc+:xnack-"
  char tail[56];
};
static_assert(sizeof(DeviceProperties) == 1472);
static_assert(offsetof(DeviceProperties, memory_bytes) == 288);
static_assert(offsetof(DeviceProperties, compute_units) == 388);
static_assert(offsetof(DeviceProperties, l2_bytes) == 616);
static_assert(offsetof(DeviceProperties, has_memory_pools) == 744);
static_assert(offsetof(DeviceProperties, architecture) == 1160);

// A TwStream* is a hipStream_t, and a TwEvent* a hipEvent_t.
#define TILEWRIGHT_HIP_FUNCTIONS(X)                                                                \
  X(hipGetLastError, ())                                                                           \
  X(hipRuntimeGetVersion, (int*))                                                                  \
  X(hipGetDeviceCount, (int*))                                                                     \
  X(hipGetDevicePropertiesR0600, (DeviceProperties*, int))                                         \
  X(hipGetDevice, (int*))                                                                          \
  X(hipSetDevice, (int))                                                                           \
  X(hipMemGetInfo, (size_t*, size_t*))                                                             \
  X(hipMalloc, (void**, size_t))                                                                   \
  X(hipFree, (void*))                                                                              \
  X(hipMallocAsync, (void**, size_t, TwStream*))                                                   \
  X(hipFreeAsync, (void*, TwStream*))                                                              \
  X(hipMemcpyAsync, (void*, const void*, size_t, CopyKind, TwStream*))                             \
  X(hipMemsetAsync, (void*, int, size_t, TwStream*))                                               \
  X(hipStreamCreateWithFlags, (TwStream**, unsigned))                                              \
  X(hipStreamDestroy, (TwStream*))                                                                 \
  X(hipStreamSynchronize, (TwStream*))                                                             \
  X(hipStreamWaitEvent, (TwStream*, TwEvent*, unsigned))                                           \
  X(hipStreamGetCaptureInfo, (TwStream*, CaptureStatus*, unsigned long long*))                     \
  X(hipThreadExchangeStreamCaptureMode, (CaptureMode*))                                            \
  X(hipStreamBeginCapture, (TwStream*, CaptureMode))                                               \
  X(hipStreamEndCapture, (TwStream*, Graph**))                                                     \
  X(hipGraphInstantiateWithFlags, (GraphExec**, Graph*, unsigned long long))                       \
  X(hipGraphLaunch, (GraphExec*, TwStream*))                                                       \
  X(hipGraphExecDestroy, (GraphExec*))                                                             \
  X(hipGraphDestroy, (Graph*))                                                                     \
  X(hipEventCreate, (TwEvent**))                                                                   \
  X(hipEventDestroy, (TwEvent*))                                                                   \
  X(hipEventRecord, (TwEvent*, TwStream*))                                                         \
  X(hipEventQuery, (TwEvent*))                                                                     \
  X(hipEventSynchronize, (TwEvent*))                                                               \
  X(hipEventElapsedTime, (float*, TwEvent*, TwEvent*))                                             \
  X(hipModuleLoadData, (Module**, const void*))                                                    \
  X(hipModuleGetFunction, (Function**, Module*, const char*))                                      \
  X(hipModuleUnload, (Module*))                                                                    \
  X(hipModuleLaunchKernel, (Function*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
                            unsigned, TwStream*, void**, void**))

struct Hip {
// NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator and a parameter list
#define TILEWRIGHT_DECLARE(name, parameters) Result(*name) parameters;
  TILEWRIGHT_HIP_FUNCTIONS(TILEWRIGHT_DECLARE)
#undef TILEWRIGHT_DECLARE
  const char* (*hipGetErrorName)(Result);
};

/// Opens the runtime on first use. Throws a Failure where there is no AMD driver or no ROCm.
const Hip& hip();

/// Where that runtime lies, or nothing.
std::string runtime_folder();

/// Throws a Failure that names `call`, unless it succeeded.
void check(Result result, const char* call);

#define TILEWRIGHT_HIP(name, ...) check(hip().name(__VA_ARGS__), #name)

}  // namespace tilewright::rocm
