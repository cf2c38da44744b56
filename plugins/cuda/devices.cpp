// Targets, and finding and opening devices.
#include <algorithm>
#include <memory>

#include "plugins/cuda/backend.hpp"
#include "plugins/cuda/nvrtc.hpp"

namespace tilewright::cuda {
namespace {

constexpr int kTuring = 75;
constexpr int kAmpere = 80;
constexpr int kHopper = 90;
constexpr int32_t kDlpackCuda = 2;

struct Family {
  int architecture, compute_units, shared_kib, cache_mib;
};

constexpr Family kFamilies[] = {
    {75, 40, 64, 4},       // T4
    {80, 108, 163, 40},    // A100
    {86, 72, 99, 6},       // A10
    {87, 16, 163, 4},      // Jetson Orin
    {89, 142, 99, 96},     // L40S
    {90, 132, 227, 50},    // H100
    {100, 148, 227, 126},  // B200
    {103, 148, 227, 126},  // B300
    {110, 20, 227, 32},    // Jetson Thor
    {120, 170, 99, 96},    // RTX 5090
    {121, 48, 99, 24},     // GB10
};

TwTarget target_of(const Family& family) {
  TwTarget target{.features = TW_FEATURE_FORWARD_PROGRESS,
                  .compute_units = static_cast<uint32_t>(family.compute_units),
                  .subgroup_size = 32,
                  .max_workgroup_size = 1024,
                  .shared_bytes = 48 << 10,
                  .dynamic_shared_bytes = static_cast<uint32_t>(family.shared_kib) << 10,
                  .matrix_shape_count = family.architecture >= kAmpere ? 3U : 0U,
                  .matrix_shapes = {{TW_MATRIX_F16, 16, 16, 16},
                                    {TW_MATRIX_BF16, 16, 16, 16},
                                    {TW_MATRIX_TF32, 16, 16, 8}},
                  .cache_bytes = static_cast<uint64_t>(family.cache_mib) << 20};
  if (family.architecture >= kHopper) {
    target.features |= TW_FEATURE_CLUSTERS | TW_FEATURE_TENSOR_MAPS | TW_FEATURE_EARLY_START;
    target.max_cluster_size = family.architecture == kHopper ? 16 : 8;  // 8 is portable
  }
  // wgmma needs the architecture-specific target.
  plugin::copy_text(target.name, fmt::format("sm_{}{}", family.architecture,
                                             family.architecture == kHopper ? "a" : ""));
  return target;
}

void describe_target(const char* name, TwTarget* result) {
  for (const Family& family : kFamilies) {
    const TwTarget target = target_of(family);
    if (std::string_view(target.name) == name) return plugin::copy_struct(result, target);
  }
  throw plugin::Failure(TW_INVALID, fmt::format("{} is not a CUDA target", name));
}

int attribute(CUdevice device, CUdevice_attribute name) {
  int value = 0;
  check(driver().cuDeviceGetAttribute(&value, name, device), "querying the device");
  return value;
}

Family family_of(CUdevice device) {
  const int architecture = 10 * attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                           attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  return {std::min(architecture, forced_ptx_architecture().value_or(architecture)),
          attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
          attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) >> 10,
          attribute(device, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE) >> 20};
}

CUdevice device_at(uint32_t index) {
  CUdevice device = 0;
  check(driver().cuDeviceGet(&device, static_cast<int>(index)), "finding the device");
  return device;
}

// Only a loaded kernel can be asked, which takes a context and the driver's PTX compiler.
int largest_cluster(CUdevice device) {
  constexpr const char* kProbe =
      ".version 7.8\n.target sm_90\n.address_size 64\n.entry probe() { ret; }";
  const Driver& api = driver();
  CUcontext context = nullptr;
  if (api.cuDevicePrimaryCtxRetain(&context, device) != CUDA_SUCCESS) return 0;
  int size = 0;
  CUmodule module = nullptr;
  if (const BesideCaptures scope(context); api.cuModuleLoadData(&module, kProbe) == CUDA_SUCCESS) {
    const CUlaunchConfig shape{.gridDimX = 16,
                               .gridDimY = 1,
                               .gridDimZ = 1,
                               .blockDimX = 1024,
                               .blockDimY = 1,
                               .blockDimZ = 1};
    CUfunction function = nullptr;
    api.cuModuleGetFunction(&function, module, "probe");
    api.cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
    api.cuOccupancyMaxPotentialClusterSize(&size, function, &shape);
    api.cuModuleUnload(module);
  }
  api.cuDevicePrimaryCtxRelease(device);
  return size;
}

void count_devices(uint32_t* count) {
  int devices = 0;
  check(driver().cuDeviceGetCount(&devices), "counting devices");
  *count = devices;
}

void describe_device(uint32_t index, TwDeviceInfo* result, TwTarget* target) {
  const CUdevice device = device_at(index);
  const bool integrated = attribute(device, CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0;
  TwDeviceInfo info{.kind = integrated ? TW_DEVICE_INTEGRATED_GPU : TW_DEVICE_DISCRETE_GPU,
                    .dlpack_type = kDlpackCuda,
                    .index = index};
  int version = 0;
  check(driver().cuDeviceGetName(info.model, sizeof info.model, device), "naming the device");
  check(driver().cuDeviceTotalMem(&info.memory_bytes, device), "querying the device");
  check(driver().cuDriverGetVersion(&version), "querying the driver");
  plugin::copy_text(info.driver, fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10));
  const Family family = family_of(device);
  if (family.architecture < kTuring) {
    plugin::copy_text(info.unusable_reason, "CUDA needs Turing or later here; use Vulkan");
  }
  TwTarget described = target_of(family);
  // A slice is its process's only device. Whole GPUs are spared a context that may never be used.
  if (described.max_cluster_size > 0 &&
      std::string_view(info.model).find("MIG") != std::string::npos) {
    described.max_cluster_size =
        std::clamp<uint64_t>(largest_cluster(device), 1, described.max_cluster_size);
  }
  plugin::copy_struct(result, info);
  plugin::copy_struct(target, described);
}

// A pool of our own, so that its settings do not touch the application's.
CUmemoryPool create_pool(CUdevice device) {
  if (attribute(device, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) == 0) return nullptr;
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = device;
  CUmemoryPool pool = nullptr;
  check(driver().cuMemPoolCreate(&pool, &properties), "creating a memory pool");
  cuuint64_t kept_bytes = cuuint64_t{1} << 30;
  check(driver().cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept_bytes),
        "setting up a memory pool");
  return pool;
}

TwDevice* open_context(CUcontext context, bool primary) {
  const BesideCaptures scope(context);
  auto device = std::make_unique<TwDevice>();
  device->context = context;
  device->holds_primary_context = primary;
  check(driver().cuCtxGetDevice(&device->ordinal), "finding the context's device");
  device->features = target_of(family_of(device->ordinal)).features;
  device->pool = create_pool(device->ordinal);
  check(driver().cuStreamCreate(&device->own_stream, CU_STREAM_NON_BLOCKING), "creating a stream");
  return device.release();
}

// The primary context is the one that the CUDA runtime and PyTorch use.
void open_device(uint32_t index, TwDevice** device) {
  CUcontext context = nullptr;
  check(driver().cuDevicePrimaryCtxRetain(&context, device_at(index)), "opening the device");
  *device = open_context(context, true);
}

void adopt_device(void* context, TwDeviceInfo* info, TwTarget* target, TwDevice** device) {
  if (context == nullptr) throw plugin::Failure(TW_INVALID, "the context to adopt is null");
  *device = open_context(static_cast<CUcontext>(context), false);
  describe_device((*device)->ordinal, info, target);
}

void close_device(TwDevice* closing) {
  const std::unique_ptr<TwDevice> device(closing);
  {
    const BesideCaptures scope(device->context);
    driver().cuStreamDestroy(device->own_stream);
    if (device->pool != nullptr) driver().cuMemPoolDestroy(device->pool);
  }
  if (device->holds_primary_context) driver().cuDevicePrimaryCtxRelease(device->ordinal);
}

}  // namespace

void add_devices(TwPlugin& table) {
  table.describe_target = plugin::entry<describe_target>;
  table.count_devices = plugin::entry<count_devices>;
  table.describe_device = plugin::entry<describe_device>;
  table.open_device = plugin::entry<open_device>;
  table.adopt_device = plugin::entry<adopt_device>;
  table.close_device = plugin::quiet_entry<close_device>;
}

}  // namespace tilewright::cuda
