// Resize, Upsample and Pad.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "integrations/onnxruntime/translate/call.hpp"

namespace tilewright::onnx {
namespace {

constexpr int kFirstSpatialAxis = 2;

bool is_whole(double number) { return number == std::floor(number); }

// Puts what is given for some axes in their places in `all`.
template <class Item>
std::vector<Item> spread(const std::vector<Item>& given, const std::optional<Integers>& axes,
                         const Value& x, std::vector<Item> all) {
  require(given.size() == (axes ? axes->size() : all.size()), "it lacks a number for some axis");
  for (size_t i = 0; i < given.size(); ++i) all[axes ? x.axis((*axes)[i]) : i] = given[i];
  return all;
}

/// One spatial axis of a Resize.
struct Axis {
  /// Outputs for each input, if that is known.
  std::optional<double> ratio() const {
    if (scale || !inputs.number() || !outputs.number()) return scale;
    return static_cast<double>(*outputs.number()) / static_cast<double>(*inputs.number());
  }

  Size inputs, outputs;
  std::optional<double> scale;
};

Axis scaled_axis(const Size& inputs, double scale) {
  require(scale > 0 && scale < 0x1p31, "a scale is out of range");
  if (is_whole(scale)) return {inputs, inputs * static_cast<int64_t>(scale), scale};
  // ONNX Runtime multiplies in f32, and `interpolate` multiplies the shortest decimal in f64.
  // An axis whose extent stays is still stretched in ONNX, but copied by `interpolate`.
  const std::optional<int64_t> extent = inputs.number();
  if (!extent) {
    require(is_whole(scale * 64), "its scale is inexact, and its input has a free extent");
    require(scale < 1 || scale >= 1.5, "its scale may leave a free extent as it is");
    return {inputs, {}, scale};
  }
  const auto outputs =
      static_cast<int64_t>(static_cast<float>(scale) * static_cast<float>(*extent));
  const double decimal = std::stod(Text(scale));
  require(
      outputs == static_cast<int64_t>(decimal * static_cast<double>(*extent)) && outputs != *extent,
      "rounding decides the extent of its output");
  return {inputs, outputs, scale};
}

// Whether ONNX Runtime, which divides by the scale, picks the same inputs as `interpolate`, which
// multiplies by its reciprocal. They can differ where a position is whole but for rounding.
bool picks_alike(const Axis& axis, float offset) {
  if (!axis.inputs.number() || !axis.outputs.number()) return true;
  const double ratio = axis.scale ? std::stod(Text(*axis.scale)) : *axis.ratio();
  for (int64_t x = 0; x < *axis.outputs.number(); ++x) {
    const float position = static_cast<float>(x) + offset;
    if (std::floor(position / static_cast<float>(ratio)) !=
        std::floor(position * static_cast<float>(1 / ratio))) {
      return false;
    }
  }
  return true;
}

const char* nearest_mode(const std::string& coordinates, const std::string& rounding,
                         const std::vector<Axis>& axes) {
  const bool is_half_pixel = coordinates == "half_pixel" || coordinates == "pytorch_half_pixel";
  const bool repeats = std::ranges::all_of(
      axes, [](const Axis& axis) { return axis.ratio() && is_whole(*axis.ratio()); });
  const bool is_plain = coordinates == "asymmetric" && rounding == "floor";
  if (repeats && (is_plain || (is_half_pixel && rounding.starts_with("round")))) {
    return is_plain ? "nearest" : "nearest_exact";
  }
  require(is_plain || (is_half_pixel && rounding == "round_prefer_ceil") ||
              (coordinates == "tf_half_pixel_for_nn" && rounding == "floor"),
          "nearest with " + coordinates + " and " + rounding + " is not served");
  for (const Axis& axis : axes) {
    require(picks_alike(axis, is_plain ? 0.0F : 0.5F), "rounding decides which input is nearest");
  }
  return is_plain ? "nearest" : "nearest_exact";
}

void check_linear(const std::string& coordinates, const std::vector<Axis>& axes) {
  require(coordinates == "half_pixel" || coordinates == "pytorch_half_pixel" ||
              coordinates == "align_corners",
          "linear with " + coordinates + " is not served");
  for (const Axis& axis : axes) {
    const bool is_exact = !axis.scale || is_whole(*axis.scale) ||
                          (axis.inputs.number() && is_whole(*axis.scale * *axis.inputs.number()));
    require(is_exact || coordinates != "align_corners", "its last corner lies between elements");
  }
}

// With pytorch_half_pixel, an axis that shrinks to one element takes the first, not the middle.
Value first_where_single(Value x, const std::vector<Axis>& axes) {
  int place = kFirstSpatialAxis;
  for (const auto& [inputs, outputs, scale] : axes) {
    if (!outputs.number() && !scale) {
      x = slice(x, place, 0, max(outputs - 1, 0) * inputs + 1);
    } else {
      require(outputs.number() > 1 || inputs == 1 || scale >= 1,
              "with pytorch_half_pixel, it may shrink an axis to one element");
    }
    ++place;
  }
  return x;
}

Shape given_sizes(Call& call, const Value& x, const std::optional<Integers>& axes) {
  Shape shape = spread(call.sizes(3), axes, x, x.shape);
  for (int axis = 0; axis < kFirstSpatialAxis; ++axis) {
    // A batch that is read from another tensor is spelled differently; the reshape checks it.
    require(shape[axis] == x.shape[axis] || !x.shape[axis].number(),
            "it resizes the batch or the channels");
  }
  return shape;
}

Results resize(Call& call) {
  const bool is_old = call.opset < 11 || call.type == "Upsample";
  const Value x = call.floating(0);
  require(x.rank() >= 3 && x.rank() <= 5, "it is served for one to three spatial axes");
  for (const char* name : {"cubic_coeff_a", "exclude_outside", "extrapolation_value"}) {
    call.ignore(name);
  }
  require(!call.flag("antialias"), "it antialiases");
  require(call.word("keep_aspect_ratio_policy", "stretch") == "stretch", "it keeps the aspect");
  const std::optional<Integers> listed = call.find<Integers>("axes");
  call.ignore(1);  // the region, which only tf_crop_and_resize reads
  call.ignore(2);

  Line line{"interpolate", {{"input", x}}};
  Shape shape = x.shape;
  std::vector<Axis> axes;
  if (call.has(3)) {
    shape = given_sizes(call, x, listed);
    line.parameters.emplace("size", part(shape, kFirstSpatialAxis));
    for (int axis = kFirstSpatialAxis; axis < x.rank(); ++axis) {
      axes.push_back({x.shape[axis], shape[axis]});
    }
  } else {
    const std::optional<Reals> attribute = call.find<Reals>("scales");
    const Reals scales =
        spread(attribute ? *attribute : call.reals(is_old ? 1 : 2), listed, x, Reals(x.rank(), 1));
    require(scales[0] == 1 && scales[1] == 1, "it resizes the batch or the channels");
    line.parameters.emplace("scale_factor", Reals(scales.begin() + 2, scales.end()));
    for (int axis = kFirstSpatialAxis; axis < x.rank(); ++axis) {
      require(!is_old || scales[axis] >= 1, "it shrinks by the rule of an opset before 11");
      shape[axis] = axes.emplace_back(scaled_axis(x.shape[axis], scales[axis])).outputs;
    }
  }

  const std::string mode = call.word("mode", "nearest");
  const std::string coordinates =
      call.word("coordinate_transformation_mode", is_old ? "asymmetric" : "half_pixel");
  const std::string rounding = call.word("nearest_mode", is_old ? "floor" : "round_prefer_floor");
  require(mode == "nearest" || mode == "linear", "mode " + mode + " is not served");
  if (coordinates == "pytorch_half_pixel") line.operands[0].value = first_where_single(x, axes);
  if (mode == "linear") {
    check_linear(coordinates, axes);
    line.parameters.insert({{"mode", mode}, {"align_corners", coordinates == "align_corners"}});
  } else {
    line.parameters.emplace("mode", nearest_mode(coordinates, rounding, axes));
  }
  const Value result = call.builder.call(
      std::move(line), part(x.shape, 0, kFirstSpatialAxis) + part(shape, kFirstSpatialAxis));
  return {call.has(3) ? reshape(result, shape) : result};
}

Results padded(Call& call) {
  const Value x = call.input(0);
  const Shape pads = call.sizes("pads", 1).value_or(Shape{});
  const std::optional<Integers> axes = call.has(3) ? std::optional(call.integers(3)) : std::nullopt;
  const int half = static_cast<int>(pads.size()) / 2;
  const Shape before = spread(part(pads, 0, half), axes, x, Shape(x.rank(), 0));
  const Shape after = spread(part(pads, half), axes, x, Shape(x.rank(), 0));

  const std::map<std::string, std::string> modes = {{"constant", "constant"},
                                                    {"reflect", "reflect"},
                                                    {"edge", "replicate"},
                                                    {"wrap", "circular"}};
  const auto mode = modes.find(call.word("mode", "constant"));
  require(mode != modes.end(), "its mode is unknown");
  double value = call.real("value", 0);
  call.ignore(2);
  if (mode->first != "constant") {
    require(std::ranges::none_of(pads, [](const Size& n) { return n.number().value_or(0) < 0; }),
            "it both crops and repeats elements");
    value = 0;
  } else if (call.has(2)) {
    const Reals given = call.reals(2);
    value = given.empty() ? 0 : given[0];
    require(is_floating(x.dtype) || std::abs(value) < 0x1p53, "its value is too large");
  }
  return {pad(x, before, after, mode->second, value)};
}

}  // namespace

Rules resize_rules() { return {{"Resize", resize}, {"Upsample", resize}, {"Pad", padded}}; }

}  // namespace tilewright::onnx
