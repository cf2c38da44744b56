// The window of a forward convolution, whichever operator spells it.
#pragma once

#include <optional>

#include "graph/dataflow.hpp"

namespace tilewright::graph {

inline bool is_all(const Dims& numbers, int64_t value) {
  return numbers == Dims::filled(numbers.size(), value);
}

/// Each list has a number for each spatial axis.
struct Window {
  Dims size, stride, dilation, before, after;
  int64_t groups = 1;

  int axes() const { return size.size(); }
  /// Whether the convolution is a matrix product, of the pixels that its stride picks.
  bool is_pointwise() const {
    return groups == 1 && is_all(size, 1) && is_all(before, 0) && is_all(after, 0);
  }
};

/// Nothing unless the node is a forward convolution of a batch.
std::optional<Window> window_of(const Dataflow& flow, const Node& node);

/// Makes the convolution an `op`, without the parameters of its window and with all others.
void strip_window(Node& node, std::string op);

}  // namespace tilewright::graph
