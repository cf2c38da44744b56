// From a command's options to its runtime, its devices and its problems.
#pragma once

#include <tilewright/runtime.hpp>
#include <tilewright/workload.hpp>

#include <span>
#include <string>
#include <vector>

#include "cli/commands/commands.hpp"
#include "cli/shard.hpp"

namespace tilewright::cli {

Settings settings_for(const CommonOptions& options, const Shard& shard = {});

/// With no name, the best device. With no index, processes that share a host take its GPUs in turn.
Device open_device(const std::string& name, const Shard& shard = {});

/// The line's own `target`, else `--device`.
std::string device_name_for(const ProblemLine& problem, const CommonOptions& options);

/// One for each problem.
std::vector<Device> open_devices(std::span<const ProblemLine> problems,
                                 const CommonOptions& options, const Shard& shard);

/// Throws InvalidArgument, so that no long run ends by finding that it cannot save its result.
void require_writable(const std::string& path);

/// Every line of every source is checked before any is returned.
std::vector<WorkloadLine> read_sources(std::span<const std::string> sources);

std::vector<WorkloadLine> share_of(const std::vector<WorkloadLine>& workload, const Shard& shard);

}  // namespace tilewright::cli
