// A program as `Network::plan` shows it.
#pragma once

#include <tilewright/network.hpp>

#include "graph/program.hpp"

namespace tilewright::graph {

/// Of the `rivals`, it lists those whose problems the program has not.
NetworkPlan plan_of(const Program& program, std::span<const Step* const> rivals);

}  // namespace tilewright::graph
