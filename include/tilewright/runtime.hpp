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

  /// About how long the first call of one problem may search. A network's problems pool theirs.
  double budget_seconds = 1;
  /// The part of the time for which the background worker may keep a device busy.
  double background_share = 0.25;
  /// The background worker leaves alone a problem whose buffers would need more.
  int64_t background_memory_bytes = int64_t{1} << 30;
  /// How many problems keep their plans and kernels loaded.
  int64_t loaded_problems = 4096;
  /// About how much memory their kernels may take on each device.
  int64_t loaded_kernel_bytes = int64_t{1} << 30;
  /// A problem whose batch and spatial extents are within this factor of a tuned one's runs on that
  /// winner's shape-generic form. With 1, every new size is tuned.
  double neighbour_ratio = 2;

  /// The defaults, as the TILEWRIGHT_* variables change them.
  static Settings from_environment();
};

/// What a runtime has done so far.
struct Statistics {
  int64_t compiles = 0;
  int64_t timings = 0;  ///< candidates timed
  int64_t problems_tuned = 0;
  int64_t cache_hits = 0;  ///< first calls that a stored winner served
};

/// A thread that tunes for a first call, or waits for tuning, calls this several times a second and
/// between candidates. What it throws ends that call, which can be made again later.
using InterruptCheck = void (*)();
TILEWRIGHT_API void set_interrupt_check(InterruptCheck check);

/// A cache, a tuner and the kernels loaded so far. Copies share them.
class TILEWRIGHT_API Runtime {
 public:
  explicit Runtime(Settings settings);
  /// What operators use unless they are given another.
  static const Runtime& shared();

  const Settings& settings() const;
  Statistics statistics() const;

  /// Returns when the background worker has left the devices, where it stays until it is resumed.
  void pause_tuning() const;
  void resume_tuning() const;
  /// Returns when the background worker has nothing left to do, or is paused.
  void wait_for_tuning() const;
  /// While set, no problem's kernel is swapped, so its bits stay the same. `background` then tunes
  /// new problems as `first-call` does. It is cheap enough to set before every call.
  void freeze_kernels(bool frozen) const;

  ops::RuntimeState& internal() const { return *state_; }

 private:
  std::shared_ptr<ops::RuntimeState> state_;
};

}  // namespace tilewright
