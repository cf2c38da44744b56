#include "ops/rules/expanded_conv.hpp"

#include "kernel_sources/expanded_conv/problem.hpp"
#include "ops/rules/convolution_window.hpp"
#include "ops/rules/shapes.hpp"
#include "ops/rules/two_layers.hpp"

namespace tilewright::ops {
namespace {

constexpr int64_t kMostTaps = kernels::ExpandedConv::kMostTaps;

class ExpandedConv final : public TwoLayerRule {
 public:
  explicit ExpandedConv(const Arguments& arguments)
      : TwoLayerRule(arguments),
        stride_(arguments.get<List>("stride")),
        pads_(arguments.get<List>("pads")) {}

  TensorSpec output(Inputs inputs) const override {
    const TensorSpec &input = *inputs[kInput], &weight = *inputs[kWeight];
    require_floating("input", input);
    if (input.rank() != 4 || input.shape[1] == 0) {
      refuse("input is {}, but must be [N, C, H, W] with at least one channel", input.text());
    }
    if (weight.rank() != 4 || weight.shape[0] == 0 || weight.shape[1] != 1 ||
        std::max(weight.shape[2], weight.shape[3]) > kMostTaps) {
      refuse("weight is {}, but must be [hidden, 1, H, W], of at most {} taps each way",
             weight.text(), kMostTaps);
    }
    require_like("weight", weight, input.dtype, weight.shape);
    return checked_output(inputs, weight.shape[0], geometry(inputs).output);
  }

  std::shared_ptr<const core::Problem> lower(Inputs inputs, Outputs outputs) const override {
    const Geometry placed = geometry(inputs);
    const auto sliding = [&](int axis) {
      return kernels::SlidingAxis{.input = inputs[kInput]->shape[2 + axis],
                                  .output = placed.output[2 + axis],
                                  .taps = inputs[kWeight]->shape[2 + axis],
                                  .step = placed.stride[axis],
                                  .padding = placed.before[axis]};
    };
    return std::make_shared<kernels::ExpandedConv>(call_of(inputs, outputs), sliding(0),
                                                   sliding(1));
  }

 private:
  Geometry geometry(Inputs inputs) const {
    TensorSpec hidden = *inputs[kInput];
    hidden.shape[1] = inputs[kWeight]->shape[0];
    return place_window(
        {.stride = stride_, .dilation = {1}, .pads = pads_, .groups = hidden.shape[1]}, 2, "input",
        hidden, *inputs[kWeight]);
  }

  List stride_, pads_;
};

}  // namespace

std::vector<Definition> expanded_conv_operators() {
  Parameter stride = per_axis("stride", 2, "1", 1), pads = per_axis("pads", 4, "0", 0);
  stride.maximum = pads.maximum = kMostTaps;
  return {with_two_layers({.name = "expanded_conv2d",
                           .parameters = {stride, pads},
                           .make_rule = rule<ExpandedConv>()})};
}

}  // namespace tilewright::ops
