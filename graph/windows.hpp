// The window of a forward convolution, whichever operator spells it.
#pragma once

#include <optional>

#include "graph/dataflow.hpp"

namespace tilewright::graph {

/// Each list has a number for each spatial axis.
struct Window {
  Dims size, stride, dilation, before, after;
  int64_t groups = 1;

  int axes() const { return size.size(); }
};

/// Nothing unless the node is a forward convolution of a batch.
std::optional<Window> window_of(const Dataflow& flow, const Node& node);

/// Makes the convolution an `op`, without the parameters of its window and with all others.
void strip_window(Node& node, std::string op);

inline bool is_all(const Dims& numbers, int64_t value) {
  return numbers == Dims::filled(numbers.size(), value);
}

}  // namespace tilewright::graph
