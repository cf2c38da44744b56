// `interpolate` and `pad`.
#include <algorithm>
#include <cmath>

#include "core/tensor/element.hpp"
#include "kernel_sources/resize/problem.hpp"
#include "ops/rules/epilogue.hpp"
#include "ops/rules/shapes.hpp"
#include "ops/syntax/items.hpp"

namespace tilewright::ops {
namespace {

using kernels::AxisMap;
using Mode = AxisMap::Mode;

constexpr int kFirstSpatialAxis = 2;

class Interpolate final : public Rule {
 public:
  explicit Interpolate(const Arguments& arguments)
      : size_(arguments.find<List>("size")),
        mode_(arguments.get<std::string>("mode")),
        aligns_corners_(arguments.get<bool>("align_corners")),
        epilogue_(arguments) {
    if (const auto& text = arguments.get<std::string>("scale_factor"); text != "none") {
      for (const std::string_view factor : split(text, ',')) factors_.push_back(parse_real(factor));
    }
    if (size_.has_value() == !factors_.empty()) refuse("give either size or scale_factor");
    for (const double factor : factors_) {
      if (!(factor > 0 && factor < 0x1p31)) {
        refuse("scale_factor must be positive and below 2^31, not {}", factor);
      }
    }
    if (aligns_corners_ && !is_linear()) refuse("align_corners=true needs mode=linear");
  }

  TensorSpec output(Inputs inputs) const override {
    const TensorSpec& input = *inputs[0];
    require_floating("input", input);
    const int axes = input.rank() - kFirstSpatialAxis;
    if (axes < 1 || axes > 3) refuse("input is {}, but must have 3 to 5 axes", input.text());
    if (input.shape.from(1).product() == 0) {
      refuse("input is [{}], but only its batch may be empty", input.shape.text());
    }
    if (mode_ == (axes == 2 ? "trilinear" : "bilinear") || (axes == 1 && mode_ == "trilinear")) {
      refuse("mode={} does not suit {} spatial axes; write mode=linear", mode_, axes);
    }
    const auto given = size_ ? std::ssize(*size_) : std::ssize(factors_);
    if (given != 1 && given != axes) {
      refuse("{} has {} numbers, but input {} has {} spatial axes", size_ ? "size" : "scale_factor",
             given, input.text(), axes);
    }
    Dims shape = input.shape;
    for (int axis = 0; axis < axes; ++axis) {
      int64_t& extent = shape[kFirstSpatialAxis + axis];
      const double scaled = size_ ? static_cast<double>(on_axis(*size_, axis))
                                  : std::floor(static_cast<double>(extent) * factor(axis));
      if (scaled < 1 || scaled > 0x1p48) {
        refuse("scale_factor makes {} elements of the {} on spatial axis {}", scaled, extent, axis);
      }
      extent = static_cast<int64_t>(scaled);
    }
    return epilogue_.checked(inputs, laid_out_like(input, input.dtype, shape));
  }

  void canonicalize(Inputs /*inputs*/, Arguments& arguments) const override {
    epilogue_.canonicalize(arguments);
    if (is_linear()) arguments.set("mode", std::string("linear"));
    if (mode_ == "nearest-exact") arguments.set("mode", std::string("nearest_exact"));
  }

  std::shared_ptr<const core::Problem> lower(Inputs inputs, Outputs outputs) const override {
    std::vector<AxisMap> maps(kFirstSpatialAxis);
    for (int axis = kFirstSpatialAxis; axis < inputs[0]->rank(); ++axis) {
      maps.push_back(map_of(axis - kFirstSpatialAxis, static_cast<double>(inputs[0]->shape[axis]),
                            static_cast<double>(outputs[0].shape[axis])));
    }
    return std::make_shared<kernels::ResizeProblem>(*inputs[0], outputs[0], std::move(maps), 0,
                                                    epilogue_.lower(inputs, outputs));
  }

  bool is_known_to_plugins() const override { return !epilogue_.is_given(); }

 private:
  bool is_linear() const { return mode_.ends_with("linear"); }
  double factor(int axis) const { return factors_[factors_.size() == 1 ? 0 : axis]; }

  AxisMap map_of(int axis, double inputs, double outputs) const {
    double scale = size_ ? inputs / outputs : 1 / factor(axis);
    if (inputs == outputs && (is_linear() || scale == 1)) return {};
    if (aligns_corners_) scale = outputs > 1 ? (inputs - 1) / (outputs - 1) : 0;
    return {.mode = is_linear() ? Mode::linear : Mode::nearest,
            .scale = scale,
            .is_centred = mode_ != "nearest" && !aligns_corners_};
  }

  std::optional<List> size_;
  std::vector<double> factors_;
  std::string mode_;
  bool aligns_corners_;
  OptionalEpilogue epilogue_;
};

class Pad final : public Rule {
 public:
  explicit Pad(const Arguments& arguments)
      : pads_(arguments.get<List>("pad")),
        name_(arguments.get<std::string>("mode")),
        mode_(name_ == "constant"    ? Mode::constant
              : name_ == "reflect"   ? Mode::reflect
              : name_ == "replicate" ? Mode::replicate
                                     : Mode::circular),
        value_(arguments.get<double>("value")) {
    if (pads_.size() % 2 != 0) refuse("pad={} must have two numbers for each axis", text_of(pads_));
    if (mode_ != Mode::constant && value_ != 0) refuse("value needs mode=constant");
  }

  TensorSpec output(Inputs inputs) const override {
    const TensorSpec& input = *inputs[0];
    if (std::ssize(pads_) / 2 > input.rank()) {
      refuse("pad={} is for more axes than input {} has", text_of(pads_), input.text());
    }
    const double held = core::round_to(input.dtype, fill(input.dtype));
    if (is_floating(input.dtype) ? std::isinf(held) && !std::isinf(value_)
                                 : input.dtype != DType::boolean && held != fill(input.dtype)) {
      refuse("value={} does not fit {}", value_, name_of(input.dtype));
    }
    Dims shape = input.shape;
    for (int axis = 0; axis < input.rank(); ++axis) {
      const auto [before, after] = pads_of(input, axis);
      check_axis(axis, shape[axis], before, after);
      shape[axis] += before + after;
    }
    return laid_out_like(input, input.dtype, shape);
  }

  void canonicalize(Inputs /*inputs*/, Arguments& arguments) const override {
    List pads = pads_;
    while (pads.size() > 2 && pads.back() == 0 && pads[pads.size() - 2] == 0) {
      pads.resize(pads.size() - 2);
    }
    arguments.set("pad", pads);
  }

  std::shared_ptr<const core::Problem> lower(Inputs inputs, Outputs outputs) const override {
    const TensorSpec& input = *inputs[0];
    std::vector<AxisMap> maps(input.rank());
    for (int axis = 0; axis < input.rank(); ++axis) {
      const auto [before, after] = pads_of(input, axis);
      if (before == 0 && after == 0) continue;
      maps[axis] = {.mode = mode_, .length = input.shape[axis], .shift = before};
      if (mode_ != Mode::circular) continue;
      // What wraps around is what negative pads leave.
      maps[axis].first = std::max<int64_t>(-before, 0);
      maps[axis].length = kept(input.shape[axis], before, after);
      maps[axis].shift = std::max<int64_t>(before, 0);
    }
    return std::make_shared<kernels::ResizeProblem>(input, outputs[0], std::move(maps),
                                                    fill(input.dtype));
  }

 private:
  static int64_t kept(int64_t extent, int64_t before, int64_t after) {
    return extent + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
  }

  double fill(DType dtype) const {
    return is_floating(dtype) || dtype == DType::boolean ? value_ : std::trunc(value_);
  }

  std::pair<int64_t, int64_t> pads_of(const TensorSpec& input, int axis) const {
    const auto place = static_cast<size_t>(input.rank() - 1 - axis) * 2;
    if (place >= pads_.size()) return {0, 0};
    return {pads_[place], pads_[place + 1]};
  }

  void check_axis(int axis, int64_t extent, int64_t before, int64_t after) const {
    const bool crops_first = mode_ == Mode::constant || mode_ == Mode::circular;
    if ((crops_first ? kept(extent, before, after) : extent + before + after) < 0) {
      refuse("pad removes more than the {} elements of axis {}", extent, axis);
    }
    if (mode_ == Mode::constant || (mode_ == Mode::replicate && extent > 0)) return;
    const int64_t most = mode_ == Mode::reflect ? std::max<int64_t>(extent - 1, 0)
                                                : std::max<int64_t>(kept(extent, before, after), 0);
    if (std::max(before, after) > most) {
      refuse("mode={} can add at most {} on a side of axis {}, which has {} elements, not {}",
             name_, most, axis, extent, std::max(before, after));
    }
  }

  List pads_;
  std::string name_;
  Mode mode_;
  double value_;
};

Parameter mode(const std::vector<std::string_view>& keywords) {
  return {
      .name = "mode", .type = Type::keyword, .fallback = keywords.front(), .keywords = keywords};
}

}  // namespace

std::vector<Definition> resize_operators() {
  return {
      with_epilogue(
          {"interpolate",
           {per_axis("size", 0, "none", 1),
            {"scale_factor", Type::reals, "none"},
            mode({"nearest", "nearest_exact", "nearest-exact", "linear", "bilinear", "trilinear"}),
            flag("align_corners")},
           rule<Interpolate>()}),
      {"pad",
       {{"pad", Type::list, "", -std::numeric_limits<int32_t>::max()},
        mode({"constant", "reflect", "replicate", "circular"}),
        {"value", Type::real, "0"}},
       rule<Pad>()}};
}

}  // namespace tilewright::ops
