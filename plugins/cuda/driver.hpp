// The CUDA driver API, and the scopes that its calls need.
#pragma once

#include <cuda.h>
#include <fmt/format.h>

#include "plugins/common/shared_library.hpp"

namespace tilewright::cuda {

/// CUgraphEdgeData, which headers before CUDA 12.3 lack.
struct EdgeData {
  unsigned char from_port, to_port, type, reserved[5];
};
inline constexpr EdgeData kProgrammaticEdge{.from_port = 1, .type = 1};
#if CUDA_VERSION >= 12030
static_assert(sizeof(EdgeData) == sizeof(CUgraphEdgeData) &&
              kProgrammaticEdge.from_port == CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC &&
              kProgrammaticEdge.type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC);
#endif

struct Driver {
  plugin::SharedLibrary library{"the NVIDIA driver", {"libcuda.so.1"}};
  VENDOR_FUNCTION(cuInit);
  VENDOR_FUNCTION(cuDriverGetVersion);
  VENDOR_FUNCTION(cuGetErrorName);
  VENDOR_FUNCTION(cuGetErrorString);
  VENDOR_FUNCTION(cuDeviceGetCount);
  VENDOR_FUNCTION(cuDeviceGet);
  VENDOR_FUNCTION(cuDeviceGetName);
  VENDOR_FUNCTION(cuDeviceGetAttribute);
  VENDOR_FUNCTION(cuDeviceTotalMem);
  VENDOR_FUNCTION(cuDevicePrimaryCtxRetain);
  VENDOR_FUNCTION(cuDevicePrimaryCtxRelease);
  VENDOR_FUNCTION(cuCtxGetCurrent);
  VENDOR_FUNCTION(cuCtxPushCurrent);
  VENDOR_FUNCTION(cuCtxPopCurrent);
  VENDOR_FUNCTION(cuCtxGetDevice);
  VENDOR_FUNCTION(cuMemAlloc);
  VENDOR_FUNCTION(cuMemFree);
  VENDOR_FUNCTION(cuMemGetInfo);
  VENDOR_FUNCTION(cuMemPoolCreate);
  VENDOR_FUNCTION(cuMemPoolDestroy);
  VENDOR_FUNCTION(cuMemPoolSetAttribute);
  VENDOR_FUNCTION(cuMemAllocFromPoolAsync);
  VENDOR_FUNCTION(cuMemFreeAsync);
  VENDOR_FUNCTION(cuMemcpyHtoDAsync);
  VENDOR_FUNCTION(cuMemcpyDtoHAsync);
  VENDOR_FUNCTION(cuMemcpyDtoDAsync);
  VENDOR_FUNCTION(cuMemsetD8Async);
  VENDOR_FUNCTION(cuStreamCreate);
  VENDOR_FUNCTION(cuStreamDestroy);
  VENDOR_FUNCTION(cuStreamSynchronize);
  VENDOR_FUNCTION(cuStreamWaitEvent);
  VENDOR_FUNCTION(cuStreamGetId);
  VENDOR_FUNCTION(cuThreadExchangeStreamCaptureMode);
  VENDOR_FUNCTION(cuUserObjectCreate);
  VENDOR_FUNCTION(cuGraphRetainUserObject);
  VENDOR_FUNCTION(cuGraphCreate);
  VENDOR_FUNCTION(cuGraphAddKernelNode);
  VENDOR_FUNCTION(cuGraphAddMemcpyNode);
  VENDOR_FUNCTION(cuGraphAddMemsetNode);
  VENDOR_FUNCTION(cuGraphKernelNodeSetAttribute);
  VENDOR_FUNCTION(cuGraphInstantiate);
  VENDOR_FUNCTION(cuGraphExecKernelNodeSetParams);
  VENDOR_FUNCTION(cuGraphDestroy);
  VENDOR_FUNCTION(cuGraphExecDestroy);
  VENDOR_FUNCTION(cuGraphLaunch);
  VENDOR_FUNCTION(cuEventCreate);
  VENDOR_FUNCTION(cuEventDestroy);
  VENDOR_FUNCTION(cuEventRecord);
  VENDOR_FUNCTION(cuEventQuery);
  VENDOR_FUNCTION(cuEventSynchronize);
  VENDOR_FUNCTION(cuModuleLoadData);
  VENDOR_FUNCTION(cuModuleUnload);
  VENDOR_FUNCTION(cuModuleGetFunction);
  VENDOR_FUNCTION(cuFuncSetAttribute);
  VENDOR_FUNCTION(cuOccupancyMaxActiveClusters);
  VENDOR_FUNCTION(cuOccupancyMaxPotentialClusterSize);
  VENDOR_FUNCTION(cuTensorMapEncodeTiled);
  VENDOR_FUNCTION(cuLaunchKernelEx);

  // Newer headers map these names to versions that driver 535 lacks, so their symbols are spelt
  // out.
  template <class... Arguments>
  using Function = CUresult (*)(Arguments...);
  Function<float*, CUevent, CUevent> event_elapsed_time =
      library.find<decltype(event_elapsed_time)>("cuEventElapsedTime");
  Function<CUstream, CUstreamCaptureStatus*, cuuint64_t*, CUgraph*, const CUgraphNode**, size_t*>
      stream_capture_info =
          library.find<decltype(stream_capture_info)>("cuStreamGetCaptureInfo_v2");
  Function<CUstream, CUgraphNode*, size_t, unsigned> update_capture_dependencies =
      library.find<decltype(update_capture_dependencies)>("cuStreamUpdateCaptureDependencies");
  Function<CUgraph, const CUgraphNode*, const CUgraphNode*, size_t> add_edges =
      library.find<decltype(add_edges)>("cuGraphAddDependencies");
  /// Null before driver 545.
  Function<CUgraph, const CUgraphNode*, const CUgraphNode*, const EdgeData*, size_t>
      add_edges_with_data =
          library.find_optional<decltype(add_edges_with_data)>("cuGraphAddDependencies_v2");
};

/// Opens and initialises the driver on first use.
const Driver& driver();

[[noreturn]] void fail(const Driver& api, CUresult result, std::string_view action);
inline void check(CUresult result, std::string_view action) {
  if (result != CUDA_SUCCESS) fail(driver(), result, action);
}

/// Makes a context current, and then leaves the thread as the application had it.
class CurrentContext {
 public:
  explicit CurrentContext(CUcontext context);
  ~CurrentContext();
  CurrentContext(const CurrentContext&) = delete;
  CurrentContext& operator=(const CurrentContext&) = delete;

 protected:
  const Driver& driver_ = driver();

 private:
  bool pushed_ = false;
};

/// The same, for calls that allocate or wait. Outside relaxed mode they would invalidate a capture
/// that the application has under way, even on another thread.
class BesideCaptures : CurrentContext {
 public:
  explicit BesideCaptures(CUcontext context) : CurrentContext(context) { exchange_mode(); }
  ~BesideCaptures() { exchange_mode(); }

 private:
  void exchange_mode() { driver_.cuThreadExchangeStreamCaptureMode(&mode_); }

  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace tilewright::cuda
