#pragma once

#include <tilewright/network.hpp>

#include <map>
#include <string>
#include <vector>

#include "tests/ops/support.hpp"

namespace tilewright::test {

/// The constants are f16 and all 1, and `text` need not declare them.
inline Graph graph_of(std::string text, const std::map<std::string, Dims>& shapes = {}) {
  std::map<std::string, Tensor> constants;
  for (const auto& [name, shape] : shapes) {
    constants[name] =
        Tensor::from_values(std::vector(shape.product(), 1.0F), DType::f16, shape, Device());
    text += "\nconstant %" + name;
  }
  return Graph::parse(text, constants);
}

/// The problem lines of a call on the graph's examples.
inline std::vector<std::string> lines_of(const Graph& graph) {
  std::vector<std::string> lines;
  for (const NetworkPlan::Step& step : Network(graph).plan().steps) {
    lines.push_back(step.problem->text());
  }
  return lines;
}

}  // namespace tilewright::test
