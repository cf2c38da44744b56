// The nodes that make a tensor out of a call's extents: `sizes` and `arange`.
#pragma once

#include "graph/dataflow.hpp"

namespace tilewright::graph {

inline bool is_size_constant(const Node& node) { return node.op == "sizes" || node.op == "arange"; }

/// Refuses inputs and parameters that the node does not take, or lacks.
void check_size_constant_items(const Node& node);

/// Makes the output a constant. The node's sizes are numbers by now. Throws InvalidArgument.
void bind_size_constant(Dataflow& flow, const Node& node);

}  // namespace tilewright::graph
