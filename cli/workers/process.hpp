#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "cli/workers/message.hpp"

namespace tilewright::cli {

using Send = std::function<void(const Message&)>;

/// A forked copy of this process, which dies with it. Drivers, SQLite and threads do not survive a
/// fork, so this process must not have opened a device or a cache.
class Process {
 public:
  /// The copy runs `work`, sends WorkEnded, and exits.
  explicit Process(const std::function<void(const Send&)>& work);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  /// Readable when there are messages, or the process has ended.
  int descriptor() const { return pipe_; }
  /// Those that have arrived, without waiting for more.
  std::vector<Message> receive();
  bool has_hung_up() const { return has_hung_up_; }
  /// Kills it if it still runs, and says how it ended: "Segmentation fault".
  std::string end();

 private:
  pid_t id_ = 0;
  int pipe_ = -1;
  bool has_hung_up_ = false;
  std::string unfinished_line_;
};

}  // namespace tilewright::cli
