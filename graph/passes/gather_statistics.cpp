// A group or instance norm reads its input twice, unless the device can hold all of it. After a
// convolution, that one yields the mean and the variance, and the norm becomes elementwise.
#include <string>
#include <utility>

#include "graph/operators.hpp"
#include "graph/passes/new_nodes.hpp"
#include "graph/passes/passes.hpp"

namespace tilewright::graph {
namespace {

using core::Expression;

class StatisticsGatherer {
 public:
  explicit StatisticsGatherer(Dataflow flow) : flow_(std::move(flow)), uses_(flow_) {}

  Dataflow run(const Consent& consent) && {
    for (Node& node : flow_.nodes) {
      if (node.op != "group_norm" && node.op != "instance_norm") continue;
      const int producer = uses_.producer[*node.find("input")];
      if (producer != Uses::kNoNode && suits(flow_.nodes[producer])) {
        rewrite(flow_.nodes[producer], node, consent);
      }
    }
    views_.insert_into(flow_);
    return std::move(flow_);
  }

 private:
  bool suits(const Node& conv) const {
    if (!has_parameter(conv, "statistics") || conv.outputs.size() != 1) return false;
    const TensorSpec& output = flow_.spec(conv.outputs[0]);
    return output.elements() > 0 && output.rank() == flow_.spec(*conv.find("weight")).rank();
  }

  void rewrite(Node& conv, Node& norm, const Consent& consent) {
    const ValueInfo input = flow_.values[conv.outputs[0]];
    const Dims& shape = input.spec.shape;
    Node gathering = conv;
    gathering.parameters["statistics"] = norm.op == "group_norm" ? "group" : "instance";
    if (norm.op == "group_norm") gathering.parameters["num_groups"] = norm.parameters["num_groups"];
    const ValueId moments =
        flow_.add_value({input.name, TensorSpec::contiguous(DType::f32, {2, shape[0], shape[1]})});
    gathering.outputs.push_back(moments);

    std::vector<Node> views;
    const auto view = [&](Node node) { return views.emplace_back(std::move(node)).outputs[0]; };
    Node applied{.names = norm.names, .op = "elementwise", .outputs = norm.outputs};
    const auto along_channels = [&](ValueId value, int64_t images) {
      Dims padded = Dims::filled(shape.size(), 1);
      padded[0] = images;
      padded[1] = shape[1];
      return applied.add_operand(view(make_view(flow_, "reshape", value, padded)));
    };
    const auto moment = [&](int which) {
      const Node row = make_view_with(
          flow_, "slice", moments,
          {{"dim", "0"}, {"start", std::to_string(which)}, {"end", std::to_string(which + 1)}});
      return along_channels(view(row), shape[0]);
    };
    Expression result = Expression::parse("mul(sub(x,mean),rsqrt(add(variance,eps)))")
                            .substitute({{"x", applied.add_operand(conv.outputs[0])},
                                         {"mean", moment(0)},
                                         {"variance", moment(1)},
                                         {"eps", Expression::parse(parameter_of(norm, "eps"))}});
    for (const auto& [name, operation] : {std::pair{"weight", "mul"}, {"bias", "add"}}) {
      if (const std::optional<ValueId> value = norm.find(name)) {
        result = Expression::call(operation, {result, along_channels(*value, 1)});
      }
    }
    for (const auto& [name, value] : norm.inputs) {
      if (is_operand_name(name)) applied.add_operand(value);
    }
    applied.expression = norm.expression->substitute({{std::string(kAccumulator), result}});
    if (!is_accepted(flow_, gathering) || !is_accepted(flow_, applied) || !consent(conv, norm))
      return;
    conv = std::move(gathering);
    norm = std::move(applied);
    for (Node& node : views) views_.add(std::move(node));
  }

  Dataflow flow_;
  const Uses uses_;
  NewNodes views_;
};

}  // namespace

Dataflow gather_statistics(Dataflow flow, const Consent& consent) {
  return StatisticsGatherer(std::move(flow)).run(consent);
}

}  // namespace tilewright::graph
