// A program as `Network::plan` shows it.
#pragma once

#include <tilewright/network.hpp>

#include "graph/program.hpp"

namespace tilewright::graph {

/// `rival` is the network's other form, or has no steps.
NetworkPlan plan_of(const Program& program, const Program& rival);

}  // namespace tilewright::graph
