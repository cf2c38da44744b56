// A launch in the driver's terms, for a stream or for a graph.
#pragma once

#include <tilewright/plugin.h>

#include <array>
#include <cstddef>

#include "plugins/cuda/driver.hpp"

namespace tilewright::cuda {

/// The device's context has to be current.
class EncodedLaunch {
 public:
  explicit EncodedLaunch(const TwLaunch& launch);

  void submit(CUstream stream);
  /// With no dependencies yet.
  CUgraphNode add_to(CUgraph graph);
  void replace(CUgraphExec graph, CUgraphNode node);
  /// By programmatic dependent launch, which in a graph is a property of the edges to it.
  bool starts_early() const;

 private:
  CUDA_KERNEL_NODE_PARAMS node_parameters(void** parameters) const;

  alignas(TW_TENSOR_MAP_BYTES) std::array<std::byte, TW_MAX_ARGUMENT_BYTES> arguments_;
  const TwKernel* kernel_;
  uint32_t workgroups_;
};

/// A `programmatic` edge joins two kernels, and lets the second start early. Drivers before 545
/// have only plain ones.
void add_edge(CUgraph graph, CUgraphNode from, CUgraphNode to, bool programmatic);

}  // namespace tilewright::cuda
