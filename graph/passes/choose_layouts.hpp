// The last pass: strides and places for the whole network, after which only kernels are left.
#pragma once

#include <span>
#include <vector>

#include "graph/dataflow.hpp"

namespace tilewright::graph {

/// Memory that one or more values lie in.
struct Buffer {
  enum class Kind { input, output, constant, activation };

  Kind kind;
  TensorSpec spec;
  std::shared_ptr<const Constant> constant;
};

struct Place {
  int buffer = -1;
  int64_t offset = 0;  ///< in bytes
};

struct Layout {
  Dataflow flow;
  std::vector<Buffer> buffers;  ///< the graph's inputs, then its outputs, then the rest
  std::vector<Place> places;    ///< by value
};

/// Convolutions write channels-last, and other kernels follow their inputs. Views become strides,
/// and kernels write straight into their part of a concatenation or into the caller's `outputs`. A
/// copy is added only where neither will do.
Layout choose_layouts(Dataflow flow, std::span<const TensorSpec> outputs);

}  // namespace tilewright::graph
