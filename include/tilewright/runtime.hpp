#pragma once

#include <tilewright/device.hpp>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace tilewright {

namespace ops {
class RuntimeState;
}

enum class TuningMode {
  first_call,  ///< a new problem is tuned before its first call returns
  background,  ///< calls use the best kernel at hand while a worker tunes
  off,         ///< the stored winner, else the best guess
  cache_only,  ///< a problem that no cache covers is an error
};

/// Gives memory for outputs and scratch, aligned to 256 bytes and ready for any stream. The
/// library drops the pointer when it has submitted its last use.
using Allocator = std::function<std::shared_ptr<void>(Device device, int64_t bytes)>;

struct TILEWRIGHT_API Settings {
  TuningMode tuning = TuningMode::first_call;
  std::string cache_path;  ///< the writable cache; empty keeps nothing beyond the runtime's life
  std::vector<std::string> readonly_caches;
  std::string capture_path;  ///< a workload file that gets each new problem's line
  Allocator allocator;       ///< empty: the backend's own

  /// The defaults, as the TILEWRIGHT_* variables change them.
  static Settings from_environment();
};

/// A cache, a tuner and the kernels loaded so far. Copies share them.
class TILEWRIGHT_API Runtime {
 public:
  explicit Runtime(Settings settings);
  /// What operators use unless they are given another.
  static const Runtime& shared();

  const Settings& settings() const;
  ops::RuntimeState& internal() const { return *state_; }

 private:
  std::shared_ptr<ops::RuntimeState> state_;
};

}  // namespace tilewright
