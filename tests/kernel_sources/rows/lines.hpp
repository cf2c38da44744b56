// Problems from their lines, for the tests of reductions, softmax and scans.
#pragma once

#include <string_view>
#include <vector>

#include "core/device/device.hpp"
#include "core/plan/candidates.hpp"

namespace tilewright::test {

core::Request request_of(std::string_view line);
/// What an H100 tells variants.
core::Target hopper();

/// The float64 reference's results, those of all outputs one after another. `memory` is the
/// input's, and repeats if it is short.
std::vector<double> reference_results(const core::Problem& problem, std::vector<double> memory);
/// The same from a plan on a device. Fails the test if it leaves a counter set. With `in_place`,
/// the last output has the input's memory.
std::vector<double> device_results(const core::Problem& problem, const std::vector<double>& memory,
                                   core::Plan plan, core::Device& device, bool in_place = false);

}  // namespace tilewright::test
