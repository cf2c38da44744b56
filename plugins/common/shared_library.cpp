#include "plugins/common/shared_library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <algorithm>
#include <utility>

namespace tilewright::plugin {
namespace {

std::string path_of(void* handle) {
  const link_map* map = nullptr;
  return dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "";
}

}  // namespace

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

std::string SharedLibrary::path() const { return path_of(handle_); }

void* SharedLibrary::address_of(const std::string& symbol, bool is_required) const {
  void* address = dlsym(handle_, symbol.c_str());
  if (address != nullptr || !is_required) return address;
  throw Failure(TW_UNAVAILABLE,
                fmt::format("{} is too old: {} lacks {}", description_, path(), symbol));
}

std::string path_if_loaded(const std::string& name) {
  void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_NOLOAD);
  if (handle == nullptr) return {};
  std::string path = path_of(handle);
  dlclose(handle);
  return path;
}

LibraryPaths loaded_first(LibraryPaths paths) {
  std::ranges::stable_partition(paths,
                                [](const auto& path) { return !path_if_loaded(path).empty(); });
  return paths;
}

}  // namespace tilewright::plugin
