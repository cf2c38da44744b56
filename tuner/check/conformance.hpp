// Forces candidates against the reference: `tilewright check`, and the tests of kernels.
#pragma once

#include <tilewright/tuning.hpp>

#include <span>
#include <vector>

#include "core/device/device.hpp"
#include "core/plan/candidates.hpp"

namespace tilewright::tuner {

CandidateName name_of(const core::Candidate& candidate);

/// The same options always give the same list, so that a check can be resumed.
std::vector<core::Candidate> candidates_to_check(const core::Request& request,
                                                 const core::Target& target,
                                                 const CheckOptions& options, bool with_generic);

std::vector<CheckResult> check(core::Device& device, std::span<const core::Request> requests,
                               const CheckOptions& options, bool with_generic = true);

}  // namespace tilewright::tuner
