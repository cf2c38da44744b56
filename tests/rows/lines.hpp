// Problems from their lines, for the tests of reductions, softmax and scans.
#pragma once

#include <string_view>
#include <vector>

#include "core/candidates.hpp"
#include "core/device.hpp"

namespace tilewright::test {

core::Request request_of(std::string_view line);
/// A typical device of that name, which need not be there.
core::Target hopper();

/// The float64 reference's results, those of all outputs one after another. `memory` is the
/// input's, and repeats if it is short.
std::vector<double> reference_results(const core::Problem& problem, std::vector<double> memory);
/// The same from a candidate on a device.
std::vector<double> device_results(const core::Problem& problem, const std::vector<double>& memory,
                                   const core::Candidate& candidate, core::Device& device);

}  // namespace tilewright::test
