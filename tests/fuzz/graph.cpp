// Any bytes are either refused as a graph, or give one whose text is stable, and which is either
// planned or refused. A `|` stands for a line's end, so that each seed fits on one line.
#include <tilewright/error.hpp>
#include <tilewright/network.hpp>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tw = tilewright;

namespace {

tw::Tensor ones(const tw::Dims& shape) {
  return tw::Tensor::from_values(std::vector<float>(shape.product(), 1), tw::DType::f32, shape, {});
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  static const std::map<std::string, tw::Tensor> kConstants = {
      {"w", ones({2, 2, 3, 3})}, {"m", ones({2, 2})}, {"b", ones({2})}};
  std::string text(bytes, bytes + size);
  std::ranges::replace(text, '|', '\n');
  std::optional<tw::Graph> graph;
  try {
    graph = tw::Graph::parse(text, kConstants);
    tw::Network(*graph).plan();
  } catch (const tw::InvalidArgument&) {
    if (!graph) return 0;
  }
  if (tw::Graph::parse(graph->text(), kConstants).text() != graph->text()) std::abort();
  return 0;
}
