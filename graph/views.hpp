// The nodes that compute nothing: views, and concatenation.
#pragma once

#include <optional>
#include <string_view>

#include "graph/dataflow.hpp"

namespace tilewright::graph {

/// reshape, permute, expand or slice
bool is_view(const Node& node);
inline bool is_concat(const Node& node) { return node.op == "concat"; }
/// Whether the parts of a concatenation take turns along its axis. Only a pass makes such a one.
inline bool is_interleaved(const Node& concat) { return concat.parameters.contains("interleaved"); }

/// Refuses inputs and parameters that a view or `concat` does not take, or lacks.
void check_view_items(const Node& node);

struct View {
  TensorSpec spec;
  int64_t offset = 0;  ///< in elements
};

// These are for nodes whose sizes are numbers by now. They throw InvalidArgument.

/// Nothing for a reshape that needs a copy, which that of a contiguous tensor never does.
std::optional<View> view_of(const Node& node, const TensorSpec& input);
TensorSpec concat_spec(const Dataflow& flow, const Node& node);
/// The parameter `dim`, counted from the front.
int axis_of(const Node& node, int rank);
Dims integers_of(const Node& node, const std::string& parameter);

/// A view of `input` with one list as its parameter, and a new value as its output.
Node make_view(Dataflow& flow, std::string op, ValueId input, const Dims& list);
/// The same with any parameters.
Node make_view_with(Dataflow& flow, std::string op, ValueId input,
                    std::map<std::string, std::string> parameters);

}  // namespace tilewright::graph
