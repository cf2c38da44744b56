// Loading and launching.
#include "plugins/cuda/kernels.hpp"

#include <array>
#include <bit>
#include <memory>
#include <span>

#include "plugins/cuda/backend.hpp"
#include "plugins/cuda/nvrtc.hpp"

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

// A MIG slice holds smaller clusters than the whole GPU. Such a kernel fails here, where another
// can take its place, and not at its launch.
void check_cluster_fits(const TwKernel& kernel, uint32_t cluster_size) {
  CUlaunchConfig shape = kernel.shape;
  shape.gridDimX = cluster_size;
  int clusters = 0;
  const CUresult result = driver().cuOccupancyMaxActiveClusters(&clusters, kernel.function, &shape);
  if (result == CUDA_ERROR_INVALID_CLUSTER_SIZE || (result == CUDA_SUCCESS && clusters == 0)) {
    throw plugin::Failure(TW_FAILED,
                          fmt::format("the device holds no cluster of {}", cluster_size));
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
  if (const CUresult loaded = driver().cuModuleLoadData(&kernel->module, binary->bytes);
      loaded != CUDA_SUCCESS) {
    fail(driver(), loaded,
         driver_version() < 13000
             ? "loading a kernel (before driver 580, it has to come from NVRTC 12)"
             : "loading a kernel");
  }
  try {
    check(driver().cuModuleGetFunction(&kernel->function, kernel->module, binary->name),
          "finding a kernel");
    set_launch_shape(*kernel, *binary, device->features);
    if (binary->cluster_size > 1) check_cluster_fits(*kernel, binary->cluster_size);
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
  EncodedLaunch encoded(*launch);
  if (Recorder* recorder = device->recorders.find(stream)) return recorder->launch(encoded);
  encoded.submit(native(stream));
}

bool is_early_start(const CUlaunchAttribute& attribute) {
  return attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
}

}  // namespace

EncodedLaunch::EncodedLaunch(const TwLaunch& launch)
    : kernel_(launch.kernel), workgroups_(launch.workgroups) {
  std::memcpy(arguments_.data(), launch.arguments, kernel_->argument_bytes);
  for (const TwTensorMap* map : std::span(launch.tensor_maps, launch.tensor_map_count)) {
    encode(*map, arguments_.data());
  }
}

void EncodedLaunch::submit(CUstream stream) {
  CUlaunchConfig shape = kernel_->shape;
  shape.gridDimX = workgroups_;
  shape.hStream = stream;
  void* parameters[] = {arguments_.data()};
  check(driver().cuLaunchKernelEx(&shape, kernel_->function, parameters, nullptr), "a launch");
}

CUDA_KERNEL_NODE_PARAMS EncodedLaunch::node_parameters(void** parameters) const {
  return {.func = kernel_->function,
          .gridDimX = workgroups_,
          .gridDimY = 1,
          .gridDimZ = 1,
          .blockDimX = kernel_->shape.blockDimX,
          .blockDimY = 1,
          .blockDimZ = 1,
          .sharedMemBytes = kernel_->shape.sharedMemBytes,
          .kernelParams = parameters};
}

CUgraphNode EncodedLaunch::add_to(CUgraph graph) {
  constexpr std::string_view kAction = "adding a launch to a graph";
  void* parameters[] = {arguments_.data()};
  const CUDA_KERNEL_NODE_PARAMS kernel = node_parameters(parameters);
  CUgraphNode node = nullptr;
  check(driver().cuGraphAddKernelNode(&node, graph, nullptr, 0, &kernel), kAction);
  for (const CUlaunchAttribute& each : std::span(kernel_->shape.attrs, kernel_->shape.numAttrs)) {
    if (is_early_start(each)) continue;
    check(driver().cuGraphKernelNodeSetAttribute(node, each.id, &each.value), kAction);
  }
  return node;
}

void EncodedLaunch::replace(CUgraphExec graph, CUgraphNode node) {
  void* parameters[] = {arguments_.data()};
  const CUDA_KERNEL_NODE_PARAMS kernel = node_parameters(parameters);
  check(driver().cuGraphExecKernelNodeSetParams(graph, node, &kernel), "updating a graph");
}

bool EncodedLaunch::starts_early() const {
  return std::ranges::any_of(kernel_->attributes, is_early_start);
}

void add_edge(CUgraph graph, CUgraphNode from, CUgraphNode to, bool programmatic) {
  const Driver& api = driver();
  check(programmatic && api.add_edges_with_data != nullptr
            ? api.add_edges_with_data(graph, &from, &to, &kProgrammaticEdge, 1)
            : api.add_edges(graph, &from, &to, 1),
        "adding a dependency to a graph");
}

void add_kernels(TwPlugin& table) {
  table.load = plugin::entry<load>;
  table.unload = plugin::quiet_entry<unload>;
  table.launch = plugin::entry<launch>;
}

}  // namespace tilewright::cuda
