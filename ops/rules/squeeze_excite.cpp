#include "ops/rules/squeeze_excite.hpp"

#include "kernel_sources/squeeze_excite/problem.hpp"
#include "ops/rules/epilogue.hpp"
#include "ops/rules/shapes.hpp"

namespace tilewright::ops {
namespace {

enum Slot { kInput, kHiddenWeight, kWeight, kHiddenBias, kBias, kResidual };

class SqueezeExcite final : public Rule {
 public:
  explicit SqueezeExcite(const Arguments& arguments)
      : hidden_(read_hidden_activation(arguments)), epilogue_(arguments) {}

  TensorSpec output(Inputs inputs) const override {
    const TensorSpec& input = *inputs[kInput];
    require_floating("input", input);
    if (input.rank() < 3 || input.shape.from(1).product() == 0) {
      refuse("input is {}, but must be [N, C, ...] with at least one pixel", input.text());
    }
    const int64_t channels = input.shape[1];
    const int64_t hidden = inputs[kHiddenWeight]->rank() > 0 ? inputs[kHiddenWeight]->shape[0] : 1;
    require_like("hidden_weight", *inputs[kHiddenWeight], input.dtype, {hidden, channels});
    require_like("weight", *inputs[kWeight], input.dtype, {hidden, channels});
    if (hidden < 1 || hidden > kernels::SqueezeExcite::kMostHidden) {
      refuse("the weights have {} hidden units, but need 1 to {}", hidden,
             kernels::SqueezeExcite::kMostHidden);
    }
    if (const TensorSpec* bias = inputs[kHiddenBias]) {
      require_like("hidden_bias", *bias, input.dtype, {hidden});
    }
    if (const TensorSpec* bias = inputs[kBias])
      require_like("bias", *bias, input.dtype, {channels});

    const Dims shape = output_shape(inputs);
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
    kernels::SqueezeExciteCall call{
        .input = *inputs[kInput],
        .hidden_weight = *inputs[kHiddenWeight],
        .weight = *inputs[kWeight],
        .hidden_activation = hidden_,
        .epilogue = epilogue_.expression(inputs.subspan(kBias)),
        .operands = epilogue_.all_operands(inputs.subspan(kBias), outputs[0].shape),
        .outputs = {outputs.begin(), outputs.end()}};
    if (inputs[kHiddenBias] != nullptr) call.hidden_bias = *inputs[kHiddenBias];
    return std::make_shared<kernels::SqueezeExcite>(std::move(call));
  }

 private:
  /// The gates' [N, C, 1, ...], with the spatial extents of the epilogue's tensors.
  static Dims output_shape(Inputs inputs) {
    Dims shape = inputs[kInput]->shape;
    for (int back = 1; back <= shape.size() - 2; ++back) {
      int64_t& extent = shape[shape.size() - back] = 1;
      for (const TensorSpec* tensor : inputs.subspan(kResidual)) {
        if (extent != 1 || tensor == nullptr || tensor->rank() < back) continue;
        extent = tensor->shape[tensor->rank() - back];
      }
    }
    return shape;
  }

  core::Expression hidden_;
  EpilogueRule epilogue_;
};

}  // namespace

std::vector<Definition> squeeze_excite_operators() {
  return {{.name = "squeeze_excite",
           .parameters = {{.name = "activation",
                           .type = Type::keyword,
                           .fallback = "none",
                           .keywords = activation_names()},
                          {"epilogue", Type::expression, "none"},
                          {"hidden", Type::expression, "relu(acc)"}},
           .make_rule = rule<SqueezeExcite>(),
           .inputs = {"input", "hidden_weight", "weight", "hidden_bias", "bias", "residual"},
           .required_inputs = 3,
           .computed_operand = kernels::Epilogue::kAccumulator}};
}

}  // namespace tilewright::ops
