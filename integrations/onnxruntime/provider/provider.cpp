#include "integrations/onnxruntime/provider/provider.hpp"

#include <algorithm>
#include <utility>

#include "integrations/onnxruntime/provider/read_model.hpp"
#include "integrations/onnxruntime/provider/stream.hpp"

namespace tilewright::onnx {
namespace {

std::string describe(const Node& node, const std::string& reason) {
  return node.label() + " (" + node.type + "): " + reason;
}

}  // namespace

Provider::Provider(const OfferedDevice* chosen, Options options, const OrtLogger* logger,
                   int release)
    : OrtEp{ORT_API_VERSION},
      options_(std::move(options)),
      logger_(logger),
      // Earlier ones may give the fused nodes of two graphs, or of two rounds, the same name.
      claims_once_(release < 30) {
  GetName = [](const OrtEp*) noexcept { return kProviderName; };
  GetCapability = kEntry<&Provider::claim>;
  Compile = kEntry<&Provider::compile>;
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** nodes, size_t count) noexcept {
    std::for_each_n(nodes, count, kDelete<FusedNode>);
  };
  CreateSyncStreamForDevice = kEntry<&Provider::create_stream>;
  OnRunStart = kEntry<&Provider::start_run>;
  OnRunEnd = kEntry<&Provider::end_run>;

  if (chosen != nullptr) {
    session_.memory = chosen->open();
  } else if (!options_.only_plans) {
    Device::best();  // says why there is none
  }
  session_.device = options_.device.value_or(session_.memory);
  session_.runtime = options_.runtime;
  session_.only_plans = options_.only_plans;
  if (!options_.workload_path.empty()) session_.workload.emplace(options_.workload_path);
}

void Provider::claim(const OrtGraph* graph, OrtEpGraphSupportInfo* support) {
  const Model model = read_model(Ort::ConstGraph(graph));
  if (claims_once_ && (model.is_subgraph || has_compiled_)) return;
  Partitioning partitioning = partition(model, options_.precision);
  report(model, partitioning);
  if (!options_.save_path.empty()) save(model, partitioning);

  const std::vector<Ort::ConstNode> nodes = Ort::ConstGraph(graph).GetNodes();
  const OrtNodeFusionOptions fusion{ORT_API_VERSION, /*drop_constant_initializers=*/true};
  for (const Partition& partition : partitioning.partitions) {
    std::vector<const OrtNode*> members;
    members.reserve(partition.nodes.size());
    for (const size_t place : partition.nodes) members.push_back(nodes[place]);
    Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(support, members.data(),
                                                                        members.size(), &fusion));
  }
  claimed_ = std::move(partitioning.partitions);
}

// ONNX Runtime asks again after inlining functions, so only the last answer goes into the workload.
void Provider::report(const Model& model, const Partitioning& partitioning) {
  std::vector<std::string>& skipped = skipped_[model.is_subgraph ? model.outputs : Names()];
  skipped.clear();
  for (const auto& [place, reason] : partitioning.unserved) {
    const Node& node = model.nodes[place];
    if (!node.provider.empty()) continue;
    skipped.push_back("skipped " + describe(node, reason));
    ORT_CXX_LOG(logger_, ORT_LOGGING_LEVEL_INFO, skipped.back().c_str());
  }
}

// ONNX Runtime only logs a failure to claim, and goes on without the provider. So a failure to save
// is kept for a call whose status reaches the application.
void Provider::save(const Model& model, const Partitioning& partitioning) {
  const auto is_ours = [](const Node& node) { return node.provider == kProviderName; };
  if (model.is_subgraph || std::ranges::all_of(model.nodes, is_ours)) return;
  try {
    if (!partitioning.unserved.empty()) {
      const auto& [place, reason] = *partitioning.unserved.begin();
      throw Error(describe(model.nodes[place], reason));
    }
    require(partitioning.partitions.size() == 1, "the model has no nodes");
    const Partition& whole = partitioning.partitions[0];
    require(whole.outputs == model.outputs, "an output is an input or a constant");
    whole.graph.save(options_.save_path);
    save_failure_.clear();
  } catch (const Error& error) {
    save_failure_ = "cannot save the model as " + options_.save_path + ": " + error.what();
  }
}

void Provider::compile(const OrtGraph** /*graphs*/, const OrtNode** nodes, size_t count,
                       OrtNodeComputeInfo** compiled, OrtNode** /*context_nodes*/) {
  if (!save_failure_.empty()) throw Error(save_failure_);
  has_compiled_ = true;
  const std::vector<Partition> partitions = std::exchange(claimed_, {});
  for (size_t i = 0; i < count; ++i) {
    const Ort::ConstNode node(nodes[i]);
    const std::string output = node.GetOutputs().at(0).GetName();
    const auto partition = std::ranges::find_if(partitions, [&](const Partition& each) {
      return std::ranges::count(each.outputs, output) > 0;
    });
    if (partition == partitions.end()) throw Error("no claimed partition has the output " + output);
    compiled[i] = new FusedNode(*partition, node, session_);
  }
}

void Provider::create_stream(const OrtMemoryDevice* /*memory*/, OrtSyncStreamImpl** stream) {
  *stream = new_sync_stream(session_.memory, options_.stream);
}

void Provider::start_run(const OrtRunOptions* /*options*/) {
  if (!save_failure_.empty()) throw Error(save_failure_);  // nothing was claimed, so not compiled
  if (!session_.workload || has_run_.exchange(true)) return;
  for (const auto& [graph, skipped] : skipped_) {
    for (const std::string& text : skipped) session_.workload->add_comment(text);
  }
}

// ONNX Runtime flushes the stream too, but a kernel's fault there would only be logged.
void Provider::end_run(const OrtRunOptions* /*options*/, bool synchronizes) {
  if (synchronizes) finish(session_.memory, options_.stream);
}

}  // namespace tilewright::onnx
