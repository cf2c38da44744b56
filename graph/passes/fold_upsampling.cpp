// Nearest upsampling by s repeats each element, so the taps of a filter that fall on copies of one
// element can be added up beforehand. The pair becomes a transposed convolution of stride s, whose
// filter is the old one, reversed and convolved with s ones:
//
//   s = 2:   w0 w1 w2   ->   w2  w1+w2  w0+w1  w0
//
// Each output then has two taps on an axis in place of three, and nothing large is stored.
#include <fmt/format.h>

#include <utility>

#include "graph/operators.hpp"
#include "graph/passes/constants.hpp"
#include "graph/passes/passes.hpp"
#include "graph/passes/windows.hpp"
#include "ops/syntax/items.hpp"
#include "ops/syntax/literals.hpp"

namespace tilewright::graph {
namespace {

/// How often the node repeats an element on each spatial axis, if that is all that it does.
std::optional<Dims> repeats_of(const Dataflow& flow, const Node& node) {
  if (node.op != "interpolate" || !parameter_of(node, "mode").starts_with("nearest") ||
      has_epilogue(node)) {
    return {};
  }
  const Dims from = flow.spec(*node.find("input")).shape.from(2);
  const Dims to = flow.spec(node.outputs[0]).shape.from(2);
  const std::string given = parameter_of(node, "scale_factor");
  const std::vector<std::string_view> factors = ops::split(given, ',');
  Dims repeats;
  for (int axis = 0; axis < from.size(); ++axis) {
    if (to[axis] % from[axis] != 0) return {};
    repeats.push_back(to[axis] / from[axis]);
    // A factor of 2.2 doubles a short axis too, but picks other elements.
    if (given != "none" && ops::parse_real(factors[factors.size() == 1 ? 0 : axis]) !=
                               static_cast<double>(repeats.back())) {
      return {};
    }
  }
  return repeats;
}

/// Where the taps of the new filter lie that tap number `tap` is added to.
std::vector<int64_t> targets_of(int64_t tap, const Dims& size, const Dims& repeats) {
  std::vector<int64_t> targets = {0};
  int64_t stride = 1;
  for (int axis = size.size() - 1; axis >= 0; --axis) {
    const int64_t reversed = size[axis] - 1 - tap % size[axis];
    for (const int64_t inner : std::exchange(targets, {})) {
      for (int64_t copy = 0; copy < repeats[axis]; ++copy) {
        targets.push_back(inner + (reversed + copy) * stride);
      }
    }
    tap /= size[axis];
    stride *= size[axis] + repeats[axis] - 1;
  }
  return targets;
}

ValueId add_spread_weight(Dataflow& flow, const Node& conv, const Dims& repeats) {
  const TensorSpec old = flow.spec(*conv.find("weight"));
  const Dims size = old.shape.from(2);
  Dims shape = {old.shape[1], old.shape[0]};
  for (int axis = 0; axis < size.size(); ++axis) shape.push_back(size[axis] + repeats[axis] - 1);
  const auto weight = constant_of(flow, conv, "weight");
  return add_derived_constant(flow, "upsampled", old.dtype, shape, {weight}, [=] {
    const int64_t taps = size.product(), new_taps = shape.from(2).product();
    std::vector<std::vector<int64_t>> targets;
    for (int64_t tap = 0; tap < taps; ++tap) targets.push_back(targets_of(tap, size, repeats));
    const std::vector<double> values = weight->compute().values();
    std::vector<double> sums(shape.product());
    for (int64_t filter = 0; filter < shape[0] * shape[1]; ++filter) {
      double* const to = &sums[(filter % shape[0] * shape[1] + filter / shape[0]) * new_taps];
      for (int64_t tap = 0; tap < taps; ++tap) {
        for (const int64_t target : targets[tap]) to[target] += values[filter * taps + tap];
      }
    }
    return sums;
  });
}

// Grouped filters are bound by memory and gain nothing from fewer taps. A large factor multiplies
// the weights, which then cost more to read than the upsampled tensor.
bool pays(const Dataflow& flow, const Node& conv, const Window& window, const Dims& repeats) {
  double weights = static_cast<double>(flow.spec(*conv.find("weight")).elements());
  const double allowed = 4 * weights + static_cast<double>(flow.spec(conv.outputs[0]).elements());
  for (int axis = 0; axis < window.axes(); ++axis) {
    weights *= 1 + static_cast<double>(repeats[axis] - 1) / static_cast<double>(window.size[axis]);
  }
  return window.groups == 1 && weights <= allowed;
}

std::optional<Node> folded(Dataflow& flow, Node conv, const Node& upsample) {
  const std::optional<Dims> repeats = repeats_of(flow, upsample);
  const std::optional<Window> window = repeats ? window_of(flow, conv) : std::nullopt;
  if (!window || !constant_of(flow, conv, "weight") || !is_all(window->stride, 1) ||
      !is_all(window->dilation, 1) || window->before != window->after ||
      !pays(flow, conv, *window, *repeats)) {
    return {};
  }
  Dims padding;
  for (int axis = 0; axis < window->axes(); ++axis) {
    padding.push_back(window->size[axis] - 1 - window->before[axis]);
  }
  const ValueId weight = add_spread_weight(flow, conv, *repeats);
  for (Node::Input& input : conv.inputs) {
    if (input.name == "input") input = {"grad_output", *upsample.find("input")};
    if (input.name == "weight") input.value = weight;
  }
  strip_window(conv, fmt::format("conv{}d_backward_input", window->axes()));
  conv.parameters.insert({{"input_size", flow.spec(conv.outputs[0]).shape.text()},
                          {"stride", repeats->text()},
                          {"padding", padding.text()}});
  conv.names.insert(conv.names.begin(), upsample.names[0]);
  return is_accepted(flow, conv) ? std::optional(std::move(conv)) : std::nullopt;
}

}  // namespace

Dataflow fold_upsampling(Dataflow flow) {
  const Uses uses(flow);
  for (Node& node : flow.nodes) {
    const Node* before = uses.producer_of(flow, node.find("input"));
    if (before == nullptr || before->op != "interpolate") continue;
    if (std::optional<Node> conv = folded(flow, node, *before)) node = std::move(*conv);
  }
  return flow;
}

}  // namespace tilewright::graph
