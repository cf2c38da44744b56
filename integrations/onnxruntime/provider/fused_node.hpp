// The node that takes a partition's place in a session, and runs it as a network.
#pragma once

#include <tilewright/network.hpp>

#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "integrations/onnxruntime/provider/api.hpp"
#include "integrations/onnxruntime/provider/workload_file.hpp"
#include "integrations/onnxruntime/translate/partition.hpp"

namespace tilewright::onnx {

/// What a session's fused nodes share.
struct Session {
  Device memory;  ///< where ONNX Runtime keeps the tensors
  Device device;  ///< where they are computed
  std::optional<Runtime> runtime;
  std::optional<WorkloadFile> workload;
  /// Results that no node reads are not computed, so most models need no device.
  bool only_plans = false;
};

class FusedNode : public OrtNodeComputeInfo {
 public:
  FusedNode(const Partition& partition, Ort::ConstNode node, Session& session);

 private:
  struct Input {
    size_t place;                    ///< among the node's
    std::optional<int64_t> element;  ///< as in Partition::Input
  };

  void compute(void* state, OrtKernelContext* given);
  Tensor input(const Ort::KernelContext& context, const Input& input, const Stream& stream) const;
  std::vector<TensorSpec> output_specs(const std::vector<Tensor>& inputs);
  void run_elsewhere(std::vector<Tensor> inputs, const std::vector<Tensor>& outputs,
                     const Stream& stream) const;

  Session& session_;
  Network network_;
  std::vector<Input> inputs_;
  std::vector<size_t> outputs_;  ///< the place of each of the network's among the node's
  bool is_read_;
  std::mutex mutex_;
  std::map<Integers, std::vector<TensorSpec>> known_outputs_;  ///< by all the inputs' extents
};

}  // namespace tilewright::onnx
