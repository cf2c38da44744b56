#include <fmt/format.h>

#include "cli/commands/commands.hpp"
#include "cli/output/json.hpp"
#include "cli/output/text.hpp"
#include "cli/setup.hpp"

namespace tilewright::cli {
namespace {

void print_devices(const std::vector<PluginDescription>& plugins) {
  Table table({{"device"},
               {"model"},
               {"target"},
               numbers("units"),
               numbers("subgroup"),
               numbers("memory"),
               {"driver"},
               {""}});
  bool any = false;
  for (const PluginDescription& plugin : plugins) {
    for (const DeviceDescription& device : plugin.devices) {
      any = true;
      table.add({device.name, device.model, device.target, std::to_string(device.compute_units),
                 std::to_string(device.subgroup_size), byte_size(device.memory_bytes),
                 device.driver,
                 device.unusable_reason.empty() ? "" : "unusable: " + device.unusable_reason});
    }
  }
  if (any) return table.print();
  fmt::print("There is no device.\n");
}

void print_plugins(const std::vector<PluginDescription>& plugins) {
  Table table({{"plugin"}, {"file"}, {"state"}});
  for (const PluginDescription& plugin : plugins) {
    const std::string state =
        plugin.name.empty() ? "not loaded" : counted(std::ssize(plugin.devices), "device");
    table.add({plugin.name.empty() ? "-" : plugin.name, plugin.path,
               plugin.problem.empty() ? state : fmt::format("{}: {}", state, plugin.problem)});
  }
  table.print();
}

}  // namespace

Exit DevicesCommand::run() const {
  auto plugins = list_plugins();
  if (!device.empty()) {
    const std::string name = open_device(device).name();
    for (PluginDescription& plugin : plugins) {
      std::erase_if(plugin.devices, [&](const auto& other) { return other.name != name; });
    }
    std::erase_if(plugins, [](const auto& plugin) { return plugin.devices.empty(); });
  }
  if (json) {
    print_json(plugins);
  } else {
    print_devices(plugins);
    fmt::print("\n");
    print_plugins(plugins);
  }
  return Exit::done;
}

}  // namespace tilewright::cli
