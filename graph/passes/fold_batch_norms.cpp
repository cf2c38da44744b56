#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/tensor/element.hpp"
#include "graph/operators.hpp"
#include "graph/passes/constants.hpp"
#include "graph/passes/passes.hpp"
#include "ops/syntax/literals.hpp"

namespace tilewright::graph {
namespace {

using core::Expression;

// In place, since a network's weights as doubles would cost more in page faults than in arithmetic.
Tensor scaled_filters(const Tensor& weight, const std::vector<double>& scales) {
  const DType dtype = weight.dtype();
  Tensor result = Tensor::empty(dtype, weight.shape(), Device());
  result.copy_from(weight);
  const int64_t filter = weight.shape().from(1).product(), bytes = size_of(dtype);
  auto* element = static_cast<std::byte*>(result.data());
  for (const double scale : scales) {
    for (int64_t i = 0; i < filter; ++i, element += bytes) {
      core::write_element(dtype, element, core::read_element(dtype, element) * scale);
    }
  }
  return result;
}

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
    return add_derived_constant(flow, recipe(name), dtype, shape, sources(other),
                                std::move(compute_values));
  }

  /// A weight with the channels outermost, times `scale`.
  ValueId add_scaled(Dataflow& flow, ValueId weight) const {
    const ValueInfo value = flow.values[weight];
    return add_derived_tensor(flow, recipe("weight"), value.spec.dtype, value.spec.shape,
                              sources(value.constant), [*this, constant = value.constant] {
                                return scaled_filters(constant->compute(), scale());
                              });
  }

 private:
  std::string recipe(const std::string& name) const { return fmt::format("{} {}", name, epsilon_); }
  Constants sources(const std::shared_ptr<const Constant>& other) const {
    return {mean_, variance_, gain_, offset_, other};
  }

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

// Beside so many terms a multiplication in the epilogue is free, and the weight, which is large,
// then needs no scaled copy.
bool has_long_sums(const Dataflow& flow, const Node& conv) {
  constexpr int64_t kMostTermsToFold = 1024;
  return flow.spec(*conv.find("weight")).shape.from(1).product() > kMostTermsToFold;
}

void absorb(Dataflow& flow, Node& conv, const Node& norm) {
  const Affine affine(flow, norm);
  const TensorSpec spec = flow.spec(*conv.find("weight"));
  const auto bias = constant_of(flow, conv, "bias");
  conv.inputs = {{"input", *conv.find("input")},
                 {"weight", affine.add_scaled(flow, *conv.find("weight"))},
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
        can_absorb(flow, flow.nodes[producer]) && !has_long_sums(flow, flow.nodes[producer])) {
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
