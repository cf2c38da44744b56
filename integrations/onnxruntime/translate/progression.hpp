// Index tensors that only count. PyTorch's exporter writes `as_strided` as a Gather of one.
#pragma once

#include <optional>

#include "integrations/onnxruntime/translate/builder.hpp"

namespace tilewright::onnx {

/// Elements that are `first + step * i`, in row-major order.
struct Progression {
  Size first, step;
};

/// Nothing unless a constant's elements, or the lines that make the value, show it to be one.
std::optional<Progression> progression_of(const Value& value);

}  // namespace tilewright::onnx
