// Loading and launching.
#include <array>
#include <bit>
#include <memory>

#include "plugins/cuda/backend.hpp"

struct TwKernel {
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  CUlaunchConfig shape{};  ///< all but the grid and the stream
  std::array<CUlaunchAttribute, 2> attributes{};
  uint32_t argument_bytes = 0;
};

namespace tilewright::cuda {
namespace {

constexpr uint32_t kLargestPortableCluster = 8;

void set_attribute(const TwKernel& kernel, CUfunction_attribute name, uint32_t value) {
  check(driver().cuFuncSetAttribute(kernel.function, name, static_cast<int>(value)),
        "setting a kernel's limits");
}

void set_launch_shape(TwKernel& kernel, const TwBinary& binary, uint64_t features) {
  kernel.argument_bytes = binary.argument_bytes;
  kernel.shape = {1,
                  1,
                  1,
                  binary.workgroup_size,
                  1,
                  1,
                  binary.dynamic_shared_bytes,
                  nullptr,
                  kernel.attributes.data(),
                  0};
  if ((features & TW_FEATURE_EARLY_START) != 0) {
    // Safe because the prelude's KERNEL waits for the launch before it, ahead of all else.
    CUlaunchAttribute& early = kernel.attributes[kernel.shape.numAttrs++];
    early.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    early.value.programmaticStreamSerializationAllowed = 1;
  }
  if (binary.cluster_size > 1) {
    CUlaunchAttribute& cluster = kernel.attributes[kernel.shape.numAttrs++];
    cluster.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    cluster.value.clusterDim = {binary.cluster_size, 1, 1};
  }
  if (binary.cluster_size > kLargestPortableCluster) {
    set_attribute(kernel, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
  }
  if (binary.dynamic_shared_bytes > 0) {
    set_attribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                  binary.dynamic_shared_bytes);
  }
}

void unload(TwDevice* device, TwKernel* unloading) {
  const std::unique_ptr<TwKernel> kernel(unloading);
  const BesideCaptures scope(device->context);
  driver().cuModuleUnload(kernel->module);
}

void load(TwDevice* device, const TwBinary* binary, TwKernel** result) {
  const BesideCaptures scope(device->context);
  auto kernel = std::make_unique<TwKernel>();
  check(driver().cuModuleLoadData(&kernel->module, binary->bytes), "loading a kernel");
  try {
    check(driver().cuModuleGetFunction(&kernel->function, kernel->module, binary->name),
          "finding a kernel");
    set_launch_shape(*kernel, *binary, device->features);
  } catch (...) {
    unload(device, kernel.release());
    throw;
  }
  *result = kernel.release();
}

// Elements are only moved, so their size is all that matters of their type.
void encode(const TwTensorMap& map, std::byte* arguments) {
  constexpr CUtensorMapDataType kTypes[] = {
      CU_TENSOR_MAP_DATA_TYPE_UINT8, CU_TENSOR_MAP_DATA_TYPE_UINT16, CU_TENSOR_MAP_DATA_TYPE_UINT32,
      CU_TENSOR_MAP_DATA_TYPE_UINT64};
  const CUtensorMapSwizzle swizzle = map.swizzle_bytes == 128  ? CU_TENSOR_MAP_SWIZZLE_128B
                                     : map.swizzle_bytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
                                     : map.swizzle_bytes == 32 ? CU_TENSOR_MAP_SWIZZLE_32B
                                                               : CU_TENSOR_MAP_SWIZZLE_NONE;
  check(driver().cuTensorMapEncodeTiled(
            reinterpret_cast<CUtensorMap*>(arguments + map.argument_offset),
            kTypes[std::countr_zero(map.element_bytes)], map.rank,
            reinterpret_cast<void*>(map.address), map.extents, &map.byte_strides[1], map.box,
            map.steps, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
        "encoding a tensor map");
}

void launch(TwDevice* device, TwStream* stream, const TwLaunch* launch) {
  const CurrentContext scope(device->context);
  const TwKernel& kernel = *launch->kernel;
  alignas(TW_TENSOR_MAP_BYTES) std::array<std::byte, TW_MAX_ARGUMENT_BYTES> arguments;
  std::memcpy(arguments.data(), launch->arguments, kernel.argument_bytes);
  for (uint32_t i = 0; i < launch->tensor_map_count; ++i) {
    encode(*launch->tensor_maps[i], arguments.data());
  }
  CUlaunchConfig shape = kernel.shape;
  shape.gridDimX = launch->workgroups;
  shape.hStream = native(stream);
  void* parameters[] = {arguments.data()};
  if (Recorder* recorder = device->recorders.find(stream)) {
    return recorder->launch(shape, kernel.function, parameters);
  }
  check(driver().cuLaunchKernelEx(&shape, kernel.function, parameters, nullptr), "a launch");
}

}  // namespace

void add_kernels(TwPlugin& table) {
  table.load = plugin::entry<load>;
  table.unload = plugin::quiet_entry<unload>;
  table.launch = plugin::entry<launch>;
}

}  // namespace tilewright::cuda
