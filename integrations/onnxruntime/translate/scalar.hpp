// Shape arithmetic: the elements of small tensors that follow from constants and extents alone.
#pragma once

#include <tilewright/dtype.hpp>

#include <optional>
#include <string_view>
#include <vector>

#include "integrations/onnxruntime/translate/size.hpp"

namespace tilewright::onnx {

/// An integer or a bool is a `numerator`. A float is a `real`, or a fraction if it depends on an
/// extent, as in the `ceil(height / 2.0)` of TensorFlow's padding.
struct Scalar {
  bool is_number() const { return real || numerator.number(); }
  /// Of a number.
  double value() const { return real ? *real : static_cast<double>(*numerator.number()); }

  Size numerator = 0;
  int64_t denominator = 1;
  std::optional<double> real;
};

using Scalars = std::vector<Scalar>;

/// A function of the expression language, or "cast", with a result of that dtype. Nothing if it
/// has to be left to the device.
std::optional<Scalar> evaluate(std::string_view function, const Scalars& arguments, DType dtype);

}  // namespace tilewright::onnx
