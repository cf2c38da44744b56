#include "cli/setup.hpp"

#include <tilewright/cache.hpp>
#include <tilewright/error.hpp>
#include <tilewright/files.hpp>
#include <tilewright/operator.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <iterator>

#include "cli/foreign_models.hpp"

namespace tilewright::cli {
namespace {

bool is_problem_line(const std::string& source) {
  if (access(source.c_str(), F_OK) == 0) return false;
  const auto is_named = [&](const OperatorDescription& known) { return known.name == source; };
  return source.find_first_of("=[") != std::string::npos ||
         std::ranges::any_of(list_operators(), is_named);
}

Sources read_source(const WorkloadOptions& options, size_t index) {
  const std::string& source = options.sources[index];
  if (source == "-") return {read_capture(std::cin, "standard input")};
  Sources one;
  if (is_problem_line(source)) {
    one.lines.emplace_back(source, fmt::format("argument {}", index + 1));
  } else if (is_safetensors_file(source)) {
    if (auto range = NetworkRange::of(source, options.shapes)) {
      one.networks = range->buckets();
      one.network_ranges.push_back(std::move(*range));
    } else {
      one.networks = read_network(source, options.shapes);
    }
    for (const NetworkCase& network : one.networks) {
      std::ranges::move(network.lines(), std::back_inserter(one.lines));
    }
  } else {
    try {
      one = {read_capture(source)};
    } catch (const InvalidArgument&) {
      refuse_foreign_model(source);
      throw;
    }
  }
  return one;
}

InvalidArgument no_problem_in(std::span<const std::string> sources) {
  return InvalidArgument(fmt::format("there is no problem line in {}", fmt::join(sources, ", ")));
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

Settings settings_to_fill(const WorkloadOptions& options, const Shard& shard) {
  Settings settings = settings_for(options, shard);
  if (settings.cache_path.empty()) throw InvalidArgument("no cache is set; give --cache PATH");
  check_cache_path(settings.cache_path);
  for (const std::string& source : options.sources) {
    if (!is_same_file(source, settings.cache_path)) continue;
    throw InvalidArgument(fmt::format("{} is both a workload and the cache", source));
  }
  return settings;
}

void require_own_output(const std::string& option, const std::string& output,
                        std::span<const std::string> inputs, const Settings& settings) {
  const auto refuse_if_same = [&](const std::string& other, std::string_view role) {
    std::error_code error;
    if (!is_same_file(output, other) || std::filesystem::is_other(output, error)) return;
    throw InvalidArgument(
        fmt::format("{} {} would overwrite {}; name another file", option, output, role));
  };
  for (const std::string& input : inputs) {
    refuse_if_same(input == "-" ? "/dev/stdin" : input, "an input");
  }
  refuse_if_same(settings.cache_path, "the cache");
  if (!settings.cache_path.empty())
    refuse_if_same(settings.cache_path + "-journal", "the cache's journal");
  for (const std::string& cache : settings.readonly_caches) refuse_if_same(cache, "a cache");
  refuse_if_same(settings.capture_path, "the captured workload");
  check_output(output);
}

Sources read_captures(const WorkloadOptions& options) {
  Sources all;
  std::vector<std::string> errors;
  for (size_t i = 0; i < options.sources.size(); ++i) {
    try {
      Sources one = read_source(options, i);
      std::ranges::move(one.networks, std::back_inserter(all.networks));
      std::ranges::move(one.network_ranges, std::back_inserter(all.network_ranges));
      std::ranges::move(one.lines, std::back_inserter(all.lines));
      std::ranges::move(one.own_kernels, std::back_inserter(all.own_kernels));
    } catch (const InvalidArgument& error) {
      errors.emplace_back(error.what());
    }
  }
  if (!errors.empty()) throw InvalidArgument(fmt::format("{}", fmt::join(errors, "\n")));
  if (all.lines.empty() && all.own_kernels.empty()) throw no_problem_in(options.sources);
  if (all.networks.empty() && !options.shapes.empty()) {
    throw InvalidArgument("--shape is for a saved network, and none is given");
  }
  return all;
}

Sources read_sources(const WorkloadOptions& options) {
  Sources all = read_captures(options);
  if (all.lines.empty()) throw no_problem_in(options.sources);
  return all;
}

std::vector<WorkloadLine> share_of(const std::vector<WorkloadLine>& workload, const Shard& shard) {
  std::vector<WorkloadLine> share;
  for (size_t i = shard.index; i < workload.size(); i += shard.count) share.push_back(workload[i]);
  return share;
}

}  // namespace tilewright::cli
