// Scaling an image's channels before a pointwise convolution is the same as scaling the weight's
// columns. So `squeeze_excite` writes a small weight for each image in place of the scaled tensor,
// and a batched matrix product reads the tensor as it was.
#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/operators.hpp"
#include "graph/passes/new_nodes.hpp"
#include "graph/passes/passes.hpp"
#include "graph/passes/windows.hpp"

namespace tilewright::graph {
namespace {

using core::Expression;

/// An image's weight is to be at most this share of the image.
constexpr int64_t kPixelsPerFilter = 4;

/// The tensor that the node multiplies by gates between 0 and 1, which overflow no weight.
std::optional<ValueId> gated_tensor(const Node& node) {
  if (node.op != "squeeze_excite" || node.outputs.size() != 1) return {};
  const std::vector<Expression::Step>& steps = node.expression->steps();
  if (steps.back().spelling != "mul" || steps.back().is_operand()) return {};
  const Expression::Step* tensor = &steps[steps.back().arguments[0]];
  const Expression::Step* gates = &steps[steps.back().arguments[1]];
  if (gates->is_operand()) std::swap(tensor, gates);
  const auto uses = std::ranges::count_if(steps, [&](const Expression::Step& step) {
    return std::ranges::count(step.arguments, tensor - steps.data()) > 0;
  });
  const bool is_alone = std::ranges::count_if(node.expression->operands(), is_operand_name) == 1;
  if (!is_operand_name(tensor->spelling) || uses != 1 || !is_alone ||
      (gates->spelling != "sigmoid" && gates->spelling != "hardsigmoid")) {
    return {};
  }
  return node.find(tensor->spelling);
}

/// The axes in order, but for one that goes `to` another place.
Dims with_axis_moved(int rank, int axis, int to) {
  std::vector<int64_t> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  axes.erase(axes.begin() + axis);
  axes.insert(axes.begin() + to, axis);
  return Dims(std::span(axes));
}

class WeightGater {
 public:
  explicit WeightGater(Dataflow flow) : flow_(std::move(flow)), uses_(flow_) {}

  Dataflow run(const Consent& consent) && {
    for (Node& node : flow_.nodes) {
      const std::optional<ValueId> tensor = gated_tensor(node);
      const int reader = tensor ? uses_.only_reader(node.outputs[0]) : Uses::kNoNode;
      if (reader != Uses::kNoNode && suits(flow_.nodes[reader], node.outputs[0], *tensor) &&
          consent(node, flow_.nodes[reader])) {
        rewrite(node, *tensor, flow_.nodes[reader]);
      }
    }
    views_.insert_into(flow_);
    return std::move(flow_);
  }

 private:
  bool suits(const Node& conv, ValueId scaled, ValueId tensor) const {
    const std::optional<Window> window = window_of(flow_, conv);
    if (!window || !window->is_pointwise() || !is_all(window->stride, 1)) return false;
    const TensorSpec &input = flow_.spec(tensor), &weight = flow_.spec(*conv.find("weight"));
    return conv.find("input") == scaled && flow_.values[*conv.find("weight")].constant &&
           input.shape == flow_.spec(scaled).shape && input.dtype == weight.dtype &&
           input.shape.from(2).product() >= kPixelsPerFilter * weight.shape[0];
  }

  /// With the channels as the last of `rank` axes.
  ValueId as_rows(ValueId value, int rank) {
    Dims padded = Dims::filled(rank - flow_.spec(value).rank(), 1);
    for (const int64_t extent : flow_.spec(value).shape) padded.push_back(extent);
    return views_.view(flow_, "permute", views_.view(flow_, "reshape", value, padded),
                       with_axis_moved(rank, 1, rank - 1));
  }

  ValueId add_like(ValueId value, const Dims& shape) {
    const ValueInfo like = flow_.values[value];
    return flow_.add_value({like.name, TensorSpec::contiguous(like.spec.dtype, shape)});
  }

  void rewrite(Node& excite, ValueId tensor, Node& conv) {
    const int rank = flow_.spec(tensor).rank();

    // [1, C, filters, 1, ...]: the filters stand where the pixels stood.
    Dims swap = with_axis_moved(rank, 0, 0);
    std::swap(swap[0], swap[2]);
    const ValueId weight = views_.view(flow_, "permute", *conv.find("weight"), swap);
    std::ranges::find(excite.inputs, operand_name(tensor), &Node::Input::name)->value = weight;
    Dims shape = flow_.spec(weight).shape;
    shape[0] = flow_.spec(tensor).shape[0];
    excite.outputs = {add_like(excite.outputs[0], shape)};

    // [N, 1, ..., C, filters]
    Dims as_matrices = {0};
    for (int axis = 3; axis < rank + 2; ++axis) {
      as_matrices.push_back(axis < rank ? axis : axis - rank + 1);
    }
    Node product{.names = conv.names, .op = "matmul", .expression = conv.expression};
    product.parameters["allow_tf32"] = parameter_of(conv, "allow_tf32");
    product.inputs = {{"input", as_rows(tensor, rank)},
                      {"other", views_.view(flow_, "permute", excite.outputs[0], as_matrices)}};
    for (const auto& [name, value] : conv.inputs) {
      if (name == "bias") product.inputs.push_back({name, value});
      if (is_operand_name(name)) product.inputs.push_back({name, as_rows(value, rank)});
    }
    for (const ValueId result : conv.outputs) {
      Dims rows;
      for (const int64_t axis : with_axis_moved(rank, 1, rank - 1)) {
        rows.push_back(flow_.spec(result).shape[static_cast<int>(axis)]);
      }
      product.outputs.push_back(add_like(result, rows));
      Node back =
          make_view(flow_, "permute", product.outputs.back(), with_axis_moved(rank, rank - 1, 1));
      back.outputs = {result};
      views_.add(std::move(back));
    }
    conv = std::move(product);
  }

  Dataflow flow_;
  const Uses uses_;
  NewNodes views_;
};

}  // namespace

Dataflow gate_weights(Dataflow flow, const Consent& consent) {
  return WeightGater(std::move(flow)).run(consent);
}

}  // namespace tilewright::graph
