// From problem lines to what the dispatcher and the tuner work on.
#pragma once

#include <tilewright/problem_line.hpp>

#include "core/dispatch/dispatcher.hpp"

namespace tilewright::ops {

core::Request make_request(const ProblemLine& line);

/// Dispatcher::prepare_all, so that the first call of any Operator with such a problem is warm.
void prepare(std::span<const ProblemLine> lines, core::Dispatcher& dispatcher,
             core::Device& device);

/// Throws InvalidArgument if the line's tensors are more than the device's memory.
void check_fits(const ProblemLine& line, const core::Device& device);

}  // namespace tilewright::ops
