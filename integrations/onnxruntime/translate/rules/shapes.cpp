// Operators that read extents, or make tensors from them.
#include <algorithm>
#include <cmath>

#include "integrations/onnxruntime/translate/call.hpp"

namespace tilewright::onnx {
namespace {

Results shape_of(Call& call) {
  const auto bound = [&](const char* name, int fallback) {
    return static_cast<int>(std::clamp<int64_t>(call.integer(name, fallback), -kMaxRank, kMaxRank));
  };
  Scalars extents;
  for (const Size& extent : part(call.input(0).shape, bound("start", 0), bound("end", kMaxRank))) {
    extents.push_back({extent});
  }
  return {call.builder.literal(DType::i64, {std::ssize(extents)}, extents)};
}

Results size_of(Call& call) { return {call.builder.scalar(product(call.input(0).shape))}; }

Results constant_of_shape(Call& call) {
  const std::optional<Tensor> given = call.find<Tensor>("value");
  const Value element = given ? reshape(call.builder.constant(*given, "value"), {})
                              : call.builder.scalar(0, DType::f32);
  return {expand(element, call.sizes(0))};
}

Size length_of_range(Call& call) {
  const Value start = call.input(0), limit = call.input(1), delta = call.input(2);
  require(delta.number().value_or(0) != 0, "its step is not a constant");
  if (start.number() && limit.number() && is_floating(start.dtype)) {
    const double length = std::ceil((*limit.number() - *start.number()) / *delta.number());
    require(length < 0x1p48, "it is too long");
    return static_cast<int64_t>(std::max(length, 0.0));
  }
  if (is_floating(start.dtype)) {
    const Value steps = compute("ceil", {compute("div", {compute("sub", {limit, start}), delta})});
    const std::optional<Scalars> length = cast(steps, DType::i64).elements;
    require(length && length->size() == 1, "its ends do not follow from constants and extents");
    return length->front().numerator;
  }
  const Size distance = call.sizes(1).at(0) - call.sizes(0).at(0), step = call.sizes(2)[0];
  return step.is_natural() ? ceil_div(distance, step)
                           : ceil_div(Size(0) - distance, Size(0) - step);
}

Results range(Call& call) {
  const Value start = reshape(call.input(0), {}), delta = reshape(call.input(2), {});
  Value result = cast(call.builder.arange(length_of_range(call)), start.dtype);
  if (delta.number() != 1) result = compute("mul", {result, delta});
  return {start.number() == 0 ? result : compute("add", {result, start})};
}

Results triangle(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.input(0);
  const Value rows = reshape(builder.arange(x.shape[x.axis(-2)]), {x.shape[x.axis(-2)], 1});
  const Value diagonal = call.has(1) ? reshape(call.input(1), {}) : builder.scalar(0);
  const std::string test = call.flag("upper", true) ? "ge" : "le";
  return {elementwise("where(" + test + "(sub($1,$2),$3),$0,$4)",
                      {x, builder.arange(x.shape.back()), rows, diagonal, number_for(x, 0)})};
}

}  // namespace

Rules shape_rules() {
  return {{"Shape", shape_of},
          {"Size", size_of},
          {"ConstantOfShape", constant_of_shape},
          {"Range", range},
          {"Trilu", triangle}};
}

}  // namespace tilewright::onnx
