#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/dispatch/executable.hpp"
#include "core/plan/candidates.hpp"

namespace tilewright::core {

/// Decides what runs when the dispatcher meets a new problem.
class Selector {
 public:
  /// Swaps a better executable in for later calls. It may be kept, and called from any thread.
  using Replace = std::function<void(std::shared_ptr<const Executable>)>;

  struct Selection {
    std::shared_ptr<const Executable> executable;
    /// A stand-in for the time of a capture: the first call outside one asks again.
    bool provisional = false;
  };

  /// One of a network's problems.
  struct Need {
    const Request* request;
    int steps;  ///< how many have it
    Replace replace;
  };

  virtual ~Selector() = default;

  /// With `capturing`, the calling thread must neither time nor wait for the device. The dispatcher
  /// asks once for a problem, however many threads miss on it, until it evicts the answer.
  virtual Selection select(const Request& request, Device& device, bool capturing,
                           Replace replace) = 0;
  /// The same for a network, whose problems can be worked on side by side.
  virtual std::vector<Selection> select_all(std::span<const Need> needs, Device& device,
                                            bool capturing) {
    std::vector<Selection> selections;
    for (const Need& need : needs) {
      selections.push_back(select(*need.request, device, capturing, need.replace));
    }
    return selections;
  }
  /// After a failed launch: whether the executable is to blame. If so, it is not selected again.
  virtual bool rejects(const Request&, Device&, const Executable&) { return false; }
};

}  // namespace tilewright::core
