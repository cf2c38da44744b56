#include <algorithm>
#include <numeric>

#include "integrations/onnxruntime/translate/call.hpp"
#include "integrations/onnxruntime/translate/patterns.hpp"

namespace tilewright::onnx {
namespace {

// The statistics are f32 or better, whatever stash_type asks for.
Line norm_line(Call& call, const char* op, const Value& x) {
  call.ignore("stash_type");
  return {op, {{"input", x}}, {{"eps", call.real("epsilon", 1e-5)}}};
}

Results layer_norm(Call& call) {
  const Value x = call.floating(0);
  const int axis = x.axis(call.integer("axis", -1));
  Line line = norm_line(call, call.type == "LayerNormalization" ? "layer_norm" : "rms_norm", x);
  line.parameters.emplace("normalized_shape", part(x.shape, axis));
  // The scale and the bias may be broadcast. Where they are not, they become the norm's own.
  const Value scale = call.input(1);
  const Value scaled =
      recognized(compute("mul", {call.builder.call(line, x.shape), scale}, scale.dtype));
  const Value y = call.has(2) ? compute("add", {scaled, call.input(2)}) : scaled;
  if (line.op != "layer_norm" || (!call.wants(1) && !call.wants(2))) return {y};

  require(call.builder.stored(DType::f32) == DType::f32, "its variance may overflow f16");
  Integers axes(x.rank() - axis);
  std::iota(axes.begin(), axes.end(), axis);
  const Results moments =
      call.builder.call({"var_mean",
                         {{"input", cast(x, DType::f32)}},
                         {{"dim", axes}, {"correction", 0}, {"keepdim", true}}},
                        part(x.shape, 0, axis) + Shape(axes.size(), 1), {DType::f32, DType::f32});
  const Value epsilon = number_for(x, call.real("epsilon", 1e-5));
  return {y, moments[1], elementwise("rsqrt(add($0,$1))", {moments[0], epsilon})};
}

Value per_channel_norm(Call& call, Line line) {
  const Shape shape = line.operands[0].value.shape;
  require(shape.size() > 2, "its input has no spatial axis");
  line.operands.push_back({"weight", call.input(1, 1)});
  line.operands.push_back({"bias", call.input(2, 1)});
  return call.builder.call(std::move(line), shape);
}

Results group_norm(Call& call) {
  require(call.opset >= 21, "its scale is for each group");
  Line line = norm_line(call, "group_norm", call.floating(0));
  line.parameters.emplace("num_groups", call.integer("num_groups", 0));
  return {per_channel_norm(call, std::move(line))};
}

bool is_all(const Value& value, double number) {
  const auto is_it = [&](const Scalar& each) { return each.is_number() && each.value() == number; };
  return value.elements && std::ranges::all_of(*value.elements, is_it);
}

// Exporters write a group norm as a plain instance norm of [batch, groups, -1].
std::optional<Value> as_group_norm(Call& call, const Value& x) {
  if (x.line == nullptr || x.line->op != "reshape" || !is_all(call.input(1), 1) ||
      !is_all(call.input(2), 0)) {
    return std::nullopt;
  }
  const Value& image = x.line->operands[0].value;
  if (x.rank() < 3 || image.rank() < 3 || image.shape[0] != x.shape[0]) return std::nullopt;
  const std::optional<int64_t> groups = x.shape[1].number(), channels = image.shape[1].number();
  if (groups <= 0 || !channels || *channels % *groups != 0) return std::nullopt;
  Line line = norm_line(call, "group_norm", image);
  line.parameters.emplace("num_groups", *groups);
  return reshape(call.builder.call(std::move(line), image.shape), x.shape);
}

Results instance_norm(Call& call) {
  const Value x = call.floating(0);
  if (std::optional<Value> result = as_group_norm(call, x)) return {std::move(*result)};
  return {per_channel_norm(call, norm_line(call, "instance_norm", x))};
}

Results batch_norm(Call& call) {
  call.ignore("momentum");
  require(!call.flag("training_mode") && call.flag("is_test", call.opset >= 7) &&
              call.output_count() == 1,
          "it is training");
  require(call.flag("spatial", true), "it has statistics for each position");
  const Value x = call.floating(0);
  require(x.rank() >= 2, "its input has no channels");
  Line line = norm_line(call, "batch_norm", x);
  for (const char* name : {"weight", "bias", "running_mean", "running_var"}) {
    line.operands.push_back({name, call.builder.unrounded(call.input(line.operands.size(), 1))});
  }
  return {call.builder.call(std::move(line), x.shape)};
}

Results unit_vectors(Call& call) {
  const Value x = call.floating(0);
  const int axis = x.axis(call.integer("axis", -1));
  Shape shape = x.shape;
  shape[axis] = 1;
  const Value length =
      call.builder.call({"vector_norm",
                         {{"input", x}},
                         {{"ord", call.integer("p", 2)}, {"dim", axis}, {"keepdim", true}}},
                        shape);
  return {elementwise("where(eq($1,0),0.0,div($0,$1))", {x, length})};
}

}  // namespace

Rules norm_rules() {
  return {{"LayerNormalization", layer_norm},
          {"RMSNormalization", layer_norm},
          {"SimplifiedLayerNormalization", layer_norm},
          {"GroupNormalization", group_norm},
          {"InstanceNormalization", instance_norm},
          {"BatchNormalization", batch_norm},
          {"LpNormalization", unit_vectors}};
}

}  // namespace tilewright::onnx
