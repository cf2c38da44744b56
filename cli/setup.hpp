// From a command's options to its runtime, its devices and its problems.
#pragma once

#include <tilewright/runtime.hpp>
#include <tilewright/workload.hpp>

#include <span>
#include <string>
#include <vector>

#include "cli/commands/commands.hpp"
#include "cli/network_range.hpp"
#include "cli/networks.hpp"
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

/// For a command whose purpose is to fill the cache. Throws InvalidArgument if there is no
/// cache to fill, or its path names another file.
Settings settings_to_fill(const WorkloadOptions& options, const Shard& shard);

/// Throws InvalidArgument if `output` cannot be written, or is a file that the command also uses:
/// one of `inputs`, where "-" is standard input, a cache or the capture.
void require_own_output(const std::string& option, const std::string& output,
                        std::span<const std::string> inputs, const Settings& settings);

/// What a command's FILE_OR_LINE arguments hold. The lines include those of the networks.
struct Sources : CapturedWorkload {
  std::vector<NetworkCase> networks;  ///< of a range, the buckets
  std::vector<NetworkRange> network_ranges;
};

/// Every line of every source is checked before any is returned.
Sources read_captures(const WorkloadOptions& options);
/// The same for a command that has no use for own kernels.
Sources read_sources(const WorkloadOptions& options);

std::vector<WorkloadLine> share_of(const std::vector<WorkloadLine>& workload, const Shard& shard);

}  // namespace tilewright::cli
