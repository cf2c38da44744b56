#include "tuner/timing/timer.hpp"

#include <algorithm>
#include <limits>

#include "core/base/math.hpp"
#include "tuner/timing/clock.hpp"

namespace tilewright::tuner {
namespace {

constexpr int64_t kRotatedBytes = 400'000'000;
/// An operand's sets share an allocation, and some Vulkan drivers' largest is 2 GiB.
constexpr int64_t kMostBytesOfSets = 2'000'000'000;
constexpr int kFewestCalls = 4;
constexpr int kMostCalls = 32;
constexpr int kBenchmarkReplays = 10;

using Submit = std::function<void(int call)>;

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// Every timed replay is queued behind another, so that the device never waits for the host.
double time_replays(core::Device& device, core::StreamHandle stream, Repetition repetition,
                    const Submit& submit) {
  const core::Recording recording = device.record(stream, [&] {
    for (int call = 0; call < repetition.calls; ++call) submit(call);
  });
  std::vector<core::Event> events(repetition.replays + 1);
  for (core::Event& event : events) event = device.create_event();
  for (const core::Event& event : events) {
    device.replay(stream, recording);
    device.record_event(stream, event);
  }
  std::vector<double> seconds(repetition.replays);
  for (int i = repetition.replays - 1; i >= 0; --i) {
    seconds[i] = device.elapsed_seconds(events[i], events[i + 1]);
  }
  return median(std::move(seconds)) / repetition.calls;
}

// A delay kernel holds the device back while the host queues the launches.
double time_launches(core::Device& device, core::StreamHandle stream, Repetition repetition,
                     size_t launches_per_call, core::Address spare, const Submit& submit) {
  constexpr int64_t kStepsPerLaunch = 1500;  // about twice what the host takes to submit one
  const auto delay = build_delay(device, kStepsPerLaunch * launches_per_call * repetition.calls);
  const core::Event start = device.create_event();
  const core::Event end = device.create_event();
  std::vector<double> seconds(repetition.replays);
  for (double& each : seconds) {
    delay->launch(stream, {.operands = {&spare, 1}});
    device.record_event(stream, start);
    for (int call = 0; call < repetition.calls; ++call) submit(call);
    device.record_event(stream, end);
    each = device.elapsed_seconds(start, end);
  }
  return median(std::move(seconds)) / repetition.calls;
}

// `spare` is a word that may be overwritten.
double time_submissions(core::Device& device, core::StreamHandle stream, Repetition repetition,
                        size_t launches_per_call, core::Address spare, const Submit& submit) {
  return device.target().has(TW_FEATURE_RECORDS_BY_CAPTURE)
             ? time_launches(device, stream, repetition, launches_per_call, spare, submit)
             : time_replays(device, stream, repetition, submit);
}

int clamped(double value, int low, int high) {
  return static_cast<int>(std::clamp<double>(value, low, high));
}

}  // namespace

int calls_per_recording(const core::Problem& problem) {
  const int64_t calls = core::ceil_div(kRotatedBytes, std::max<int64_t>(1, problem.bytes_moved()));
  return clamped(static_cast<double>(calls), kFewestCalls, kMostCalls);
}

int affordable_sets(core::Device& device, const core::Problem& problem, int wanted, int64_t limit) {
  const int64_t room = std::min({limit, kMostBytesOfSets, device.available_memory() / 2});
  return static_cast<int>(std::clamp<int64_t>(room / set_bytes(problem), 1, wanted));
}

double time_calls(GuardedBuffers& buffers, const core::Executable& executable, bool packs_once,
                  Repetition repetition) {
  buffers.prepare(executable.plan());
  if (packs_once) executable.pack(buffers.stream(), buffers.memory(0));
  const Submit submit = [&](int call) {
    const core::CallMemory memory = buffers.memory(call % buffers.sets());
    if (!packs_once) executable.pack(buffers.stream(), memory);
    executable.launch(buffers.stream(), memory);
  };
  return time_submissions(buffers.device(), buffers.stream(), repetition,
                          executable.modules().size(), buffers.spare_word(), submit);
}

double benchmark(core::Device& device, const core::Request& request,
                 const core::Executable& executable) {
  constexpr double kMostSeconds = 2;
  const core::Problem& problem = *request.problem;
  const core::OwnedStream stream = device.create_stream();
  const int calls = calls_per_recording(problem);
  GuardedBuffers buffers(
      device, stream.get(), problem,
      affordable_sets(device, problem, calls, std::numeric_limits<int64_t>::max()));
  const auto load = [&](int set) {
    buffers.load(Inputs::draw(problem, core::InputStyle::plain, set, Inputs::kShortPeriod), set);
  };

  const bool packs_once = request.constant_slot.has_value();
  load(0);
  const double estimate = time_calls(buffers, executable, packs_once, {1, 1});
  const double affordable_calls = kMostSeconds / estimate;
  const Repetition repetition{.calls = clamped(affordable_calls / kBenchmarkReplays, 1, calls),
                              .replays = clamped(affordable_calls, 1, kBenchmarkReplays)};
  for (int set = 1; set < std::min(buffers.sets(), repetition.calls); ++set) load(set);
  raise_clock(device, stream.get(), buffers.spare_word());
  const double seconds = time_calls(buffers, executable, packs_once, repetition);
  if (!raise_clock(device, stream.get(), buffers.spare_word())) return seconds;
  return std::min(seconds, time_calls(buffers, executable, packs_once, repetition));
}

DeviceRates measure_rates(core::Device& device) {
  const core::OwnedStream stream = device.create_stream();
  const int64_t wanted = int64_t{1} << (device.description().is_gpu ? 29 : 26);
  const int64_t bytes = std::min(wanted, device.available_memory() / 4);
  const core::Buffer from = device.allocate(bytes, TW_MEMORY_ZEROED);
  const core::Buffer to = device.allocate(bytes);
  raise_clock(device, stream.get(), to.address());
  const double copy_seconds = time_submissions(
      device, stream.get(), {2, 5}, 1, to.address(),
      [&](int) { device.copy(stream.get(), to.address(), from.address(), bytes); });

  const auto empty = build_delay(device, 0);
  const core::Address unused = to.address();
  return {.copy_bytes_per_second = 2.0 * bytes / copy_seconds,
          .launch_seconds = time_submissions(
              device, stream.get(), {kMostCalls, kBenchmarkReplays}, 1, unused,
              [&](int) { empty->launch(stream.get(), {.operands = {&unused, 1}}); })};
}

}  // namespace tilewright::tuner
