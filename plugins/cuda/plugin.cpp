#include "plugins/cuda/backend.hpp"

const TwPlugin* tilewright_plugin() {
  namespace cuda = tilewright::cuda;
  static const TwPlugin table = [] {
    TwPlugin entries{.struct_size = sizeof(TwPlugin),
                     .abi_major = TW_ABI_MAJOR,
                     .abi_minor = TW_ABI_MINOR,
                     .name = "cuda",
                     .last_error = tilewright::plugin::last_error};
    cuda::add_compiler(entries);
    cuda::add_devices(entries);
    cuda::add_memory(entries);
    cuda::add_streams(entries);
    cuda::add_kernels(entries);
    cuda::add_graphs(entries);
    return entries;
  }();
  return &table;
}
