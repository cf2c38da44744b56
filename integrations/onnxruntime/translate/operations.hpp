// What rules build from: views and elementwise work. Both follow the elements of shape arithmetic.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "integrations/onnxruntime/translate/builder.hpp"

namespace tilewright::onnx {

/// One extent may be -1.
Value reshape(const Value& input, Shape shape);
Value permute(const Value& input, const Integers& dims);
/// Swaps the last two axes.
Value transpose(const Value& input);
Value expand(const Value& input, const Shape& shape);
/// By Python's rules. The step is positive.
Value slice(const Value& input, int axis, const Size& start, const Size& end, int64_t step = 1);
Value flip(const Value& input, int axis);
Value concat(const std::vector<Value>& inputs, int axis);
/// `before` and `after` have a size for each axis.
Value pad(const Value& input, const Shape& before, const Shape& after, const std::string& mode,
          double value = 0);

/// `expression` has $0, $1 and so on for the arguments. The result has the first one's dtype,
/// unless there is a `dtype`.
Value elementwise(std::string expression, const std::vector<Value>& arguments,
                  std::optional<DType> dtype = {});
/// The same for one call of a function.
Value compute(const std::string& function, const std::vector<Value>& arguments,
              std::optional<DType> dtype = {});
Value cast(const Value& input, DType dtype);

/// A number for `other` to be combined with. A float keeps the precision of an f32.
Value number_for(const Value& other, double number);

/// The elements of `input`, broadcast to `shape`. Nothing if they are not known, or too many.
std::optional<Scalars> broadcast_elements(const Value& input, const Shape& shape);

}  // namespace tilewright::onnx
