#pragma once

#include "ops/call/bound_operator.hpp"

namespace tilewright::ops {

/// A line as it was written, with or without tensors.
struct ParsedLine {
  BoundOperator bound;
  /// One place for each input, then one for each output.
  std::vector<std::optional<TensorSpec>> tensors;
  std::string label;
};

/// Throws InvalidArgument, naming the operator and the item at fault.
ParsedLine parse_line(std::string_view line);

}  // namespace tilewright::ops
