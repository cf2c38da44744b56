// Graphs of launches. Each is one executable graph, whose nodes are updated in place. CUDA cannot
// capture the launch of one, so a capture gets the same nodes added to its own graph.
#include <memory>
#include <span>
#include <vector>

#include "plugins/cuda/backend.hpp"
#include "plugins/cuda/kernels.hpp"

struct TwGraph {
  struct Node {
    tilewright::cuda::EncodedLaunch launch;
    std::vector<uint32_t> dependencies;
    bool is_leaf = true;
    CUgraphNode handle = nullptr;  ///< in `graph`
    CUgraphNode added = nullptr;   ///< in the graph that the nodes were last added to
  };

  std::vector<Node> nodes;
  std::vector<CUgraphNode> added_leaves;
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
};

namespace tilewright::cuda {
namespace {

void add_nodes(TwGraph& graph, CUgraph to, std::span<const CUgraphNode> after) {
  graph.added_leaves.clear();
  for (TwGraph::Node& node : graph.nodes) {
    node.added = node.launch.add_to(to);
    for (const uint32_t dependency : node.dependencies) {
      add_edge(to, graph.nodes[dependency].added, node.added, node.launch.starts_early());
    }
    if (node.dependencies.empty()) {
      for (CUgraphNode earlier : after) add_edge(to, earlier, node.added, /*programmatic=*/false);
    }
    if (node.is_leaf) graph.added_leaves.push_back(node.added);
  }
}

void destroy_graph(TwDevice* device, TwGraph* destroying) {
  const std::unique_ptr<TwGraph> graph(destroying);
  const BesideCaptures scope(device->context);
  if (graph->executable != nullptr) driver().cuGraphExecDestroy(graph->executable);
  if (graph->graph != nullptr) driver().cuGraphDestroy(graph->graph);
}

void create_graph(TwDevice* device, const TwGraphNode* const* nodes, uint32_t count,
                  TwGraph** result) {
  const BesideCaptures scope(device->context);
  auto graph = std::make_unique<TwGraph>();
  for (const TwGraphNode* node : std::span(nodes, count)) {
    const std::span dependencies(node->dependencies, node->dependency_count);
    for (const uint32_t dependency : dependencies) graph->nodes.at(dependency).is_leaf = false;
    graph->nodes.push_back(
        {EncodedLaunch(*node->launch), {dependencies.begin(), dependencies.end()}});
  }
  try {
    check(driver().cuGraphCreate(&graph->graph, 0), "creating a graph");
    add_nodes(*graph, graph->graph, {});
    for (TwGraph::Node& node : graph->nodes) node.handle = node.added;
    check(driver().cuGraphInstantiate(&graph->executable, graph->graph, 0),
          "instantiating a graph");
  } catch (...) {
    destroy_graph(device, graph.release());
    throw;
  }
  *result = graph.release();
}

void update_graph(TwDevice* device, TwGraph* graph, uint32_t number, const TwLaunch* launch) {
  const BesideCaptures scope(device->context);
  TwGraph::Node& node = graph->nodes.at(number);
  EncodedLaunch encoded(*launch);
  encoded.replace(graph->executable, node.handle);
  node.launch = encoded;
}

void add_to_capture(CUstream stream, TwGraph& graph) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  CUgraph captured = nullptr;
  const CUgraphNode* tail = nullptr;
  size_t count = 0;
  // It fails where the tail has edge data, which only plain launches carry on.
  if (driver().stream_capture_info(stream, &status, nullptr, &captured, &tail, &count) !=
          CUDA_SUCCESS ||
      status != CU_STREAM_CAPTURE_STATUS_ACTIVE) {
    for (TwGraph::Node& node : graph.nodes) node.launch.submit(stream);
    return;
  }
  add_nodes(graph, captured, {tail, count});
  check(driver().update_capture_dependencies(stream, graph.added_leaves.data(),
                                             graph.added_leaves.size(),
                                             CU_STREAM_SET_CAPTURE_DEPENDENCIES),
        "adding to a capture");
}

void launch_graph(TwDevice* device, TwStream* stream, TwGraph* graph) {
  const BesideCaptures scope(device->context);
  if (Recorder* recorder = device->recorders.find(stream)) {
    add_nodes(*graph, recorder->graph(), recorder->tail());
    return recorder->follow_kernels(graph->added_leaves);
  }
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  check(driver().stream_capture_info(native(stream), &status, nullptr, nullptr, nullptr, nullptr),
        "querying the stream");
  if (status != CU_STREAM_CAPTURE_STATUS_NONE) return add_to_capture(native(stream), *graph);
  check(driver().cuGraphLaunch(graph->executable, native(stream)), "launching a graph");
}

}  // namespace

void add_graphs(TwPlugin& table) {
  table.create_graph = plugin::entry<create_graph>;
  table.update_graph = plugin::entry<update_graph>;
  table.launch_graph = plugin::entry<launch_graph>;
  table.destroy_graph = plugin::quiet_entry<destroy_graph>;
}

}  // namespace tilewright::cuda
