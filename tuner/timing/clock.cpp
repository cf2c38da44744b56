#include "tuner/timing/clock.hpp"

#include <map>
#include <mutex>

#include "core/base/log.hpp"
#include "tuner/timing/stopwatch.hpp"
#include "tuner/utility_kernels.hpp"

namespace tilewright::tuner {
namespace {

constexpr int64_t kProbeSteps = 10'000;
constexpr int kProbesInLoad = 64;
constexpr double kSlowRatio = 1.15;
constexpr double kLongestWaitSeconds = 0.5;

/// The time of a probe that each device is expected to reach.
class ExpectedProbes {
 public:
  bool is_slow(const core::Device& device, double seconds) {
    const std::lock_guard lock(mutex_);
    double& expected = seconds_.try_emplace(&device, seconds).first->second;
    expected = std::min(expected, seconds);
    return seconds > kSlowRatio * expected;
  }
  void forget(const core::Device& device) {
    const std::lock_guard lock(mutex_);
    seconds_.erase(&device);
  }

 private:
  std::mutex mutex_;
  std::map<const core::Device*, double> seconds_;
};

}  // namespace

core::Launch delay_launch(int64_t steps, int subgroup_size) {
  return utility_launch("timing/delay")
      .grid(1, subgroup_size)
      .address("RESULT", argument(0))
      .extent("STEPS", steps);
}

std::shared_ptr<const core::Executable> build_delay(core::Device& device, int64_t steps) {
  return build_utility(device, delay_launch(steps, device.target().subgroup_size));
}

void warm_up_clock(core::Device& device) {
  if (device.description().is_gpu) build_delay(device, kProbeSteps);
}

void raise_clock(core::Device& device, core::StreamHandle stream, core::Address spare) {
  if (!device.description().is_gpu) return;
  static auto& expected = *new ExpectedProbes;
  const auto probe = build_delay(device, kProbeSteps);
  const core::Event start = device.create_event();
  const core::Event end = device.create_event();
  const auto time_probe_after = [&](int others) {
    for (int i = 0; i < others; ++i) probe->launch(stream, {.operands = {&spare, 1}});
    device.record_event(stream, start);
    probe->launch(stream, {.operands = {&spare, 1}});
    device.record_event(stream, end);
    return device.elapsed_seconds(start, end);
  };

  if (!expected.is_slow(device, time_probe_after(1))) return;
  const Stopwatch stopwatch;
  while (expected.is_slow(device, time_probe_after(kProbesInLoad))) {
    // A hot or shared device stays slow, and must not cost every timing this wait.
    if (stopwatch.seconds() > kLongestWaitSeconds) expected.forget(device);
  }
  core::log_debug("kept {} busy for {:.0f} ms to raise its clock", device.name(),
                  stopwatch.seconds() * 1e3);
}

}  // namespace tilewright::tuner
