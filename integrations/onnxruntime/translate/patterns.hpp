// Exporters take some operators apart: activations, norms, linear layers and attention. This puts
// them together again, so that a model has the same lines from ONNX as from PyTorch.
#pragma once

#include "integrations/onnxruntime/translate/builder.hpp"

namespace tilewright::onnx {

/// The operator of which `value` is the last step, or else `value`. The steps stay for any other
/// node that reads them.
Value recognized(const Value& value);

}  // namespace tilewright::onnx
