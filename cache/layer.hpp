// One cache file as calls see it: whatever is wrong with it, they go on without.
#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "cache/files.hpp"

namespace tilewright::cache {

using Work = std::function<void(Database&)>;
/// Gets a file's name and what is wrong with it.
using Complain = std::function<void(const std::string& path, const std::string& trouble)>;

/// A shipped cache, or another host's. Safe from any thread.
class ReadonlyLayer {
 public:
  ReadonlyLayer(std::string path, bool may_change, Complain complain)
      : path_(std::move(path)), may_change_(may_change), complain_(std::move(complain)) {}

  const std::string& path() const { return path_; }
  void read(const Work& work);

 private:
  std::string path_;
  bool may_change_;
  Complain complain_;
  std::mutex mutex_;
  std::optional<Database> database_;
};

/// A connection to the file that this host writes. Safe from any thread.
class WritableLayer {
 public:
  struct Options {
    std::string path;
    std::string host;
    bool on_network = false;
    int patience_milliseconds = 0;
  };

  WritableLayer(Options options, Complain complain);

  /// Returns whether `work` has seen all that the file of `Options::path` holds. It creates no
  /// file.
  bool read(const Work& work);
  /// Returns whether `work` was committed.
  bool write(const Work& work);
  /// The next use opens the file again.
  void close();

 private:
  using Clock = std::chrono::steady_clock;

  std::string file() const;
  bool attempt(const Work& work, bool writing);
  void run(const Work& work, bool writing);
  /// Returns whether it is worth trying again.
  bool recover(const FileError& error);

  Options options_;
  Complain complain_;
  std::mutex mutex_;
  Locking locking_;
  std::optional<Database> database_;
  std::optional<FileIdentity> identity_;
  /// After one wait in vain, calls do not wait for the lock again until then.
  Clock::time_point impatient_until_;
};

}  // namespace tilewright::cache
