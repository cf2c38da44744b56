// Saved networks as the commands see them: the problems of their steps.
#pragma once

#include <tilewright/network.hpp>
#include <tilewright/workload.hpp>

#include <span>
#include <string>
#include <vector>

namespace tilewright::cli {

/// A saved network, planned for one set of input shapes.
struct NetworkCase {
  std::string path;
  Graph graph;
  std::vector<TensorSpec> inputs;
  NetworkPlan plan;

  /// "net.safetensors x=f16[8,3,224,224]"
  std::string title() const;
  /// Each problem once, labelled with the first step that has it.
  std::vector<WorkloadLine> lines() const;
};

/// By its name or its first bytes, which no workload has.
bool is_safetensors_file(const std::string& path);

/// `shapes` are the values of `--shape`. An input that they name several times gives a case for
/// each, and one that they do not name has its example's shape.
std::vector<NetworkCase> read_network(const std::string& path, std::span<const std::string> shapes);

/// The same for a graph that has been read from `path`.
std::vector<NetworkCase> plan_network(const std::string& path, const Graph& graph,
                                      std::span<const std::string> shapes);

/// Dense, with its axes in the order of the example's, so that a call meets the tuned problems.
TensorSpec laid_out_like(const TensorSpec& example, DType dtype, const Dims& shape);

/// The seconds of one warm call on random inputs, among many in a row.
double time_call(const NetworkCase& network, const Runtime& runtime, Device device);

}  // namespace tilewright::cli
