#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/device/plugin.hpp"

namespace tilewright::core {

class PluginVariant;

struct PluginFile {
  std::string path;
  std::shared_ptr<const Plugin> plugin;  ///< null if it did not load, or has only variants
  std::string problem;
  std::vector<std::shared_ptr<const PluginVariant>> variants;
};

/// The folders of TILEWRIGHT_PLUGIN_PATH, then `tilewright-plugins` beside the library.
std::vector<std::string> plugin_folders();

/// Tries every shared library in `folders`. Of two plugins with one name, the first stands.
std::vector<PluginFile> load_plugins(const std::vector<std::string>& folders);

}  // namespace tilewright::core
