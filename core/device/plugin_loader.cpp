#include "core/device/plugin_loader.hpp"

#include <tilewright/error.hpp>

#include <dlfcn.h>
#include <fmt/format.h>
#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <set>
#include <sstream>

#include "core/plan/plugin_variant.hpp"

namespace tilewright::core {
namespace {

namespace fs = std::filesystem;

// Taken when the library loads: the path may be relative, and the application may change folder.
const fs::path kLibraryFolder = [] {
  std::error_code ignored;
  fs::path library = boost::dll::this_line_location(ignored);
  // Linked into a program that was found on PATH, that is a bare name.
  if (!library.has_parent_path()) library = boost::dll::program_location(ignored);
  return fs::weakly_canonical(library, ignored).parent_path();
}();

std::set<fs::path> shared_libraries_in(const fs::path& folder) {
  std::set<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().extension() == ".so") paths.insert(fs::absolute(entry->path()));
  }
  return paths;
}

PluginFile load_plugin(const fs::path& path) {
  // Vendor libraries leave threads and exit handlers behind, so a plugin is never unloaded.
  const auto mode = static_cast<boost::dll::load_mode::type>(RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  const boost::dll::shared_library library(path, mode);
  if (!library.has(TW_PLUGIN_SYMBOL) && !library.has(TW_VARIANTS_SYMBOL)) {
    throw Error("it is not a plugin: it does not export " TW_PLUGIN_SYMBOL);
  }
  PluginFile file{.path = path};
  if (library.has(TW_PLUGIN_SYMBOL)) {
    file.plugin = std::make_shared<Plugin>(library.get<const TwPlugin*()>(TW_PLUGIN_SYMBOL)());
  }
  if (library.has(TW_VARIANTS_SYMBOL)) {
    const TwVariant* const* list = library.get<const TwVariant* const*()>(TW_VARIANTS_SYMBOL)();
    if (list == nullptr) throw Error("its start-up failed");
    for (; *list != nullptr; ++list)
      file.variants.push_back(std::make_shared<PluginVariant>(**list));
  }
  return file;
}

}  // namespace

std::vector<std::string> plugin_folders() {
  std::vector<std::string> folders;
  const char* variable = std::getenv("TILEWRIGHT_PLUGIN_PATH");
  std::istringstream list(variable != nullptr ? variable : "");
  for (std::string folder; std::getline(list, folder, ':');) {
    // In PATH an empty item means the working directory, which is never searched.
    if (!folder.empty()) folders.push_back(folder);
  }
  if (!kLibraryFolder.empty()) folders.push_back(kLibraryFolder / "tilewright-plugins");
  return folders;
}

std::vector<PluginFile> load_plugins(const std::vector<std::string>& folders) {
  std::vector<PluginFile> files;
  std::set<fs::path> seen;
  for (const std::string& folder : folders) {
    for (const fs::path& path : shared_libraries_in(folder)) {
      std::error_code error;
      const fs::path canonical = fs::canonical(path, error);
      if (!error && !seen.insert(canonical).second) continue;
      try {
        PluginFile loaded = load_plugin(path);
        const auto& plugin = loaded.plugin;
        const auto earlier = std::ranges::find_if(files, [&](const PluginFile& file) {
          return plugin && file.plugin && file.plugin->name() == plugin->name();
        });
        if (earlier != files.end()) {
          throw Error(fmt::format("{} is already the {} plugin", earlier->path, plugin->name()));
        }
        files.push_back(std::move(loaded));
      } catch (const std::exception& failure) {
        files.push_back({path, nullptr, failure.what()});
      }
    }
  }
  return files;
}

}  // namespace tilewright::core
