#pragma once

#include <functional>
#include <memory>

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

  virtual ~Selector() = default;

  /// With `capturing`, the calling thread must neither time nor wait for the device. The dispatcher
  /// asks once for a problem, however many threads miss on it, until it evicts the answer.
  virtual Selection select(const Request& request, Device& device, bool capturing,
                           Replace replace) = 0;
};

}  // namespace tilewright::core
