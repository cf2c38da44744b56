// The process's plugins and devices. They are never closed: an application's static objects may
// use them until the very end.
#pragma once

#include <string_view>
#include <vector>

#include "core/device/device.hpp"
#include "core/device/plugin_loader.hpp"

namespace tilewright::core {

const std::vector<PluginFile>& plugin_files();
/// Null if no plugin of that name has loaded.
const Plugin* find_plugin(std::string_view name);

/// "cuda" or "vulkan:1". Throws InvalidArgument, listing what there is.
Device& find_device(std::string_view name);
Device& find_dlpack_device(int dlpack_type, int index);
Device& best_device();
Device& adopt_device(std::string_view backend, void* native);

}  // namespace tilewright::core
