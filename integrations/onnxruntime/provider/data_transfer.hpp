// Copies ONNX Runtime's tensors to, from and between devices.
#pragma once

#include "integrations/onnxruntime/provider/api.hpp"

namespace tilewright::onnx {

OrtDataTransferImpl* new_data_transfer();

}  // namespace tilewright::onnx
