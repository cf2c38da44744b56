// A residual block whose shortcut is a pointwise convolution adds two matrix products:
//
//   A a + B b  =  [A B] [a; b]
//
// As one product over both inputs' channels, the shortcut's result is neither stored nor read.
#include <algorithm>
#include <functional>
#include <utility>

#include "graph/operators.hpp"
#include "graph/passes/constants.hpp"
#include "graph/passes/new_nodes.hpp"
#include "graph/passes/passes.hpp"
#include "graph/passes/windows.hpp"

namespace tilewright::graph {
namespace {

using core::Expression;

bool is_constant_projection(const Dataflow& flow, const Node& node) {
  const std::optional<Window> window = window_of(flow, node);
  return window && window->is_pointwise() && constant_of(flow, node, "weight") &&
         constant_of(flow, node, "bias");
}

/// The epilogue without `shortcut`, if it only adds that to the biased sum.
std::optional<Expression> without_term(const Expression& epilogue, const std::string& shortcut) {
  const Expression term = Expression::operand(shortcut), mark = Expression::operand("sum");
  const Expression marked = epilogue.replace(Expression::call("add", {biased_sum(), term}), mark)
                                .replace(Expression::call("add", {term, biased_sum()}), mark);
  if (marked.reads(shortcut) || marked.reads(kAccumulator) || marked.reads("bias")) return {};
  return marked.substitute({{"sum", biased_sum()}});
}

class ShortcutMerger {
 public:
  explicit ShortcutMerger(Dataflow flow) : flow_(std::move(flow)), uses_(flow_) {}

  Dataflow run(const Consent& consent) && {
    for (Node& conv : flow_.nodes) {
      if (!is_constant_projection(flow_, conv)) continue;
      for (const auto& [name, value] : std::vector(conv.inputs)) {
        const Node* shortcut = is_operand_name(name) ? uses_.producer_of(flow_, value) : nullptr;
        if (shortcut == nullptr || !suits(conv, *shortcut)) continue;
        std::optional<Expression> epilogue = without_term(*conv.expression, name);
        if (epilogue && consent(*shortcut, conv)) {
          conv = merged(conv, *shortcut, std::move(*epilogue));
          break;
        }
      }
    }
    if (views_.empty()) return std::move(flow_);
    views_.insert_into(flow_);
    return fold_constants(remove_dead_nodes(std::move(flow_)));
  }

 private:
  // The shortcut's input may have to be copied, which has to cost less than its result did.
  bool suits(const Node& conv, const Node& shortcut) const {
    if (!is_constant_projection(flow_, shortcut) || shortcut.expression != biased_sum()) {
      return false;
    }
    const ValueId result = shortcut.outputs[0];
    const TensorSpec& weight = flow_.spec(*shortcut.find("weight"));
    return uses_.only_reader(result) != Uses::kNoNode && conv.find("input") != result &&
           flow_.spec(result).shape == flow_.spec(conv.outputs[0]).shape &&
           weight.dtype == flow_.spec(*conv.find("weight")).dtype &&
           weight.shape[1] < weight.shape[0] &&
           parameter_of(conv, "allow_tf32") == parameter_of(shortcut, "allow_tf32");
  }

  ValueId add_view(Node node, const Dims& shape) {
    const ValueInfo input = flow_.values[node.inputs[0].value];
    node.names = {input.name};
    node.outputs = {flow_.add_value({input.name, TensorSpec::contiguous(input.spec.dtype, shape)})};
    return views_.add(std::move(node));
  }

  /// The pixels of its input that the convolution's stride picks.
  ValueId pixels_read_by(const Node& conv) {
    const Dims stride = window_of(flow_, conv)->stride;
    ValueId pixels = *conv.find("input");
    for (int axis = 2; axis < stride.size() + 2; ++axis) {
      if (stride[axis - 2] == 1) continue;
      Dims shape = flow_.spec(pixels).shape;
      shape[axis] = flow_.spec(conv.outputs[0]).shape[axis];
      pixels = add_view({.op = "slice",
                         .parameters = {{"dim", std::to_string(axis)},
                                        {"step", std::to_string(stride[axis - 2])}},
                         .inputs = {{"input", pixels}}},
                        shape);
    }
    return pixels;
  }

  ValueId side_by_side(ValueId first, ValueId second) {
    Dims shape = flow_.spec(first).shape;
    shape[1] += flow_.spec(second).shape[1];
    return add_view({.op = "concat",
                     .parameters = {{"dim", "1"}},
                     .inputs = {{"inputs", first}, {"inputs", second}}},
                    shape);
  }

  Node merged(Node conv, const Node& shortcut, Expression epilogue) {
    const ValueId own_pixels = pixels_read_by(conv);
    const ValueId input = side_by_side(own_pixels, pixels_read_by(shortcut));
    const ValueId weight = side_by_side(*conv.find("weight"), *shortcut.find("weight"));
    const Constants biases = {constant_of(flow_, conv, "bias"),
                              constant_of(flow_, shortcut, "bias")};
    const TensorSpec spec = flow_.spec(*conv.find("bias"));
    const ValueId bias = add_derived_constant(flow_, "sum", spec.dtype, spec.shape, biases, [=] {
      std::vector<double> sums = biases[0]->compute().values();
      std::ranges::transform(sums, biases[1]->compute().values(), sums.begin(), std::plus());
      return sums;
    });

    std::erase_if(conv.inputs, [&](const Node::Input& each) {
      return !is_operand_name(each.name) || !epilogue.reads(each.name);
    });
    conv.inputs.insert(conv.inputs.begin(), {{"input", input}, {"weight", weight}, {"bias", bias}});
    conv.names.insert(conv.names.begin(), shortcut.names.begin(), shortcut.names.end());
    conv.expression = std::move(epilogue);
    strip_window(conv, conv.op);
    return conv;
  }

  Dataflow flow_;
  const Uses uses_;
  NewNodes views_;
};

}  // namespace

Dataflow merge_shortcuts(Dataflow flow, const Consent& consent) {
  return ShortcutMerger(std::move(flow)).run(consent);
}

}  // namespace tilewright::graph
