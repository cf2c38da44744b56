// A graph that runs: fused, with its layouts chosen and its memory planned.
#pragma once

#include <tilewright/graph.hpp>

#include <array>
#include <concepts>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tilewright {

namespace graph {
class NetworkState;
}

/// What a network does for one set of input shapes.
struct NetworkPlan {
  struct Step {
    /// Nothing for an own kernel.
    std::optional<ProblemLine> problem;
    /// The names of the graph's nodes that it computes: several if they were fused.
    std::vector<std::string> nodes;
    /// The earlier steps whose results it reads.
    std::vector<int> sources;
  };

  std::vector<Step> steps_to_tune() const {
    std::vector<Step> all = steps;
    all.insert(all.end(), rivals.begin(), rivals.end());
    return all;
  }

  std::vector<Step> steps;
  /// Where the network has two forms, the steps that only the other has. With their problems tuned
  /// too, it runs the faster form.
  std::vector<Step> rivals;
  std::vector<TensorSpec> outputs;
  /// Of the activations, without the kernels' scratch.
  int64_t arena_bytes = 0;
  /// The most that is alive at once, below which no plan can go.
  int64_t peak_live_bytes = 0;
};

struct NetworkOptions {
  /// Where host tensors are computed; by default the best device. Others stay where they are.
  Device device;
  std::optional<Runtime> runtime;
  /// Device tensors that already hold the values of the graph's constants of these names, and will
  /// for as long as the network runs. Where a kernel can read one as it is, no copy is made.
  std::map<std::string, Tensor> resident_constants;
};

/// Safe from any thread, and copies share their state. Calls are asynchronous unless they have host
/// tensors. A shape that does not fit throws InvalidArgument, naming the node, before anything is
/// compiled: from the constructor if no input has a free extent.
class TILEWRIGHT_API Network {
 public:
  explicit Network(const Graph& graph, NetworkOptions options = {});
  static Network load(const std::string& path, NetworkOptions options = {}) {
    return Network(Graph::load(path), std::move(options));
  }

  /// A copy of what the network was made from.
  Graph graph() const;

  /// The first output.
  template <std::same_as<Tensor>... Tensors>
  Tensor operator()(const Tensors&... inputs) const {
    return call(std::array<Tensor, sizeof...(Tensors)>{inputs...}).front();
  }
  /// Allocates the outputs where the first input is, and runs.
  std::vector<Tensor> call(std::span<const Tensor> inputs, const Stream& stream = {}) const;
  /// Writes into the caller's outputs, which may have any strides that keep their elements apart.
  /// Once warm, this allocates nothing. With `arena`, the call takes its activations' memory from
  /// there, and the network keeps none; that memory need be ready for `stream` only.
  void run(std::span<const Tensor> inputs, std::span<const Tensor> outputs,
           const Stream& stream = {}, const Allocator& arena = {}) const;

  /// What `call` would allocate.
  std::vector<TensorSpec> output_specs(std::span<const TensorSpec> inputs) const;
  /// What `call` would run on such inputs, or on the graph's examples if there are none. It needs
  /// no device. The steps' problems are what to `tune`, `compile` or `explain`. With `outputs`,
  /// it is what `run` would. Of two forms it shows the faster only if the options name a device.
  NetworkPlan plan(std::span<const TensorSpec> inputs = {},
                   std::span<const TensorSpec> outputs = {}) const;

 private:
  std::shared_ptr<graph::NetworkState> state_;
};

}  // namespace tilewright
