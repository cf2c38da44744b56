// Models that come from TensorFlow pad unevenly, which PyTorch's convolutions cannot say. A
// convolution reads its own padding for nothing, where `pad` copies the whole tensor.
#include <algorithm>

#include "graph/operators.hpp"
#include "graph/passes/passes.hpp"
#include "graph/passes/windows.hpp"
#include "ops/syntax/literals.hpp"

namespace tilewright::graph {
namespace {

// Returns false unless the node adds zeros to the window's axes alone.
bool add_pads(Window& window, const Node& pad) {
  if (pad.op != "pad" || has_epilogue(pad) || parameter_of(pad, "mode") != "constant" ||
      ops::parse_real(parameter_of(pad, "value")) != 0) {
    return false;
  }
  const ops::List pads = ops::parse_list(parameter_of(pad, "pad"));
  for (int place = 0; place < std::ssize(pads); ++place) {
    const int axis = window.axes() - 1 - place / 2;
    if (pads[place] == 0) continue;
    if (pads[place] < 0 || axis < 0) return false;
    (place % 2 == 0 ? window.before : window.after)[axis] += pads[place];
  }
  return true;
}

Node with_window(Node conv, const Window& window) {
  strip_window(conv, "onnx_conv");
  conv.parameters.insert({{"pads", window.before.text() + "," + window.after.text()},
                          {"strides", window.stride.text()},
                          {"dilations", window.dilation.text()},
                          {"group", std::to_string(window.groups)}});
  return conv;
}

}  // namespace

Dataflow fold_padding(Dataflow flow) {
  const Uses uses(flow);
  for (Node& conv : flow.nodes) {
    const Node* pad = uses.producer_of(flow, conv.find("input"));
    std::optional<Window> window = pad != nullptr ? window_of(flow, conv) : std::nullopt;
    if (!window || !add_pads(*window, *pad)) continue;
    Node folded = with_window(conv, *window);
    std::ranges::find(folded.inputs, "input", &Node::Input::name)->value = *pad->find("input");
    folded.names.insert(folded.names.begin(), pad->names[0]);
    if (is_accepted(flow, folded)) conv = std::move(folded);
  }
  return flow;
}

}  // namespace tilewright::graph
