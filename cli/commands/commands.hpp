// The commands and their options. Bad input is an InvalidArgument, thrown before anything is
// written.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tilewright::cli {

enum class Exit { done = 0, failed = 1, bad_input = 2 };

struct CommonOptions {
  std::string device;  ///< empty: the best
  std::string cache;   ///< empty: as the environment has it
  bool json = false;
};

/// For commands that take problems.
struct WorkloadOptions : CommonOptions {
  std::vector<std::string> sources;  ///< files, lines, or "-" for standard input
  std::vector<std::string> shapes;   ///< "x=8,3,224,224", for networks among the sources
  std::string shard;                 ///< "I/N", "auto" or empty
  bool quiet = false;
};

/// For commands that run untried candidates, and so do it in processes that can be replaced.
struct WorkerOptions {
  int jobs = 1;
  std::optional<double> timeout_seconds;  ///< of silence, after which a worker counts as hung
  std::optional<double> time_limit_seconds;
  bool in_process = false;
};

struct DevicesCommand : CommonOptions {
  Exit run() const;
};

struct OperatorsCommand : CommonOptions {
  std::string name;  ///< empty: all

  Exit run() const;
};

struct RunCommand : CommonOptions {
  std::string call;
  std::string inputs;
  std::string outputs;

  Exit run() const;
};

struct TuneCommand : WorkloadOptions {
  WorkerOptions workers;
  std::optional<double> budget_seconds;
  bool exhaustive = false;
  bool retune = false;
  std::string report;

  Exit run() const;
};

struct BenchCommand : WorkloadOptions {
  bool whole = false;  ///< times networks' calls, and nothing else

  Exit run() const;
};

struct ExplainCommand : WorkloadOptions {
  std::string target;  ///< in place of a device

  Exit run() const;
};

struct CheckCommand : WorkloadOptions {
  WorkerOptions workers;
  std::string variant;
  int configs = 3;
  uint64_t seed = 0;
  bool list = false;

  Exit run() const;
};

struct CompileCommand : WorkloadOptions {
  std::string target;

  Exit run() const;
};

struct CacheListCommand : CommonOptions {
  Exit run() const;
};

struct CacheMergeCommand : CommonOptions {
  std::vector<std::string> parts;

  Exit run() const;
};

struct CacheExportCommand : WorkloadOptions {
  std::string destination;

  Exit run() const;
};

struct CachePruneCommand : CommonOptions {
  std::optional<int64_t> max_bytes;
  std::optional<int64_t> max_age_seconds;

  Exit run() const;
};

struct CacheUpgradeCommand : CommonOptions {
  Exit run() const;
};

struct CacheVerifyCommand : WorkloadOptions {
  std::string target;  ///< in place of a device

  Exit run() const;
};

}  // namespace tilewright::cli
