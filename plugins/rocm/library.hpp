// Where ROCm's shared libraries may lie.
#pragma once

#include <cstdlib>
#include <string>

#include "plugins/common/shared_library.hpp"

namespace tilewright::rocm {

/// The file that `variable` names, else ROCm 7's or 6's `stem` on the library path or under
/// ROCM_PATH.
inline plugin::LibraryPaths library_paths(const char* variable, const std::string& stem) {
  if (const char* path = std::getenv(variable)) return {path};
  const char* root = std::getenv("ROCM_PATH");
  const std::string installed = std::string(root != nullptr ? root : "/opt/rocm") + "/lib/" + stem;
  return {stem + ".so.7", stem + ".so.6", installed + ".so.7", installed + ".so.6"};
}

}  // namespace tilewright::rocm
