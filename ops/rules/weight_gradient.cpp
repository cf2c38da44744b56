// The gradients of a convolution's weight and bias.
#include <limits>

#include "kernel_sources/convolution/weight_gradient/problem.hpp"
#include "ops/rules/convolution_window.hpp"
#include "ops/rules/shapes.hpp"

namespace tilewright::ops {
namespace {

enum Slot { kGradient, kInput };

class WeightGradient : public Rule {
 public:
  WeightGradient(int axes, bool with_bias, const Arguments& arguments)
      : axes_(axes),
        with_bias_(with_bias),
        window_(read_torch_window(arguments)),
        allow_tf32_(arguments.get<bool>("allow_tf32")) {
    const List& size = arguments.get<List>("weight_size");
    if (std::ssize(size) != axes + 2) {
      refuse("weight_size={} must be the weight's whole shape, of {} numbers", text_of(size),
             axes + 2);
    }
    weight_size_ = Dims(size);
    if (with_bias && weight_size_[1] == 0) {
      refuse("weight_size={} has no input channels, so the bias has no gradient", text_of(size));
    }
  }

  TensorSpec output(Inputs inputs) const override {
    const TensorSpec& gradient = *inputs[kGradient];
    const TensorSpec& input = *inputs[kInput];
    require_floating("grad_output", gradient);
    require_like("input", input, gradient.dtype, input.shape);
    const Geometry placed = geometry(inputs);
    if (!suits_as_gradient(gradient.shape, placed)) {
      refuse(
          "grad_output is [{}], but input [{}] and weight_size={} with these parameters make [{}]",
          gradient.shape.text(), input.shape.text(), weight_size_.text(), placed.output.text());
    }
    const auto has_channels_last = [&](const TensorSpec& tensor) {
      return !laid_out_like(tensor, tensor.dtype, tensor.shape, placed.channel_axis)
                  .is_contiguous();
    };
    const bool layouts_differ = weight_size_[1] > 1 && weight_size_.from(2).product() > 1;
    return layouts_differ && (has_channels_last(gradient) || has_channels_last(input))
               ? TensorSpec::channels_last(input.dtype, weight_size_)
               : TensorSpec::contiguous(input.dtype, weight_size_);
  }

  std::optional<TensorSpec> second_output(Inputs inputs) const override {
    if (!with_bias_) return std::nullopt;
    return TensorSpec::contiguous(inputs[kGradient]->dtype, {weight_size_[0]});
  }

  void canonicalize(Inputs inputs, Arguments& arguments) const override {
    if (inputs[kInput]->dtype != DType::f32) arguments.reset("allow_tf32");
    respell_torch_padding(geometry(inputs), /*takes_pads=*/true, arguments);
  }

  std::shared_ptr<const core::Problem> lower(Inputs inputs, Outputs outputs) const override {
    const Geometry placed = geometry(inputs);
    return std::make_shared<kernels::WeightGradient>(kernels::WeightGradientCall{
        .grad_output = *inputs[kGradient],
        .input = *inputs[kInput],
        .output = outputs[0],
        .grad_bias = with_bias_ ? std::optional(outputs[1]) : std::nullopt,
        .stride = placed.stride,
        .dilation = placed.dilation,
        .pad_before = placed.before,
        .pad_after = placed.after,
        .groups = window_.groups,
        .allow_tf32 = allow_tf32_});
  }

 private:
  Geometry geometry(Inputs inputs) const {
    const TensorSpec& input = *inputs[kInput];
    return place_window(window_, axes_, "input", input,
                        TensorSpec::contiguous(input.dtype, weight_size_));
  }

  int axes_;
  bool with_bias_;
  Window window_;
  bool allow_tf32_;
  Dims weight_size_;
};

Definition weight_gradient(int axes, bool with_bias) {
  Parameter padding = per_axis("padding", axes, "0", 0);
  padding.keywords = {"valid", "same"};
  Definition definition{
      .name = fmt::format("conv{}d_backward_weight{}", axes, with_bias ? "_with_bias" : ""),
      .parameters = {{"weight_size", Type::list, "", 0, std::numeric_limits<int64_t>::max()},
                     per_axis("stride", axes, "1", 1),
                     padding,
                     per_axis("pads", 2 * axes, "none", 0),
                     per_axis("dilation", axes, "1", 1),
                     {"groups", Type::integer, "1", 1},
                     flag("allow_tf32", true)},
      .make_rule = rule<WeightGradient>(axes, with_bias),
      .inputs = {"grad_output", "input"},
      .required_inputs = 2};
  if (with_bias) definition.outputs.push_back({"grad_bias"});
  return definition;
}

}  // namespace

std::vector<Definition> weight_gradient_operators() {
  std::vector<Definition> all;
  for (const int axes : {1, 2, 3}) {
    all.insert(all.end(), {weight_gradient(axes, false), weight_gradient(axes, true)});
  }
  return all;
}

}  // namespace tilewright::ops
