// A kernel that takes a fixed number of cycles, and what it tells of a GPU's clock.
#pragma once

#include <atomic>
#include <functional>

#include "core/dispatch/executable.hpp"

namespace tilewright::tuner {

/// Its one operand is a word that it may overwrite.
core::Launch delay_launch(int64_t steps, int subgroup_size);
std::shared_ptr<const core::Executable> build_delay(core::Device& device, int64_t steps);

/// Tells one device's clock by the time of a probe, a delay of fixed length.
class ClockGauge {
 public:
  /// While `may_wait`, keeps the device busy until a probe is about as quick as it has been. True
  /// if it was not at first. `time_probe_after` times one behind so many others. `is_urgent` ends
  /// only the first call's wait: a later one would take the idle clock for a hot device's.
  bool raise(const std::function<double(int others)>& time_probe_after,
             const std::function<bool()>& may_wait, const std::function<bool()>& is_urgent);

 private:
  /// No probe reaches 0, so the first call waits for as long as it may.
  std::atomic<double> expected_seconds_ = 0;
};

/// Compiles what `raise_clock` needs ahead of its first use.
void warm_up_clock(core::Device& device);

/// An idle GPU slows down several times over. This keeps the device busy until it is about as fast
/// as it has been, so that times taken seconds apart compare, and says whether it had to. The first
/// call finds out how fast that is, which takes a second unless `is_urgent` cuts it short. `spare`
/// is a word that it may overwrite.
bool raise_clock(core::Device& device, core::StreamHandle stream, core::Address spare,
                 const std::function<bool()>& is_urgent = {});

}  // namespace tilewright::tuner
