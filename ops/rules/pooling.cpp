#include <algorithm>

#include "core/base/math.hpp"
#include "kernel_sources/pooling/problem.hpp"
#include "ops/rules/epilogue.hpp"
#include "ops/rules/mean_pooling.hpp"
#include "ops/rules/pooling_gradient.hpp"
#include "ops/rules/shapes.hpp"

namespace tilewright::ops {
namespace {

using kernels::PoolingFold;
using kernels::PoolingProblem;

void require_extents(const TensorSpec& input, int first_axis) {
  for (int axis = first_axis; axis < input.rank(); ++axis) {
    if (input.shape[axis] > 0) continue;
    refuse("axis {} of input {} is empty, but needs at least one element", axis, input.text());
  }
}

std::optional<TensorSpec> indices_among(Outputs outputs) {
  return outputs.back().dtype == DType::i64 ? std::optional(outputs[1]) : std::nullopt;
}

class SlidingPool : public Rule {
 public:
  SlidingPool(PoolingFold fold, int axes, const Arguments& arguments)
      : fold_(fold),
        axes_(axes),
        ceil_mode_(arguments.get<bool>("ceil_mode")),
        epilogue_(arguments) {
    const List& kernel_size = arguments.get<List>("kernel_size");
    windows_ = {on_axes(kernel_size, axes),
                on_axes(arguments.find<List>("stride").value_or(kernel_size), axes),
                on_axes(arguments.get<List>("padding"), axes),
                on_axes(arguments.find<List>("dilation").value_or(List{1}), axes),
                arguments.find<bool>("count_include_pad").value_or(true),
                arguments.find<int64_t>("divisor_override")};
    if (windows_.divisor_override == 0) refuse("divisor_override must not be 0; leave it out");
    for (int axis = 0; axis < axes; ++axis) {
      if (windows_.padding[axis] <= windows_.kernel_size[axis] / 2) continue;
      refuse("padding={} must be at most half of kernel_size={}", windows_.padding.text(),
             windows_.kernel_size.text());
    }
    windows_.padding_after = windows_.padding;
    if (const auto pads = arguments.find<List>("pads")) read_pads(*pads);
  }

  TensorSpec output(Inputs inputs) const override {
    const TensorSpec& input = *inputs[0];
    require_floating("input", input);
    const int channels = channel_axis("input", input, axes_);
    require_extents(input, channels);
    Dims shape = input.shape;
    for (int axis = 0; axis < axes_; ++axis) {
      int64_t& extent = shape[channels + 1 + axis];
      const bool too_short = !has_pads_ && is_too_short_for_pytorch(extent, axis);
      extent = window_count(extent, axis);
      if (extent >= 1 && !too_short) continue;
      refuse("a window that spans {} does not fit axis {} of input {}; use a smaller kernel_size",
             reach(axis), channels + 1 + axis, input.text());
    }
    return epilogue_.checked(inputs, laid_out_like(input, input.dtype, shape, channels));
  }

  void canonicalize(Inputs inputs, Arguments& arguments) const override {
    epilogue_.canonicalize(arguments);
    if (has_pads_ && padding_can_spell_pads(*inputs[0])) {
      arguments.reset("pads");
      arguments.set("padding", List(windows_.padding.begin(), windows_.padding.end()));
    }
    const Dims none = Dims::filled(axes_, 0);
    if (windows_.stride == windows_.kernel_size) arguments.reset("stride");
    if (windows_.stride == Dims::filled(axes_, 1)) arguments.reset("ceil_mode");
    if (windows_.divisor_override || (windows_.padding == none && windows_.padding_after == none)) {
      arguments.reset("count_include_pad");
    }
  }

  std::shared_ptr<const core::Problem> lower(Inputs inputs, Outputs outputs) const override {
    return std::make_shared<PoolingProblem>(fold_, windows_, *inputs[0], outputs[0],
                                            indices_among(outputs),
                                            epilogue_.lower(inputs, outputs));
  }

  bool is_known_to_plugins() const override { return !has_pads_ && !epilogue_.is_given(); }

 private:
  void read_pads(const List& pads) {
    if (windows_.padding != Dims::filled(axes_, 0))
      refuse("padding and pads are both given; keep one");
    has_pads_ = true;
    for (int axis = 0; axis < axes_; ++axis) {
      windows_.padding[axis] = on_axis(pads, axis);
      windows_.padding_after[axis] = on_axis(pads, axes_ + axis);
      const int64_t larger = std::max(windows_.padding[axis], windows_.padding_after[axis]);
      if (larger < windows_.kernel_size[axis]) continue;
      refuse("pads={} must be less than kernel_size={}", text_of(pads),
             windows_.kernel_size.text());
    }
  }

  /// PyTorch's avg_pool3d alone does not let the padding make room for a window.
  bool is_too_short_for_pytorch(int64_t extent, int axis) const {
    return fold_ == PoolingFold::average && axes_ == 3 && extent < windows_.kernel_size[axis];
  }

  bool padding_can_spell_pads(const TensorSpec& input) const {
    for (int axis = 0; axis < axes_; ++axis) {
      if (windows_.padding[axis] > windows_.kernel_size[axis] / 2 ||
          is_too_short_for_pytorch(input.shape[input.rank() - axes_ + axis], axis))
        return false;
    }
    return windows_.padding == windows_.padding_after;
  }

  int64_t reach(int axis) const {
    return (windows_.kernel_size[axis] - 1) * windows_.dilation[axis] + 1;
  }

  int64_t window_count(int64_t extent, int axis) const {
    const int64_t stride = windows_.stride[axis];
    const int64_t padding = windows_.padding[axis];
    const int64_t slack = extent + padding + windows_.padding_after[axis] - reach(axis);
    if (!ceil_mode_) return core::floor_div(slack, stride) + 1;
    const int64_t last = core::floor_div(slack + stride - 1, stride);
    const bool starts_past_input = last * stride >= extent + padding;
    return starts_past_input ? last : last + 1;
  }

  PoolingFold fold_;
  int axes_;
  bool ceil_mode_;
  OptionalEpilogue epilogue_;
  bool has_pads_ = false;
  kernels::SlidingWindows windows_;
};

class AdaptivePool : public Rule {
 public:
  static constexpr int kAxes = 2;

  AdaptivePool(PoolingFold fold, const Arguments& arguments)
      : fold_(fold), sizes_(arguments.get<List>("output_size")), epilogue_(arguments) {}

  TensorSpec output(Inputs inputs) const override {
    const TensorSpec& input = *inputs[0];
    require_floating("input", input);
    const int channels = channel_axis("input", input, kAxes);
    require_extents(input, fold_ == PoolingFold::maximum ? 1 : channels + 1);
    Dims shape = input.shape;
    for (int axis = 0; axis < kAxes; ++axis) {
      if (on_axis(sizes_, axis) != kNoneEntry) shape[channels + 1 + axis] = on_axis(sizes_, axis);
    }
    return epilogue_.checked(inputs, laid_out_like(input, input.dtype, shape, channels));
  }

  void canonicalize(Inputs inputs, Arguments& arguments) const override {
    epilogue_.canonicalize(arguments);
    const Dims extents = inputs[0]->shape.from(inputs[0]->rank() - kAxes);
    List sizes;
    for (int axis = 0; axis < kAxes; ++axis) {
      const int64_t size = on_axis(sizes_, axis);
      sizes.push_back(size == extents[axis] ? kNoneEntry : size);
    }
    arguments.set("output_size", sizes);
  }

  std::shared_ptr<const core::Problem> lower(Inputs inputs, Outputs outputs) const override {
    return std::make_shared<PoolingProblem>(fold_, kernels::AdaptiveWindows{kAxes}, *inputs[0],
                                            outputs[0], indices_among(outputs),
                                            epilogue_.lower(inputs, outputs));
  }

  bool is_known_to_plugins() const override { return !epilogue_.is_given(); }

 private:
  PoolingFold fold_;
  List sizes_;
  OptionalEpilogue epilogue_;
};

std::vector<Parameter> window_parameters(int axes) {
  return {per_axis("kernel_size", axes, "", 1), per_axis("stride", axes, "none", 1),
          per_axis("padding", axes, "0", 0)};
}

Definition average_pool(int axes) {
  std::vector<Parameter> parameters = window_parameters(axes);
  parameters.insert(parameters.end(), {flag("ceil_mode"), flag("count_include_pad", true)});
  if (axes > 1) parameters.push_back({"divisor_override", Type::integer, "none"});
  parameters.push_back(per_axis("pads", 2 * axes, "none", 0));
  return {fmt::format("avg_pool{}d", axes), parameters,
          rule<SlidingPool>(PoolingFold::average, axes)};
}

Definition maximum_pool(int axes) {
  std::vector<Parameter> parameters = window_parameters(axes);
  parameters.insert(parameters.end(), {per_axis("dilation", axes, "1", 1), flag("ceil_mode"),
                                       per_axis("pads", 2 * axes, "none", 0)});
  return {fmt::format("max_pool{}d", axes), parameters,
          rule<SlidingPool>(PoolingFold::maximum, axes)};
}

Definition adaptive_pool(std::string name, PoolingFold fold) {
  Parameter output_size = per_axis("output_size", AdaptivePool::kAxes, "", 0);
  output_size.has_none_entries = true;
  return {std::move(name), {output_size}, rule<AdaptivePool>(fold)};
}

Definition with_indices(Definition definition) {
  definition.name += "_with_indices";
  definition.outputs.push_back({"indices", DType::i64});
  return definition;
}

}  // namespace

std::vector<Definition> pooling_operators() {
  std::vector<Definition> all;
  const auto add = [&](int axes, const Definition& average, const Definition& maximum) {
    all.insert(all.end(), {with_epilogue(average), with_epilogue(maximum), with_indices(maximum),
                           pooling_gradient(average.name, axes, average),
                           pooling_gradient(maximum.name, axes, with_indices(maximum))});
  };
  for (const int axes : {1, 2, 3}) add(axes, average_pool(axes), maximum_pool(axes));
  add(AdaptivePool::kAxes, adaptive_pool("adaptive_avg_pool2d", PoolingFold::average),
      adaptive_pool("adaptive_max_pool2d", PoolingFold::maximum));
  all.push_back(mean_pooling());
  return all;
}

}  // namespace tilewright::ops
