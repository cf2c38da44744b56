// Cuts a model into the parts that Tilewright serves, and translates each into a graph.
#pragma once

#include <tilewright/graph.hpp>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "integrations/onnxruntime/translate/builder.hpp"

namespace tilewright::onnx {

struct Partition {
  struct Input {
    std::string name;
    /// Shape arithmetic from outside the partition comes in one integer at a time: the graph's
    /// input is then an empty tensor, with this element of the model's tensor as its last extent.
    std::optional<int64_t> element;
  };

  std::vector<size_t> nodes;  ///< places in the model
  Graph graph;
  /// What the model calls the graph's inputs and outputs.
  std::vector<Input> inputs;
  std::vector<std::string> outputs;
  bool is_read = false;  ///< whether any other node depends on it
};

/// The input that stands for an element of that value.
inline TensorSpec spec_of_size(int64_t size) {
  return TensorSpec::contiguous(DType::boolean, {0, size});
}

struct Partitioning {
  /// None reads what a later one writes, whatever nodes lie between them.
  std::vector<Partition> partitions;
  std::map<size_t, std::string> unserved;  ///< the reason for each node that is in none
};

Partitioning partition(const Model& model, Precision precision);

}  // namespace tilewright::onnx
