// DLPack 1.0, also where the system's header is older, as Debian 12's is.
#pragma once

#include <dlpack/dlpack.h>

#ifndef DLPACK_MAJOR_VERSION
#define DLPACK_MAJOR_VERSION 1
#define DLPACK_MINOR_VERSION 0

struct DLManagedTensorVersioned {
  struct {
    uint32_t major;
    uint32_t minor;
  } version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned*);
  uint64_t flags;
  DLTensor dl_tensor;
};

#if DLPACK_VERSION < 80
inline constexpr auto kDLBool = static_cast<DLDataTypeCode>(6);
#endif
#endif
