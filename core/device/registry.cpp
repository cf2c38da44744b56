#include "core/device/registry.hpp"

#include <tilewright/error.hpp>

#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <deque>
#include <mutex>

#include "core/base/log.hpp"
#include "core/plan/plugin_variant.hpp"

namespace tilewright::core {
namespace {

struct Listing {
  const Plugin* plugin;
  int index;
  TwDeviceInfo info{.struct_size = sizeof(TwDeviceInfo)};
  TwTarget target{.struct_size = sizeof(TwTarget)};

  bool usable() const { return info.unusable_reason[0] == '\0'; }
};

std::vector<Listing> list_devices(const Plugin& plugin) {
  uint32_t count = 0;
  plugin.call(&TwPlugin::count_devices, &count);
  std::vector<Listing> listings;
  for (uint32_t index = 0; index < count; ++index) {
    Listing& listing = listings.emplace_back(Listing{&plugin, static_cast<int>(index)});
    plugin.call(&TwPlugin::describe_device, index, &listing.info, &listing.target);
  }
  return listings;
}

std::vector<Listing> usable_devices(const Plugin& plugin) {
  try {
    std::vector<Listing> listings = list_devices(plugin);
    std::erase_if(listings, [](const Listing& listing) { return !listing.usable(); });
    return listings;
  } catch (const Error&) {
    return {};  // list_plugins gives the reason
  }
}

// Vulkan comes last: where a GPU has its vendor's own backend too, that one is the faster.
std::vector<const Plugin*> plugins_by_preference() {
  std::vector<const Plugin*> plugins;
  for (const PluginFile& file : plugin_files()) {
    if (file.plugin) plugins.push_back(file.plugin.get());
  }
  std::ranges::stable_partition(plugins, [](const Plugin* p) { return p->name() != "vulkan"; });
  return plugins;
}

std::string what_there_is() {
  std::vector<std::string> names;
  for (const Plugin* plugin : plugins_by_preference()) {
    for (const Listing& listing : usable_devices(*plugin)) {
      names.push_back(fmt::format("{}:{}", plugin->name(), listing.index));
    }
  }
  if (names.empty()) {
    return "no device is usable: install a GPU's driver, or to run on the CPU the lavapipe of Mesa "
           "26 or later (mesa-vulkan-drivers); `tilewright devices` says what each backend lacks";
  }
  return fmt::format("the usable devices are {}", fmt::join(names, ", "));
}

class OpenDevices {
 public:
  template <class Predicate>
  Device* find(Predicate matches) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find_if(opened_, matches);
    return found != opened_.end() ? &*found : nullptr;
  }

  Device& open(const Listing& listing) {
    const std::lock_guard lock(mutex_);
    const Plugin& plugin = *listing.plugin;
    for (Device& device : opened_) {
      if (&device.plugin() == &plugin && device.index() == listing.index) return device;
    }
    TwDevice* handle = nullptr;
    plugin.call(&TwPlugin::open_device, listing.index, &handle);
    add_exit_handler();
    return opened_.emplace_back(plugin, listing.index, handle, listing.info, listing.target);
  }

  Device& adopt(const Plugin& plugin, void* native) {
    Listing listing{&plugin, 0};
    TwDevice* handle = nullptr;
    plugin.call(&TwPlugin::adopt_device, native, &listing.info, &listing.target, &handle);
    const std::lock_guard lock(mutex_);
    return adopted_.emplace_back(plugin, static_cast<int>(listing.info.index), handle, listing.info,
                                 listing.target);
  }

 private:
  std::mutex mutex_;
  std::deque<Device> opened_, adopted_;
};

OpenDevices& open_devices() {
  refuse_forked_child();
  static auto& devices = *new OpenDevices;
  return devices;
}

std::optional<Listing> best_of(const std::vector<Listing>& listings) {
  const auto best =
      std::ranges::max_element(listings, {}, [](const Listing& each) { return each.info.kind; });
  if (best == listings.end()) return std::nullopt;
  return *best;
}

Listing find_listing(std::string_view name) {
  const size_t colon = name.find(':');
  const Plugin* plugin = find_plugin(name.substr(0, colon));
  if (plugin == nullptr) throw Error("no backend has that name");
  const std::vector<Listing> listings = list_devices(*plugin);
  if (listings.empty()) throw Error("the backend has no device");
  if (colon == std::string_view::npos) {
    return best_of(usable_devices(*plugin)).value_or(listings.front());
  }
  size_t index = 0;
  const char* end = name.data() + name.size();
  const auto [stop, error] = std::from_chars(name.data() + colon + 1, end, index);
  if (error != std::errc() || stop != end || index >= listings.size()) {
    throw Error("the backend has no device of that number");
  }
  return listings[index];
}

Device& choose_best_device() {
  std::vector<Listing> listings;
  for (const Plugin* plugin : plugins_by_preference()) {
    const auto best = best_of(usable_devices(*plugin));
    if (!best) continue;
    listings.push_back(*best);
    // Starting another vendor's driver takes time, and cannot improve on this.
    if (best->info.kind == TW_DEVICE_DISCRETE_GPU) break;
  }
  const auto best = best_of(listings);
  if (!best) throw Error(what_there_is());
  if (best->info.kind == TW_DEVICE_CPU) {
    warn_once(fmt::format("no GPU was found, so kernels run on the CPU ({})", best->info.model));
  }
  return open_devices().open(*best);
}

}  // namespace

const std::vector<PluginFile>& plugin_files() {
  static const auto& files = *new std::vector(load_plugins(plugin_folders()));
  return files;
}

const Plugin* find_plugin(std::string_view name) {
  for (const PluginFile& file : plugin_files()) {
    if (file.plugin && file.plugin->name() == name) return file.plugin.get();
  }
  return nullptr;
}

Device& find_device(std::string_view name) {
  if (Device* open = open_devices().find([&](const Device& each) { return each.name() == name; })) {
    return *open;
  }
  Listing listing{};
  try {
    listing = find_listing(name);
    if (!listing.usable()) throw Error(listing.info.unusable_reason);
  } catch (const Error& error) {
    throw InvalidArgument(
        fmt::format("cannot use device '{}': {}; {}", name, error.what(), what_there_is()));
  }
  return open_devices().open(listing);
}

Device& find_dlpack_device(int dlpack_type, int index) {
  Device* open = open_devices().find([&](const Device& device) {
    return device.dlpack_type() == dlpack_type && device.index() == index;
  });
  if (open != nullptr) return *open;
  for (const Plugin* plugin : plugins_by_preference()) {
    for (const Listing& listing : usable_devices(*plugin)) {
      if (listing.info.dlpack_type == dlpack_type && listing.index == index) {
        return open_devices().open(listing);
      }
    }
  }
  throw InvalidArgument(fmt::format("no backend serves DLPack device {} of type {}; {}", index,
                                    dlpack_type, what_there_is()));
}

Device& best_device() {
  refuse_forked_child();
  static Device& best = choose_best_device();
  return best;
}

Device& adopt_device(std::string_view backend, void* native) {
  const Plugin* plugin = find_plugin(backend);
  if (plugin == nullptr || plugin->table().adopt_device == nullptr) {
    throw InvalidArgument(fmt::format("no backend called '{}' can adopt a device", backend));
  }
  return open_devices().adopt(*plugin, native);
}

}  // namespace tilewright::core

namespace tilewright {

std::vector<PluginDescription> list_plugins() {
  std::vector<PluginDescription> plugins;
  for (const core::PluginFile& file : core::plugin_files()) {
    PluginDescription& plugin =
        plugins.emplace_back(PluginDescription{.path = file.path, .problem = file.problem});
    if (!file.variants.empty()) {
      plugin.name = fmt::format("variants for {}", file.variants.front()->backend());
    }
    if (!file.plugin) continue;
    plugin.name = file.plugin->name();
    try {
      for (const core::Listing& listing : core::list_devices(*file.plugin)) {
        plugin.devices.push_back(
            core::describe(*file.plugin, listing.index, listing.info, listing.target));
      }
    } catch (const Error& error) {
      plugin.problem = error.what();
    }
  }
  return plugins;
}

}  // namespace tilewright
