// Where ROCm's shared libraries may lie.
#pragma once

#include <cstdlib>
#include <string>

#include "plugins/common/shared_library.hpp"

namespace tilewright::rocm {

/// The file that `variable` names. Or else ROCm 7's or 6's `stem`: in `first_folder`, under
/// ROCM_PATH, on the library path, or under /opt/rocm. PyTorch's wheels leave the version out of
/// its name.
inline plugin::LibraryPaths library_paths(const char* variable, const std::string& stem,
                                          const std::string& first_folder = {}) {
  if (const char* path = std::getenv(variable)) return {path};
  std::vector<std::string> prefixes;
  if (!first_folder.empty()) prefixes.push_back(first_folder + "/");
  if (const char* root = std::getenv("ROCM_PATH")) prefixes.push_back(std::string(root) + "/lib/");
  prefixes.insert(prefixes.end(), {"", "/opt/rocm/lib/"});
  plugin::LibraryPaths paths;
  for (const std::string& prefix : prefixes) {
    for (const char* ending : {".so.7", ".so.6", ".so"}) paths.push_back(prefix + stem + ending);
  }
  return paths;
}

}  // namespace tilewright::rocm
