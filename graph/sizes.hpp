// Arithmetic on extents in a node's parameters: "%x[0],%x[2]*2+1".
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/dataflow.hpp"

namespace tilewright::graph {

/// How many characters at the start of `text` can be part of a value's name.
size_t name_length(std::string_view text);

/// The names of the values whose extents the node's parameters use.
std::vector<std::string> values_measured_by(const Node& node);

using ShapeOf = std::function<Dims(std::string_view name)>;

/// Throws InvalidArgument.
int64_t evaluate_size(std::string_view text, const ShapeOf& shape_of);
/// The integers of a list that commas part. "" and "[]" have none.
Dims evaluate_sizes(std::string_view list, const ShapeOf& shape_of);

}  // namespace tilewright::graph
