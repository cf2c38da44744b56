// Finds ROCm's shared libraries.
#pragma once

#include <dlfcn.h>

#include <cstdlib>
#include <string>

namespace tilewright::rocm {

/// The file that `variable` names, else ROCm 7's or 6's `stem` on the library path or under
/// ROCM_PATH. Null if there is none.
inline void* open_library(const char* variable, const std::string& stem) {
  if (const char* path = std::getenv(variable)) return dlopen(path, RTLD_NOW | RTLD_LOCAL);
  const char* root = std::getenv("ROCM_PATH");
  const std::string installed = std::string(root != nullptr ? root : "/opt/rocm") + "/lib/";
  // One that the application has loaded comes first, since its streams and pointers belong to it.
  for (const int flags : {RTLD_NOW | RTLD_NOLOAD, RTLD_NOW | RTLD_LOCAL}) {
    for (const std::string& path : {stem, installed + stem}) {
      for (const char* ending : {".so.7", ".so.6"}) {
        if (void* library = dlopen((path + ending).c_str(), flags)) return library;
      }
    }
  }
  return nullptr;
}

}  // namespace tilewright::rocm
