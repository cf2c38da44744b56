// Files, with failures as exceptions that name the path and the cause.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/base/files.hpp"

namespace tilewright::ops {

/// A regular file that threads may read at once.
class InputFile {
 public:
  /// Throws InvalidArgument.
  explicit InputFile(std::string path);
  ~InputFile();
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  const std::string& path() const { return path_; }
  int64_t size() const { return size_; }
  void read(int64_t offset, void* to, int64_t bytes) const;

 private:
  std::string path_;
  int descriptor_;
  int64_t size_ = 0;
};

/// Leaves the file that `path` leads to as it was until `commit`. A device or a pipe is written to
/// directly.
class OutputFile {
 public:
  /// Throws InvalidArgument, as `check_output` does.
  explicit OutputFile(std::string path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void write(const void* from, int64_t bytes);
  void commit();

 private:
  std::string path_;
  std::optional<core::Draft> draft_;
  int descriptor_ = -1;
};

}  // namespace tilewright::ops
