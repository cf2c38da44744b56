#include "cli/setup.hpp"

#include <tilewright/error.hpp>
#include <tilewright/operator.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <iostream>

namespace tilewright::cli {
namespace {

bool is_problem_line(const std::string& source) {
  if (access(source.c_str(), F_OK) == 0) return false;
  const auto is_named = [&](const OperatorDescription& known) { return known.name == source; };
  return source.find_first_of("=[") != std::string::npos ||
         std::ranges::any_of(list_operators(), is_named);
}

std::vector<WorkloadLine> read_source(const std::string& source, size_t number) {
  if (source == "-") return read_workload(std::cin, "standard input");
  if (is_problem_line(source)) return {WorkloadLine(source, fmt::format("argument {}", number))};
  return read_workload(source);
}

/// The usable devices of one backend that are of the same sort, GPU or CPU, as `first`.
std::vector<std::string> peers_of(const DeviceDescription& first) {
  std::vector<std::string> peers;
  for (const PluginDescription& plugin : list_plugins()) {
    if (!first.name.starts_with(plugin.name + ":")) continue;
    for (const DeviceDescription& device : plugin.devices) {
      if (device.unusable_reason.empty() && device.is_gpu == first.is_gpu) {
        peers.push_back(device.name);
      }
    }
  }
  return peers;
}

}  // namespace

Settings settings_for(const CommonOptions& options, const Shard& shard) {
  // By way of the variable, so that the library does not look for a default, and warn of having
  // none.
  if (!options.cache.empty()) setenv("TILEWRIGHT_CACHE", options.cache.c_str(), 1);
  Settings settings = Settings::from_environment();
  settings.cache_path = shard.own_path(settings.cache_path);
  return settings;
}

Device open_device(const std::string& name, const Shard& shard) {
  const Device device = name.empty() ? Device::best() : Device(name);
  if (device.is_host()) {
    throw InvalidArgument(
        fmt::format("device '{}' runs no kernels; `tilewright devices` lists those that do", name));
  }
  if (!shard.local_rank || name.find(':') != std::string::npos) return device;
  const auto peers = peers_of(device.description());
  return Device(peers.at(*shard.local_rank % peers.size()));
}

std::string device_name_for(const ProblemLine& problem, const CommonOptions& options) {
  return problem.device_name().empty() ? options.device : std::string(problem.device_name());
}

std::vector<Device> open_devices(std::span<const ProblemLine> problems,
                                 const CommonOptions& options, const Shard& shard) {
  std::vector<Device> devices;
  devices.reserve(problems.size());
  for (const ProblemLine& problem : problems) {
    devices.push_back(open_device(device_name_for(problem, options), shard));
  }
  return devices;
}

void require_writable(const std::string& path) {
  const bool exists = access(path.c_str(), F_OK) == 0;
  const std::string folder = path.substr(0, path.rfind('/') + 1) + ".";
  if (access((exists ? path : folder).c_str(), W_OK) != 0) {
    throw InvalidArgument(fmt::format("cannot write {}: {}", path, std::strerror(errno)));
  }
  if (path.empty() || access((path + "/.").c_str(), F_OK) == 0) {
    throw InvalidArgument(fmt::format("cannot write '{}': give the name of a file", path));
  }
}

std::vector<WorkloadLine> read_sources(std::span<const std::string> sources) {
  std::vector<WorkloadLine> workload;
  std::vector<std::string> errors;
  for (size_t i = 0; i < sources.size(); ++i) {
    try {
      const auto lines = read_source(sources[i], i + 1);
      workload.insert(workload.end(), lines.begin(), lines.end());
    } catch (const InvalidArgument& error) {
      errors.emplace_back(error.what());
    }
  }
  if (!errors.empty()) throw InvalidArgument(fmt::format("{}", fmt::join(errors, "\n")));
  if (workload.empty()) {
    throw InvalidArgument(fmt::format("there is no problem line in {}", fmt::join(sources, ", ")));
  }
  return workload;
}

std::vector<WorkloadLine> share_of(const std::vector<WorkloadLine>& workload, const Shard& shard) {
  std::vector<WorkloadLine> share;
  for (size_t i = shard.index; i < workload.size(); i += shard.count) share.push_back(workload[i]);
  return share;
}

}  // namespace tilewright::cli
