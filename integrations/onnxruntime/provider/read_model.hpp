#pragma once

#include "integrations/onnxruntime/provider/api.hpp"
#include "integrations/onnxruntime/translate/model.hpp"

namespace tilewright::onnx {

/// Its nodes are in the order of `graph.GetNodes()`. Its constants are views of the graph's.
Model read_model(Ort::ConstGraph graph);

}  // namespace tilewright::onnx
