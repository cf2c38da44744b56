// One cache file as calls see it: whatever is wrong with it, they go on without.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "cache/connections.hpp"
#include "cache/files.hpp"

namespace tilewright::cache {

/// Gets a file's name and what is wrong with it.
using Complain = std::function<void(const std::string& path, const std::string& trouble)>;

/// A shipped cache, or another host's, read without locks. Safe from any thread.
class ReadonlyLayer {
 public:
  ReadonlyLayer(std::string path, Complain complain)
      : path_(std::move(path)), complain_(std::move(complain)) {}

  const std::string& path() const { return path_; }
  void read(const Work& work);

 private:
  std::string path_;
  Complain complain_;
  std::mutex mutex_;
  std::optional<Database> database_;
  std::optional<FileStamp> stamp_;  ///< from before `database_` was opened
};

/// A command waits longer for another process's lock than an application's call does.
enum class Caller { call, command };

/// The file that this host writes. Safe from any thread.
class WritableLayer {
 public:
  struct Options {
    std::string path;
    std::string host;
    bool on_network = false;
    int busy_timeout_ms = 0;
  };

  WritableLayer(Options options, Complain complain)
      : options_(std::move(options)), complain_(std::move(complain)) {}

  /// Returns whether `work` has seen all that the file of `Options::path` holds. It creates and
  /// renames nothing.
  bool read(const Work& work);
  /// Returns why `work` was not committed, or nothing. It sets a damaged file aside.
  std::optional<std::string> write(const Work& work, Caller caller);

 private:
  using Clock = std::chrono::steady_clock;

  /// After one wait in vain, there is no other for a while.
  struct Wait {
    int milliseconds(int usual) const { return Clock::now() < none_until.load() ? 0 : usual; }
    void give_up() { none_until = Clock::now() + std::chrono::seconds(30); }

    std::atomic<Clock::time_point> none_until;
  };
  struct Damage {
    FileStamp stamp;
    FileError error;
  };

  std::string file() const;
  void read_file(const Work& work);
  void throw_if_seen_damaged(const std::optional<FileStamp>& stamp);
  void complain_of(const FileError& error) const;

  Options options_;
  Complain complain_;
  std::atomic<Locking> locking_ = Locking::posix;
  Wait call_wait_;
  Wait command_wait_;

  std::mutex read_mutex_;
  std::optional<Database> reader_;
  std::optional<FileStamp> stamp_;  ///< from before `reader_` was opened
  std::optional<Damage> damage_;    ///< which a read has met, and a write might not
};

}  // namespace tilewright::cache
