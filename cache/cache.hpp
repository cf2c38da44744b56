// The caches of a runtime, as one.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cache/records.hpp"

namespace tilewright::cache {

/// Safe from any thread. No fault in a file makes it throw, or wait for long.
class Cache {
 public:
  struct Options {
    std::string path;  ///< of the writable file; with none, records stay in memory
    std::vector<std::string> readonly_paths;
    /// Called at most once for each file.
    std::function<void(const std::string& message)> warn;
    int busy_timeout_ms = 3000;  ///< for another process's lock
    /// By default the filesystem and the system are asked.
    std::optional<bool> on_network;
    std::optional<std::string> host;
  };

  explicit Cache(Options options);
  ~Cache();

  /// These list what every layer has, the uppermost first, whatever its fingerprint.
  std::vector<Winner> winners(const std::string& line, const Scope& scope);
  std::vector<std::string> family(const std::string& family, const Scope& scope);
  std::vector<std::string> tuned_lines(const std::string& operator_name, const Scope& scope);
  std::vector<Range> ranges(const std::string& family, const Scope& scope);
  std::vector<Fault> faults(const std::string& line, const Scope& scope);
  /// Only one whose checksum is right.
  std::optional<Binary> binary(const std::string& key);

  /// Returns whether the records are in the file. If not they are kept in memory, and go to the
  /// file with the next that do.
  bool store(const Records& records);
  /// For work whose purpose is to fill the file: writes what is only in memory, waiting ten times
  /// as long for a lock. Returns why that failed, or nothing. Having no file is no failure.
  std::optional<std::string> save();
  /// Saves what it can, with no more than the usual wait.
  void close();

 private:
  class Layers;
  std::unique_ptr<Layers> layers_;
};

}  // namespace tilewright::cache
