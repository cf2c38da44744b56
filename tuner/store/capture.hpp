#pragma once

#include <tilewright/runtime.hpp>

#include <cstdint>
#include <mutex>
#include <string>
#include <unordered_set>

namespace tilewright::tuner {

/// The workload file that `Settings::capture_path` names. Safe from many threads and processes.
class Capture {
 public:
  explicit Capture(const Settings& settings);

  /// Appends a line, unless the file has it. If the file cannot be written, or holds something
  /// other than a workload, it warns once.
  void add(const std::string& line);

 private:
  void append(int file, const std::string& line);
  /// Reads what has been added since the last time. Returns the last line if it lacks its ending.
  std::string catch_up(int file);

  std::string path_;  ///< empty if nothing is captured
  std::mutex mutex_;
  uint64_t inode_ = 0;
  int64_t bytes_read_ = 0;
  std::unordered_set<std::string> lines_;
};

}  // namespace tilewright::tuner
