// An inverted residual widens a tensor by a pointwise convolution, and filters that depthwise. As
// one `expanded_conv2d`, the block's largest tensor is neither stored nor read.
#include <utility>

#include "graph/operators.hpp"
#include "graph/passes/new_nodes.hpp"
#include "graph/passes/passes.hpp"
#include "graph/passes/windows.hpp"

namespace tilewright::graph {
namespace {

/// A thread holds its rows of the pointwise weight, and neighbouring tiles repeat products. With
/// more input channels, that is no match for a GEMM.
constexpr int64_t kMostInputChannels = 128;
/// For each hidden value. With more taps arithmetic is the limit, and not the traffic.
constexpr int64_t kMostTaps = 9;

bool is_depthwise(const Dataflow& flow, const Node& node) {
  const std::optional<Window> window = window_of(flow, node);
  return window && window->axes() == 2 && is_all(window->dilation, 1) &&
         window->size.product() <= kMostTaps * window->stride.product() &&
         window->groups == flow.spec(*node.find("input")).shape[1] &&
         window->groups == flow.spec(node.outputs[0]).shape[1];
}

/// Whether it is pointwise, and reads nothing else but a bias.
bool is_expansion(const Dataflow& flow, const Node& node) {
  const std::optional<Window> window = window_of(flow, node);
  return window && window->is_pointwise() && is_all(window->stride, 1) &&
         node.outputs.size() == 1 && node.inputs.size() == (node.find("bias") ? 3 : 2) &&
         flow.spec(*node.find("input")).shape[1] <= kMostInputChannels &&
         flow.values[*node.find("weight")].constant && activation_of(node);
}

class ExpansionFuser {
 public:
  explicit ExpansionFuser(Dataflow flow) : flow_(std::move(flow)), uses_(flow_) {}

  Dataflow run(const Consent& consent) && {
    for (Node& node : flow_.nodes) {
      if (!is_depthwise(flow_, node)) continue;
      const ValueId hidden = *node.find("input");
      const Node* pointwise = uses_.producer_of(flow_, hidden);
      if (pointwise != nullptr && uses_.only_reader(hidden) != Uses::kNoNode &&
          is_expansion(flow_, *pointwise)) {
        Node both = fused(*pointwise, node);
        if (is_accepted(flow_, both) && consent(*pointwise, node)) node = std::move(both);
      }
    }
    if (views_.empty()) return std::move(flow_);
    views_.insert_into(flow_);
    return remove_dead_nodes(std::move(flow_));
  }

 private:
  Node fused(const Node& pointwise, const Node& depthwise) {
    const Window window = *window_of(flow_, depthwise);
    Node node = depthwise;
    node.op = "expanded_conv2d";
    node.names.insert(node.names.begin(), pointwise.names.begin(), pointwise.names.end());
    node.parameters = {{"stride", window.stride.text()},
                       {"pads", window.before.text() + "," + window.after.text()},
                       {"hidden", activation_of(pointwise)->text()}};
    std::ranges::find(node.inputs, "input", &Node::Input::name)->value = *pointwise.find("input");
    const ValueId weight = *pointwise.find("weight");
    const Dims shape = flow_.spec(weight).shape;
    node.inputs.push_back(
        {"hidden_weight", views_.view(flow_, "reshape", weight, {shape[0], shape[1]})});
    if (const auto bias = pointwise.find("bias")) node.inputs.push_back({"hidden_bias", *bias});
    return node;
  }

  Dataflow flow_;
  const Uses uses_;
  NewNodes views_;
};

}  // namespace

Dataflow fuse_expansions(Dataflow flow, const Consent& consent) {
  return ExpansionFuser(std::move(flow)).run(consent);
}

}  // namespace tilewright::graph
