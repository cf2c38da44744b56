// A network's steps with their times: as a table, and as a drawing.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/networks.hpp"
#include "cli/results.hpp"

namespace tilewright::cli {

/// Gives each step what `results` say of its problem. If any has a time, it measures the device's
/// rates for the floors.
std::vector<NetworkResult> network_results(std::span<const NetworkCase> networks,
                                           std::span<const ProblemResult> results,
                                           const Runtime& runtime);

/// Whether a result is that of a step, in either of a network's forms.
bool is_part_of(std::span<const NetworkResult> networks, const ProblemResult& result);

/// A table for each network. With `after_text`, an empty line comes first.
void print_steps(std::span<const NetworkResult> networks, bool after_text);
/// A row for each step, with a bar for its time and arcs from the steps that it reads.
std::string network_html(const NetworkResult& network);

}  // namespace tilewright::cli
