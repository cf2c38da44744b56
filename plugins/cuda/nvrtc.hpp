// NVRTC, for the plugin and its helper processes. It needs neither a driver nor a device.
#pragma once

#include <nvrtc.h>

#include "plugins/cuda/shared_library.hpp"

namespace tilewright::cuda {

/// Everything throws plugin::Failure.
class Nvrtc {
 public:
  /// Opens the first of `paths` that is there.
  explicit Nvrtc(const std::vector<std::string>& paths) : library("NVRTC", paths) {}

  /// The file that it was loaded from.
  std::string path() const;
  /// Major and minor.
  std::pair<int, int> version() const;
  /// Returns a cubin.
  std::string compile(const std::string& target, const std::string& name,
                      const std::string& text) const;

  SharedLibrary library;
  VENDOR_FUNCTION(nvrtcVersion);
  VENDOR_FUNCTION(nvrtcGetErrorString);
  VENDOR_FUNCTION(nvrtcCreateProgram);
  VENDOR_FUNCTION(nvrtcDestroyProgram);
  VENDOR_FUNCTION(nvrtcCompileProgram);
  VENDOR_FUNCTION(nvrtcGetProgramLogSize);
  VENDOR_FUNCTION(nvrtcGetProgramLog);
  VENDOR_FUNCTION(nvrtcGetCUBINSize);
  VENDOR_FUNCTION(nvrtcGetCUBIN);

 private:
  void check(nvrtcResult result) const;
};

}  // namespace tilewright::cuda
