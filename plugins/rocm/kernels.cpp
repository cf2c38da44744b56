#include <tilewright/plugin.hpp>

#include "plugins/rocm/device.hpp"

namespace tilewright::rocm {
namespace {

/// An axis holds fewer than 2^32 threads, so a grid is folded into rows. As in prelude.hip.
constexpr uint32_t kWorkgroupsInRow = 1U << 21;

/// TwLaunch of prelude.hip.
struct KernelArguments {
  uint64_t workgroups;
  std::byte block[TW_MAX_ARGUMENT_BYTES];
};

void load(TwDevice* device, const TwBinary* binary, TwKernel** loaded) {
  if (binary->argument_bytes > TW_MAX_ARGUMENT_BYTES || binary->cluster_size > 1 ||
      binary->dynamic_shared_bytes > 0) {
    throw plugin::Failure(TW_INVALID,
                          "the kernel needs clusters, dynamic shared memory or too many arguments");
  }
  auto kernel = std::make_unique<TwKernel>();
  kernel->image.assign(static_cast<const char*>(binary->bytes), binary->size);
  kernel->workgroup_size = binary->workgroup_size;
  kernel->argument_bytes = binary->argument_bytes;

  const BesideCaptures scope(device);
  TILEWRIGHT_HIP(hipModuleLoadData, &kernel->module, kernel->image.data());
  const Result found = hip().hipModuleGetFunction(&kernel->function, kernel->module, binary->name);
  if (found != Result::success) hip().hipModuleUnload(kernel->module);
  check(found, "hipModuleGetFunction");
  *loaded = kernel.release();
}

void unload(TwDevice* device, TwKernel* kernel) {
  const std::unique_ptr<TwKernel> owner(kernel);
  const BesideCaptures scope(device);
  wait_for_device();
  TILEWRIGHT_HIP(hipModuleUnload, kernel->module);
}

void launch(TwDevice* device, TwStream* stream, const TwLaunch* request) {
  if (request->workgroups == 0) return;
  const TwKernel& kernel = *request->kernel;
  KernelArguments arguments;
  arguments.workgroups = request->workgroups;
  std::copy_n(static_cast<const std::byte*>(request->arguments), kernel.argument_bytes,
              arguments.block);
  size_t bytes = offsetof(KernelArguments, block) + kernel.argument_bytes;
  void* extra[] = {reinterpret_cast<void*>(kLaunchBufferPointer), &arguments,
                   reinterpret_cast<void*>(kLaunchBufferSize), &bytes,
                   reinterpret_cast<void*>(kLaunchEnd)};

  const uint32_t columns = std::min(request->workgroups, kWorkgroupsInRow);
  const uint32_t rows = (request->workgroups - 1) / kWorkgroupsInRow + 1;
  const CurrentDevice scope(device);
  TILEWRIGHT_HIP(hipModuleLaunchKernel, kernel.function, columns, rows, 1, kernel.workgroup_size, 1,
                 1, 0, stream, nullptr, extra);
}

}  // namespace

void add_kernels(TwPlugin& table) {
  table.load = plugin::entry<load>;
  table.unload = plugin::quiet_entry<unload>;
  table.launch = plugin::entry<launch>;
}

}  // namespace tilewright::rocm
