// Runs a workgroup on one CPU thread: each of its threads is a fiber that runs up to a barrier.
#pragma once

#include <cstdint>

namespace cpu {

inline constexpr int kMaxWorkgroupSize = 1024;

/// What a kernel sees of its surroundings. prelude.h has the same struct.
struct Context {
  const void* arguments;
  int workgroup;
  int thread;
  /// Returns when all threads of the subgroup, or of the workgroup, have called it or ended.
  void (*barrier)(bool whole_workgroup);
};

using KernelEntry = void (*)(const Context*);

/// One grid runs at a time, since a kernel's shared memory is its static arrays.
void run_grid(KernelEntry entry, const void* arguments, uint32_t workgroups, int workgroup_size,
              int subgroup_size);

}  // namespace cpu
