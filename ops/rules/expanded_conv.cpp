#include "ops/rules/expanded_conv.hpp"

#include "kernel_sources/expanded_conv/problem.hpp"
#include "ops/rules/convolution_window.hpp"
#include "ops/rules/epilogue.hpp"
#include "ops/rules/shapes.hpp"

namespace tilewright::ops {
namespace {

constexpr int64_t kMostTaps = kernels::ExpandedConv::kMostTaps;
enum Slot { kInput, kHiddenWeight, kWeight, kHiddenBias, kBias, kResidual };

class ExpandedConv final : public Rule {
 public:
  explicit ExpandedConv(const Arguments& arguments)
      : stride_(arguments.get<List>("stride")),
        pads_(arguments.get<List>("pads")),
        hidden_(read_hidden_activation(arguments)),
        epilogue_(arguments) {}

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
    const int64_t hidden = weight.shape[0];
    require_like("weight", weight, input.dtype, weight.shape);
    require_like("hidden_weight", *inputs[kHiddenWeight], input.dtype, {hidden, input.shape[1]});
    if (const TensorSpec* bias = inputs[kHiddenBias]) {
      require_like("hidden_bias", *bias, input.dtype, {hidden});
    }
    if (const TensorSpec* bias = inputs[kBias]) require_like("bias", *bias, input.dtype, {hidden});

    const Dims shape = geometry(inputs).output;
    if (const TensorSpec* residual = inputs[kResidual]) {
      require_like("residual", *residual, input.dtype, shape);
    }
    epilogue_.check(inputs.subspan(kBias), shape);
    return laid_out_like(input, input.dtype, shape);
  }

  void canonicalize(Inputs inputs, Arguments& arguments) const override {
    epilogue_.canonicalize(inputs.subspan(kBias), arguments);
  }

  bool is_known_to_plugins() const override { return epilogue_.is_known_to_plugins(); }

  std::shared_ptr<const core::Problem> lower(Inputs inputs, Outputs outputs) const override {
    const Geometry placed = geometry(inputs);
    const auto sliding = [&](int axis) {
      return kernels::SlidingAxis{.input = inputs[kInput]->shape[2 + axis],
                                  .output = placed.output[2 + axis],
                                  .taps = inputs[kWeight]->shape[2 + axis],
                                  .step = placed.stride[axis],
                                  .padding = placed.before[axis]};
    };
    kernels::ExpandedConvCall call{
        .input = *inputs[kInput],
        .hidden_weight = *inputs[kHiddenWeight],
        .weight = *inputs[kWeight],
        .height = sliding(0),
        .width = sliding(1),
        .hidden_activation = hidden_,
        .epilogue = epilogue_.expression(inputs.subspan(kBias)),
        .operands = epilogue_.all_operands(inputs.subspan(kBias), placed.output),
        .outputs = {outputs.begin(), outputs.end()}};
    if (inputs[kHiddenBias] != nullptr) call.hidden_bias = *inputs[kHiddenBias];
    return std::make_shared<kernels::ExpandedConv>(std::move(call));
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
  core::Expression hidden_;
  EpilogueRule epilogue_;
};

}  // namespace

std::vector<Definition> expanded_conv_operators() {
  Parameter stride = per_axis("stride", 2, "1", 1), pads = per_axis("pads", 4, "0", 0);
  stride.maximum = pads.maximum = kMostTaps;
  return {{.name = "expanded_conv2d",
           .parameters = {stride,
                          pads,
                          {.name = "activation",
                           .type = Type::keyword,
                           .fallback = "none",
                           .keywords = activation_names()},
                          {"epilogue", Type::expression, "none"},
                          {"hidden", Type::expression, "relu(acc)"}},
           .make_rule = rule<ExpandedConv>(),
           .inputs = {"input", "hidden_weight", "weight", "hidden_bias", "bias", "residual"},
           .required_inputs = 3,
           .computed_operand = kernels::Epilogue::kAccumulator}};
}

}  // namespace tilewright::ops
