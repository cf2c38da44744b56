#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/operators.hpp"
#include "graph/passes/constants.hpp"
#include "graph/passes/passes.hpp"
#include "ops/syntax/literals.hpp"

namespace tilewright::graph {
namespace {

using core::Expression;

/// A batch norm as `x * scale + shift`, for each channel.
class Affine {
 public:
  Affine(const Dataflow& flow, const Node& norm)
      : channels_(flow.spec(norm.outputs[0]).shape[1]),
        epsilon_(ops::parse_real(parameter_of(norm, "eps"))),
        mean_(constant_of(flow, norm, "running_mean")),
        variance_(constant_of(flow, norm, "running_var")),
        gain_(constant_of(flow, norm, "weight")),
        offset_(constant_of(flow, norm, "bias")) {}

  std::vector<double> scale() const {
    std::vector<double> result = values(gain_, 1);
    const std::vector<double> variance = values(variance_, 1);
    for (int64_t c = 0; c < channels_; ++c) result[c] /= std::sqrt(variance[c] + epsilon_);
    return result;
  }

  /// With `bias`, which may be null, added to `x` first.
  std::vector<double> shift(const std::shared_ptr<const Constant>& bias) const {
    std::vector<double> result = values(offset_, 0);
    const std::vector<double> factor = scale(), mean = values(mean_, 0), added = values(bias, 0);
    for (int64_t c = 0; c < channels_; ++c) result[c] += (added[c] - mean[c]) * factor[c];
    return result;
  }

  /// A new constant that depends on this norm, and perhaps on `other`.
  ValueId add_constant(Dataflow& flow, const std::string& name, DType dtype, const Dims& shape,
                       const std::shared_ptr<const Constant>& other,
                       std::function<std::vector<double>()> compute_values) const {
    return add_derived_constant(flow, fmt::format("{} {}", name, epsilon_), dtype, shape,
                                {mean_, variance_, gain_, offset_, other},
                                std::move(compute_values));
  }

 private:
  std::vector<double> values(const std::shared_ptr<const Constant>& constant, double absent) const {
    return constant ? constant->compute().values() : std::vector(channels_, absent);
  }

  int64_t channels_;
  double epsilon_;
  std::shared_ptr<const Constant> mean_, variance_, gain_, offset_;
};

bool has_constant_parameters(const Dataflow& flow, const Node& node) {
  return std::ranges::all_of(node.inputs, [&](const Node::Input& input) {
    return input.name == "input" || flow.values[input.value].constant;
  });
}

// A forward convolution of a batch, whose weight has the output channels outermost.
bool can_absorb(const Dataflow& flow, const Node& conv) {
  return is_convolution(conv) && conv.find("input") && has_constant_parameters(flow, conv) &&
         flow.spec(*conv.find("weight")).rank() == flow.spec(conv.outputs[0]).rank() &&
         (conv.expression == Expression::operand(kAccumulator) || conv.expression == biased_sum());
}

void absorb(Dataflow& flow, Node& conv, const Node& norm) {
  const Affine affine(flow, norm);
  const TensorSpec spec = flow.spec(*conv.find("weight"));
  const auto weight = constant_of(flow, conv, "weight");
  const auto bias = constant_of(flow, conv, "bias");
  const auto scaled_weight = [=] {
    std::vector<double> values = weight->compute().values();
    const int64_t filter = spec.shape.from(1).product();
    double* value = values.data();
    for (const double scale : affine.scale()) {
      for (int64_t i = 0; i < filter; ++i) *value++ *= scale;
    }
    return values;
  };
  conv.inputs = {{"input", *conv.find("input")},
                 {"weight", affine.add_constant(flow, "weight", spec.dtype, spec.shape, weight,
                                                scaled_weight)},
                 {"bias", affine.add_constant(flow, "bias", spec.dtype, {spec.shape[0]}, bias,
                                              [=] { return affine.shift(bias); })}};
  conv.expression = biased_sum();
  conv.outputs = norm.outputs;
  conv.names.push_back(norm.names[0]);
}

Node as_multiply_add(Dataflow& flow, const Node& norm) {
  const Affine affine(flow, norm);
  Dims shape = Dims::filled(flow.spec(norm.outputs[0]).rank() - 1, 1);
  shape[0] = flow.spec(norm.outputs[0]).shape[1];
  Node node{.names = norm.names, .op = "elementwise", .outputs = norm.outputs};
  const Expression x = node.add_operand(*norm.find("input"));
  const Expression scale = node.add_operand(affine.add_constant(
      flow, "scale", DType::f32, shape, nullptr, [=] { return affine.scale(); }));
  const Expression shift = node.add_operand(affine.add_constant(
      flow, "shift", DType::f32, shape, nullptr, [=] { return affine.shift(nullptr); }));
  node.expression = Expression::call("add", {Expression::call("mul", {x, scale}), shift});
  return node;
}

}  // namespace

Dataflow fold_batch_norms(Dataflow flow) {
  const Uses uses(flow);
  for (Node& node : flow.nodes) {
    if (node.op != "batch_norm" || !has_constant_parameters(flow, node)) continue;
    const ValueId input = *node.find("input");
    const int producer = uses.producer[input];
    if (producer != Uses::kNoNode && uses.readers[input].size() == 1 &&
        can_absorb(flow, flow.nodes[producer])) {
      absorb(flow, flow.nodes[producer], node);
      node = {};
    } else {
      node = as_multiply_add(flow, node);
    }
  }
  std::erase_if(flow.nodes, [](const Node& node) { return node.outputs.empty(); });
  return flow;
}

}  // namespace tilewright::graph
