// Times calls as replays of a recording, since a launch costs more than many kernels.
#pragma once

#include <tilewright/tuning.hpp>

#include "core/plan/candidates.hpp"
#include "tuner/check/guarded_buffers.hpp"

namespace tilewright::tuner {

/// The calls in a recording: 4 to 32, as many as make 400 MB, so that large problems miss L2.
int calls_per_recording(const core::Problem& problem);

/// `wanted`, or as many sets as fit `limit` and half of the device's free memory; at least 1.
int affordable_sets(core::Device& device, const core::Problem& problem, int wanted, int64_t limit);

struct Repetition {
  int calls;
  int replays;
};

/// The median time of a call, over the buffers' sets in turn. Packing counts, unless it
/// is done once.
double time_calls(GuardedBuffers& buffers, const core::Executable& executable, bool packs_once,
                  Repetition repetition);

/// The method of the benchmark suites, on buffers of its own. Calls that take milliseconds are
/// repeated less, so that it ends in seconds.
double benchmark(core::Device& device, const core::Request& request,
                 const core::Executable& executable);

DeviceRates measure_rates(core::Device& device);

}  // namespace tilewright::tuner
