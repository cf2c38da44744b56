// A libcuda.so.1 that exports only symbols of driver 535 (CUDA 12.2), and can describe one device.
// STAND_IN_VERSION, STAND_IN_ARCHITECTURE and STAND_IN_MODEL say what it is.
#include <cstdio>
#include <cstdlib>

namespace {

int setting(const char* name) {
  return static_cast<int>(std::strtol(std::getenv(name), nullptr, 10));
}

int give(int* to, int value) {
  *to = value;
  return 0;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int cuDriverGetVersion(int* version) { return give(version, setting("STAND_IN_VERSION")); }
int cuDeviceGetCount(int* count) { return give(count, 1); }
int cuDeviceGetName(char* name, int size, int /*device*/) {
  return std::snprintf(name, size, "%s", std::getenv("STAND_IN_MODEL")) < 0 ? 1 : 0;
}
int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  constexpr int kComputeUnits = 16, kMajor = 75, kMinor = 76;
  const int architecture = setting("STAND_IN_ARCHITECTURE");
  if (attribute == kMajor) return give(value, architecture / 10);
  if (attribute == kMinor) return give(value, architecture % 10);
  return give(value, attribute == kComputeUnits ? 16 : 64 << 10);
}
int cuDeviceTotalMem_v2(size_t* bytes, int /*device*/) {
  *bytes = size_t{1} << 30;
  return 0;
}
int cuOccupancyMaxPotentialClusterSize(int* size, void* /*function*/, void* /*shape*/) {
  return give(size, 4);
}

// Before one is added here, cudaTypedefs.h has to date it no later than 12020.
#define OK(name) \
  int name() { return 0; }
// clang-format off
OK(cuCtxGetCurrent) OK(cuCtxGetDevice) OK(cuCtxPopCurrent_v2) OK(cuCtxPushCurrent_v2)
OK(cuDeviceGet) OK(cuDevicePrimaryCtxRelease_v2) OK(cuDevicePrimaryCtxRetain)
OK(cuEventCreate) OK(cuEventDestroy_v2) OK(cuEventElapsedTime)
OK(cuEventQuery) OK(cuEventRecord) OK(cuEventSynchronize) OK(cuFuncSetAttribute) OK(cuGetErrorName)
OK(cuGetErrorString) OK(cuGraphAddDependencies) OK(cuGraphAddKernelNode_v2) OK(cuGraphAddMemcpyNode)
OK(cuGraphAddMemsetNode) OK(cuGraphCreate) OK(cuGraphDestroy) OK(cuGraphExecDestroy)
OK(cuGraphExecKernelNodeSetParams_v2) OK(cuGraphInstantiateWithFlags)
OK(cuGraphKernelNodeSetAttribute) OK(cuGraphLaunch) OK(cuGraphRetainUserObject) OK(cuInit)
OK(cuLaunchKernelEx) OK(cuMemAllocFromPoolAsync) OK(cuMemAlloc_v2) OK(cuMemFreeAsync)
OK(cuMemFree_v2) OK(cuMemGetInfo_v2) OK(cuMemPoolCreate) OK(cuMemPoolDestroy)
OK(cuMemPoolSetAttribute) OK(cuMemcpyDtoDAsync_v2) OK(cuMemcpyDtoHAsync_v2) OK(cuMemcpyHtoDAsync_v2)
OK(cuMemsetD8Async) OK(cuModuleGetFunction) OK(cuModuleLoadData) OK(cuModuleUnload)
OK(cuOccupancyMaxActiveClusters) OK(cuStreamCreate) OK(cuStreamDestroy_v2)
OK(cuStreamGetCaptureInfo_v2) OK(cuStreamGetId) OK(cuStreamSynchronize)
OK(cuStreamUpdateCaptureDependencies) OK(cuStreamWaitEvent) OK(cuTensorMapEncodeTiled)
OK(cuThreadExchangeStreamCaptureMode) OK(cuUserObjectCreate)
// clang-format on
}
#pragma GCC visibility pop
