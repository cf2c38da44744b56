// f(view(x), y) becomes view(f(x, inverse_view(y))). A linear layer between two permutes, as in
// ConvNeXt, then takes the scale and the residual that follow it into its epilogue.
#include <algorithm>
#include <utility>

#include "graph/operators.hpp"
#include "graph/passes/passes.hpp"
#include "graph/views.hpp"

namespace tilewright::graph {
namespace {

class Sinker {
 public:
  explicit Sinker(Dataflow flow) : flow_(std::move(flow)) {}

  Dataflow run() && {
    for (Node& node : std::exchange(flow_.nodes, {})) {
      const std::optional<Node> view = is_elementwise(node) ? view_to_sink(node) : std::nullopt;
      if (view) {
        sink(*view, std::move(node));
      } else {
        append(std::move(node));
      }
    }
    return std::move(flow_);
  }

 private:
  ValueId append(Node node) {
    for (const ValueId value : node.outputs) producers_[value] = flow_.nodes.size();
    return flow_.nodes.emplace_back(std::move(node)).outputs[0];
  }

  const Node* producer_of(ValueId value) const {
    const auto found = producers_.find(value);
    return found != producers_.end() ? &flow_.nodes[found->second] : nullptr;
  }

  const Dims& shape_before(const Node& view) const {
    return flow_.spec(view.inputs[0].value).shape;
  }

  // The value that `value` is this very view of, if there is one.
  std::optional<ValueId> seen_through(const Node& view, ValueId value) const {
    const Node* other = producer_of(value);
    if (other == nullptr || other->op != view.op || other->parameters != view.parameters ||
        shape_before(*other) != shape_before(view)) {
      return std::nullopt;
    }
    return other->inputs[0].value;
  }

  std::optional<Node> view_to_sink(const Node& node) const {
    for (const Node::Input& input : node.inputs) {
      const Node* view = producer_of(input.value);
      if (view == nullptr || (view->op != "permute" && view->op != "reshape")) continue;
      const Node* kernel = producer_of(view->inputs[0].value);
      // Any tensor can be permuted for nothing, but a reshape may cost a copy.
      const auto has_inverse = [&](const Node::Input& operand) {
        return view->op == "permute" || flow_.spec(operand.value).elements() == 1 ||
               seen_through(*view, operand.value);
      };
      if (kernel != nullptr && kernel->expression &&
          flow_.spec(input.value).shape == flow_.spec(node.outputs[0]).shape &&
          std::ranges::all_of(node.inputs, has_inverse)) {
        return *view;
      }
    }
    return std::nullopt;
  }

  ValueId inverse_view(const Node& view, ValueId value) {
    if (const std::optional<ValueId> original = seen_through(view, value)) return *original;
    if (flow_.spec(value).elements() == 1) return append(make_view(flow_, "reshape", value, {}));

    const Dims dims = integers_of(view, "dims");
    Dims padded = Dims::filled(dims.size() - flow_.spec(value).rank(), 1);
    for (const int64_t extent : flow_.spec(value).shape) padded.push_back(extent);
    Dims inverse = dims;
    for (int axis = 0; axis < dims.size(); ++axis) {
      inverse[static_cast<int>((dims[axis] + dims.size()) % dims.size())] = axis;
    }
    return append(
        make_view(flow_, "permute", append(make_view(flow_, "reshape", value, padded)), inverse));
  }

  void sink(Node view, Node node) {
    std::map<std::string, core::Expression> operands;
    for (const Node::Input& input : std::exchange(node.inputs, {})) {
      operands.emplace(input.name, node.add_operand(inverse_view(view, input.value)));
    }
    node.expression = node.expression->substitute(operands);
    const std::vector<ValueId> results = node.outputs;
    for (ValueId& value : node.outputs) {
      const ValueInfo& result = flow_.values[value];
      value = flow_.add_value(
          {result.name, TensorSpec::contiguous(result.spec.dtype, shape_before(view))});
    }
    const std::vector<ValueId> moved = node.outputs;
    append(std::move(node));
    for (size_t i = 0; i < results.size(); ++i) {
      view.inputs[0].value = moved[i];
      view.outputs = {results[i]};
      append(view);
    }
  }

  Dataflow flow_;
  std::map<ValueId, size_t> producers_;
};

}  // namespace

Dataflow sink_views(Dataflow flow) { return Sinker(std::move(flow)).run(); }

}  // namespace tilewright::graph
