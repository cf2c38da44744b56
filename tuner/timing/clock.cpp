#include "tuner/timing/clock.hpp"

#include <algorithm>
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
constexpr double kLongestWaitSeconds = 1;

ClockGauge& gauge_of(const core::Device& device) {
  static auto& mutex = *new std::mutex;
  static auto& gauges = *new std::map<const core::Device*, ClockGauge>;
  const std::lock_guard lock(mutex);
  return gauges[&device];
}

}  // namespace

bool ClockGauge::raise(const std::function<double(int others)>& time_probe_after,
                       const std::function<bool()>& may_wait,
                       const std::function<bool()>& is_urgent) {
  const double expected = expected_seconds_;
  double fastest = time_probe_after(1);
  const auto is_slow = [&] { return fastest > kSlowRatio * expected; };
  const bool was_slow = is_slow();
  const auto hurries = [&] { return expected == 0 && is_urgent && is_urgent(); };
  while (is_slow() && !hurries() && may_wait()) {
    fastest = std::min(fastest, time_probe_after(kProbesInLoad));
  }
  // A hot or shared device stays slow, and must not cost every timing this wait.
  expected_seconds_ = is_slow() ? fastest : std::min(fastest, expected);
  return was_slow;
}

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

bool raise_clock(core::Device& device, core::StreamHandle stream, core::Address spare,
                 const std::function<bool()>& is_urgent) {
  if (!device.description().is_gpu) return false;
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

  const Stopwatch stopwatch;
  const auto may_wait = [&] { return stopwatch.seconds() < kLongestWaitSeconds; };
  const bool was_slow = gauge_of(device).raise(time_probe_after, may_wait, is_urgent);
  if (was_slow) {
    core::log_debug("kept {} busy for {:.0f} ms to raise its clock", device.name(),
                    stopwatch.seconds() * 1e3);
  }
  return was_slow;
}

}  // namespace tilewright::tuner
