#include "plugins/common/shared_library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <algorithm>
#include <utility>

namespace tilewright::plugin {

SharedLibrary::SharedLibrary(std::string description, const LibraryPaths& paths)
    : description_(std::move(description)) {
  std::string first_reason;
  for (const std::string& path : paths) {
    // An empty path would open the program itself.
    if (path.empty()) continue;
    handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    const char* reason = dlerror();
    if (first_reason.empty()) first_reason = fmt::format(" ({})", reason);
  }
  throw Failure(TW_UNAVAILABLE, fmt::format("{} is not installed{}", description_, first_reason));
}

std::optional<SharedLibrary> SharedLibrary::try_open(std::string description,
                                                     const LibraryPaths& paths) {
  try {
    return SharedLibrary(std::move(description), paths);
  } catch (const Failure&) {
    return std::nullopt;
  }
}

std::string SharedLibrary::path() const {
  const link_map* map = nullptr;
  return dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "";
}

void* SharedLibrary::address_of(const std::string& symbol, bool is_required) const {
  void* address = dlsym(handle_, symbol.c_str());
  if (address != nullptr || !is_required) return address;
  throw Failure(TW_UNAVAILABLE,
                fmt::format("{} is too old: {} lacks {}", description_, path(), symbol));
}

LibraryPaths loaded_first(LibraryPaths paths) {
  std::ranges::stable_partition(paths, [](const std::string& path) {
    void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD);
    return handle != nullptr && dlclose(handle) == 0;
  });
  return paths;
}

}  // namespace tilewright::plugin
