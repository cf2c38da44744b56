// The CUDA backend's objects, and the parts of its table.
#pragma once

#include <tilewright/plugin.hpp>

#include "plugins/cuda/driver.hpp"
#include "plugins/cuda/recorder.hpp"

struct TwDevice {
  CUdevice ordinal = 0;
  CUcontext context = nullptr;
  bool holds_primary_context = false;
  uint64_t features = 0;
  CUmemoryPool pool = nullptr;  ///< null where the driver has no pools
  CUstream own_stream = nullptr;
  tilewright::cuda::Recorders recorders;
};

namespace tilewright::cuda {

inline CUstream native(TwStream* stream) { return reinterpret_cast<CUstream>(stream); }

void add_compiler(TwPlugin& table);
void add_devices(TwPlugin& table);
void add_memory(TwPlugin& table);
void add_streams(TwPlugin& table);
void add_kernels(TwPlugin& table);
void add_graphs(TwPlugin& table);

}  // namespace tilewright::cuda
