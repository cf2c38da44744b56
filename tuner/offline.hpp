// Tuning and timing on request, apart from any call.
#pragma once

#include <tilewright/tuning.hpp>

#include <span>

#include "tuner/tuner.hpp"

namespace tilewright::tuner {

/// While one problem is on the device, the next few are being compiled.
std::vector<ProblemReport> tune(Tuner& tuner, core::Device& device,
                                std::span<const core::Request> requests,
                                const TuneOptions& options);

ProblemReport bench(Tuner& tuner, core::Device& device, const core::Request& request);

}  // namespace tilewright::tuner
