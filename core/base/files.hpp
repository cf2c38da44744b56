// The care that writing to a user's path takes.
#pragma once

#include <tilewright/files.hpp>

#include <string>

namespace tilewright::core {

/// Where a symbolic link leads, even if nothing is there yet. A link that stands for a descriptor,
/// as /dev/stdout does, is not followed to its file.
std::string follow_links(const std::string& path);

/// open(2), closed on exec and never on descriptor 0, 1 or 2: if the application has closed those,
/// what it prints must not land in the file.
int open_file(const std::string& path, int flags);

/// A new, empty file that is to take the place of another. It goes unless it is committed.
class Draft {
 public:
  /// It lies beside the file that `path` leads to, and has that file's owner and permissions.
  /// Throws InvalidArgument.
  explicit Draft(const std::string& path);
  ~Draft();
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  const std::string& name() const { return name_; }
  int descriptor() const { return descriptor_; }
  /// Throws Error.
  void commit();

 private:
  std::string path_;
  std::string target_;
  std::string name_;
  int descriptor_ = -1;
};

/// "cannot write PATH: " and what errno says.
std::string write_failure(const std::string& path);

}  // namespace tilewright::core
