// One session's execution provider: it claims partitions, and compiles each into a fused node.
#pragma once

#include <atomic>
#include <map>
#include <string>
#include <vector>

#include "integrations/onnxruntime/provider/devices.hpp"
#include "integrations/onnxruntime/provider/fused_node.hpp"
#include "integrations/onnxruntime/provider/options.hpp"

namespace tilewright::onnx {

class Provider : public OrtEp {
 public:
  /// `chosen` is the device that the application gave ONNX Runtime; null if there is none.
  /// `release` is the 30 of ONNX Runtime 1.30.
  Provider(const OfferedDevice* chosen, Options options, const OrtLogger* logger, int release);

 private:
  using Names = std::vector<std::string>;

  void claim(const OrtGraph* graph, OrtEpGraphSupportInfo* support);
  void report(const Model& model, const Partitioning& partitioning);
  void save(const Model& model, const Partitioning& partitioning);
  void compile(const OrtGraph** graphs, const OrtNode** nodes, size_t count,
               OrtNodeComputeInfo** compiled, OrtNode** context_nodes);
  void create_stream(const OrtMemoryDevice* memory, OrtSyncStreamImpl** stream);
  void start_run(const OrtRunOptions* options);
  void end_run(const OrtRunOptions* options, bool synchronizes);

  Options options_;
  Ort::Logger logger_;
  Session session_;
  std::vector<Partition> claimed_;                     ///< until they are compiled
  std::map<Names, std::vector<std::string>> skipped_;  ///< by a subgraph's outputs
  std::atomic<bool> has_run_ = false;
  std::string save_failure_;
  bool claims_once_, has_compiled_ = false;
};

}  // namespace tilewright::onnx
