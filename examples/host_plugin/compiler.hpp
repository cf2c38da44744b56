// Kernels are shared libraries, made by the system's C++ compiler.
#pragma once

#include <tilewright/plugin.h>

#include <string>

#include "workgroup.hpp"

namespace cpu {

const char* prelude();

/// CXX, else `c++`.
const char* compiler_name();
std::string compile(const TwSource& source);

}  // namespace cpu

struct TwKernel {
  explicit TwKernel(const TwBinary& binary);
  ~TwKernel();
  TwKernel(const TwKernel&) = delete;
  TwKernel& operator=(const TwKernel&) = delete;

  void* library;
  cpu::KernelEntry entry;
  uint32_t workgroup_size;
  uint32_t argument_bytes;
};
