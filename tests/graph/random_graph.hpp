// Seeded graphs, with what their operators give when they run one at a time.
#pragma once

#include <tilewright/graph.hpp>

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace tilewright::test {

/// Runs one operator on host tensors.
using RunOperator =
    std::function<Tensor(const std::string& call, const std::map<std::string, Tensor>& inputs)>;

struct RandomGraph {
  /// The graph leaves its batch free, and is the same for every `batch`.
  RandomGraph(unsigned seed, int nodes, int64_t batch, const RunOperator& run);

  Graph graph;
  std::vector<Tensor> inputs;  ///< on the host, in some layout
  std::vector<Tensor> outputs;
};

void expect_close(const Tensor& actual, const Tensor& expected);

}  // namespace tilewright::test
