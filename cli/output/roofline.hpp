#pragma once

#include <span>
#include <string>

#include "cli/output/compute_roof.hpp"
#include "cli/results.hpp"

namespace tilewright::cli {

/// An SVG plot of arithmetic rate against intensity for the timed results of one device, or nothing
/// if there is none. Points bear their row's number. `rows` are places in `results`.
std::string roofline_svg(std::span<const ProblemResult> results, std::span<const size_t> rows,
                         const DeviceRates& rates, ComputeRoof compute);

}  // namespace tilewright::cli
