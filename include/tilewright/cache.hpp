// Looks after cache files. Unlike a call, which survives any fault in a cache, these functions
// throw: InvalidArgument for a file that is missing or is no cache, and Error for anything else.
#pragma once

#include <tilewright/export.hpp>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tilewright {

struct CacheEntry {
  std::string line;
  std::string backend;
  std::string target;
  std::string device;  ///< the model and its compute units; empty if untimed
  std::string variant;
  std::string config;
  double seconds = 0;        ///< 0 if untimed
  int64_t binary_bytes = 0;  ///< of the binaries that it names, which others may share
  int64_t created = 0;       ///< in seconds since 1970
};

struct CacheChange {
  int64_t winners = 0;  ///< added, replaced or removed
  int64_t binaries = 0;
  int64_t file_bytes = 0;             ///< afterwards
  std::vector<std::string> left_out;  ///< what could not be done, each with its cause
};

struct PruneLimits {
  std::optional<int64_t> max_bytes;  ///< the oldest winners go until the file is this small
  std::optional<int64_t> max_age_seconds;
};

/// Throws if something other than a cache is at `path`. It may be damaged, or not be there yet.
TILEWRIGHT_API void check_cache_path(const std::string& path);

/// The latest winner of each problem on each device.
TILEWRIGHT_API std::vector<CacheEntry> list_cache(const std::string& path);

/// Of two winners for one problem and device, the faster stays. `into` is created if need be.
/// Damaged binaries are left out, with the winners that need them.
TILEWRIGHT_API CacheChange merge_caches(const std::string& into, std::span<const std::string> from);

/// Writes one compact file, fit to be shipped as a read-only cache. It replaces `to` in one step.
TILEWRIGHT_API CacheChange export_cache(const std::string& path, const std::string& to);

/// The same with only what serves these problems, which are canonical lines: their winners, the
/// ranges that hold them, and the binaries of both.
TILEWRIGHT_API CacheChange export_cache(const std::string& path, const std::string& to,
                                        std::span<const std::string> lines);

TILEWRIGHT_API CacheChange prune_cache(const std::string& path, const PruneLimits& limits);

/// Lets `cache-only` serve a file that another version has filled: compiles and checks its winners,
/// searches anew where that fails, and compiles its ranges and untimed entries again. Winners and
/// ranges need a device of their target. It removes nothing.
TILEWRIGHT_API CacheChange upgrade_cache(const std::string& path);

/// What is wrong with the file, its checksums or its winners' binaries; empty if nothing is.
TILEWRIGHT_API std::vector<std::string> verify_cache(const std::string& path);

}  // namespace tilewright
