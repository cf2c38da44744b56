#include "graph/passes/windows.hpp"

#include <algorithm>
#include <utility>

#include "graph/operators.hpp"
#include "ops/rules/shapes.hpp"
#include "ops/syntax/literals.hpp"

namespace tilewright::graph {

std::optional<Window> window_of(const Dataflow& flow, const Node& node) {
  const bool is_onnx = node.op == "onnx_conv";
  if (!is_onnx && node.op != "conv1d" && node.op != "conv2d" && node.op != "conv3d") return {};
  const Dims& input = flow.spec(*node.find("input")).shape;
  const Dims& weight = flow.spec(*node.find("weight")).shape;
  if (input.size() != weight.size()) return {};

  const int axes = input.size() - 2;
  const auto list = [&](const std::string& name, int count) {
    return ops::on_axes(ops::parse_list(parameter_of(node, name)), count);
  };
  Window window{.size = weight.from(2),
                .stride = list(is_onnx ? "strides" : "stride", axes),
                .dilation = list(is_onnx ? "dilations" : "dilation", axes),
                .groups = list(is_onnx ? "group" : "groups", 1)[0]};
  const std::string fill = parameter_of(node, is_onnx ? "auto_pad" : "padding");
  for (int axis = 0; axis < axes; ++axis) {
    int64_t before = 0, after = 0;
    if (fill.starts_with("same")) {
      const int64_t reach = (flow.spec(node.outputs[0]).shape[2 + axis] - 1) * window.stride[axis] +
                            (window.size[axis] - 1) * window.dilation[axis] + 1;
      const int64_t total = std::max<int64_t>(reach - input[2 + axis], 0);
      before = fill == "same_lower" ? total - total / 2 : total / 2;
      after = total - before;
    } else if (fill == "notset") {
      before = list("pads", 2 * axes)[axis];
      after = list("pads", 2 * axes)[axes + axis];
    } else if (fill != "valid") {
      before = after = list("padding", axes)[axis];
    }
    window.before.push_back(before);
    window.after.push_back(after);
  }
  return window;
}

void strip_window(Node& node, std::string op) {
  node.parameters["allow_tf32"] = parameter_of(node, "allow_tf32");  // the defaults differ
  for (const char* name : {"stride", "strides", "dilation", "dilations", "groups", "group",
                           "padding", "pads", "auto_pad", "kernel_shape"}) {
    node.parameters.erase(name);
  }
  node.op = std::move(op);
}

}  // namespace tilewright::graph
