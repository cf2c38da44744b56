// What a cache holds. docs/cache.md describes the tables.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tilewright::cache {

/// The kernels that a record speaks of.
struct Scope {
  std::string backend;
  std::string target;
  /// Of the library's kernels and the backend's prelude; in a fault, of the candidate's own.
  std::string fingerprint;
};

/// The `failure` of a candidate that a search has known of, but not reached.
inline constexpr const char* kUntried = "the budget ran out";

/// Ends the `config` of a measurement that records the check of a shape-generic form.
inline constexpr const char* kGenericMark = " (generic)";

struct Measurement {
  std::string variant;
  std::string config;
  double seconds = 0;
  std::string failure;  ///< empty if it was timed
};

struct Winner {
  std::string line;
  Scope scope;
  std::string device;  ///< the model and its compute units; empty if untimed
  std::string family;  ///< the line without its numbers
  std::string variant;
  std::string config;
  double seconds = 0;
  bool exhaustive = false;  ///< every candidate was tried
  std::string compiler;
  int64_t created = 0;
  std::vector<std::string> binary_keys;   ///< its own, and those of its generic forms
  std::vector<Measurement> measurements;  ///< one for each candidate that the search knew
  std::string file;                       ///< where a lookup has found it
};

struct Binary {
  std::string key;
  std::string bytes;
  std::string compiler;
  int64_t created = 0;
};

/// The members of a family whose numbers lie between two lists. Empty lists take in all.
struct Range {
  std::string family;
  Scope scope;
  std::string low;  ///< "1,80,100"
  std::string high;
  int64_t created = 0;
  std::string file;  ///< where a lookup has found it
};

/// A candidate that has faulted a device, and so is not tried again.
struct Fault {
  std::string line;
  Scope scope;
  std::string variant;
  std::string config;
  std::string reason;
  int64_t created = 0;
};

/// What is stored together or not at all. A record with no time of creation gets the present.
struct Records {
  std::vector<Winner> winners;
  std::vector<Binary> binaries;
  std::vector<Range> ranges;
  std::vector<Fault> faults;
};

}  // namespace tilewright::cache
