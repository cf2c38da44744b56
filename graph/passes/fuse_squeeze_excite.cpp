// A global average and two dense layers are three launches with next to no work in each. They
// become one `squeeze_excite`, which then takes the scaling by its gates as its epilogue.
#include <algorithm>
#include <utility>

#include "graph/operators.hpp"
#include "graph/passes/new_nodes.hpp"
#include "graph/passes/passes.hpp"
#include "graph/passes/windows.hpp"
#include "ops/syntax/literals.hpp"

namespace tilewright::graph {
namespace {

using core::Expression;

/// Each image reads the weights anew. Beyond this, two GEMMs over the batch read far less.
constexpr int64_t kMostWeightsPerInput = 4;
constexpr int64_t kWeightsThatCostNothing = 1 << 22;

/// [N, C, 1, ...]
Dims pooled_shape(const Dims& input) {
  Dims shape = Dims::filled(input.size(), 1);
  shape[0] = input[0];
  shape[1] = input[1];
  return shape;
}

bool is_global_average(const Dataflow& flow, const Node& node) {
  if ((node.op != "mean" && node.op != "adaptive_avg_pool2d") || has_epilogue(node)) return false;
  const TensorSpec& input = flow.spec(*node.find("input"));
  const TensorSpec& output = flow.spec(node.outputs[0]);
  if (input.rank() < 3 || output.dtype != input.dtype) return false;
  if (node.op != "mean") return input.rank() == 4 && output.shape == pooled_shape(input.shape);
  const std::string given = parameter_of(node, "dim");
  const ops::List axes = given == "none" ? ops::List() : ops::parse_list(given);
  const auto is_spatial = [&](int64_t axis) { return (axis + input.rank()) % input.rank() >= 2; };
  return std::ssize(axes) == input.rank() - 2 && std::ranges::all_of(axes, is_spatial);
}

/// Whether it multiplies one vector for each of the `images` by a constant matrix, and reads
/// nothing else but a bias.
bool is_dense_layer(const Dataflow& flow, const Node& node, int64_t images) {
  const std::optional<Window> window = window_of(flow, node);
  if (!window && node.op != "linear") return false;
  const Dims& weight = flow.spec(*node.find("weight")).shape;
  const Dims& input = flow.spec(*node.find("input")).shape;
  const std::optional<ValueId> bias = node.find("bias");
  return weight.size() >= 2 && weight.product() == weight[0] * weight[1] && input[0] == images &&
         input.product() == images * weight[1] && node.outputs.size() == 1 &&
         flow.spec(node.outputs[0]).elements() == images * weight[0] &&
         (!window || window->groups == 1) && flow.values[*node.find("weight")].constant &&
         node.inputs.size() == (bias ? 3 : 2) &&
         (!bias || flow.spec(*bias).shape == Dims{weight[0]});
}

class SqueezeExciteFuser {
 public:
  explicit SqueezeExciteFuser(Dataflow flow) : flow_(std::move(flow)), uses_(flow_) {}

  Dataflow run() && {
    for (const Node& node : flow_.nodes) {
      if (is_global_average(flow_, node)) fuse(node);
    }
    if (views_.empty()) return std::move(flow_);
    views_.insert_into(flow_);
    return fuse_elementwise(remove_dead_nodes(fold_constants(std::move(flow_))));
  }

 private:
  Node* only_reader(const Node& node) {
    const int reader = uses_.only_reader(node.outputs[0]);
    return reader != Uses::kNoNode ? &flow_.nodes[reader] : nullptr;
  }

  Node* next_layer(const Node& node, int64_t images) {
    Node* next = only_reader(node);
    while (next != nullptr && next->op == "reshape") next = only_reader(*next);
    return next != nullptr && is_dense_layer(flow_, *next, images) ? next : nullptr;
  }

  void fuse(const Node& average) {
    const ValueId input = *average.find("input");
    const TensorSpec spec = flow_.spec(input);
    const int64_t images = spec.shape[0], channels = spec.shape[1];
    Node* const first = next_layer(average, images);
    Node* const second = first != nullptr ? next_layer(*first, images) : nullptr;
    if (second == nullptr) return;
    Node* last = second;
    while (last != nullptr && flow_.spec(last->outputs[0]).shape != pooled_shape(spec.shape)) {
      last = only_reader(*last);
      if (last != nullptr && last->op != "reshape") return;
    }
    const int64_t hidden = flow_.spec(*first->find("weight")).shape[0];
    const std::optional<Expression> activation = activation_of(*first);
    // Its kernels are fast where the channels are innermost, in whole packs.
    if (last == nullptr || !activation || channels * size_of(spec.dtype) % kFullAlignment != 0 ||
        images * hidden * channels >
            kMostWeightsPerInput * spec.elements() + kWeightsThatCostNothing) {
      return;
    }

    Node node{.names = average.names, .op = "squeeze_excite", .outputs = last->outputs};
    for (const Node* layer : {first, second}) {
      node.names.insert(node.names.end(), layer->names.begin(), layer->names.end());
    }
    node.parameters["hidden"] = activation->text();
    node.expression = second->expression;
    const ValueId weight =
        views_.view(flow_, "reshape", *second->find("weight"), {channels, hidden});
    node.inputs = {{"input", input},
                   {"hidden_weight",
                    views_.view(flow_, "reshape", *first->find("weight"), {hidden, channels})},
                   {"weight", views_.view(flow_, "permute", weight, {1, 0})}};
    if (const auto bias = first->find("bias")) node.inputs.push_back({"hidden_bias", *bias});
    if (const auto bias = second->find("bias")) node.inputs.push_back({"bias", *bias});
    if (is_accepted(flow_, node)) *last = std::move(node);
  }

  Dataflow flow_;
  const Uses uses_;
  NewNodes views_;
};

}  // namespace

Dataflow fuse_squeeze_excite(Dataflow flow) { return SqueezeExciteFuser(std::move(flow)).run(); }

}  // namespace tilewright::graph
