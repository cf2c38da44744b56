#include "ops/rules/squeeze_excite.hpp"

#include "kernel_sources/squeeze_excite/problem.hpp"
#include "ops/rules/shapes.hpp"
#include "ops/rules/two_layers.hpp"

namespace tilewright::ops {
namespace {

class SqueezeExcite final : public TwoLayerRule {
 public:
  using TwoLayerRule::TwoLayerRule;

  TensorSpec output(Inputs inputs) const override {
    const TensorSpec& input = *inputs[kInput];
    require_floating("input", input);
    if (input.rank() < 3 || input.shape.from(1).product() == 0) {
      refuse("input is {}, but must be [N, C, ...] with at least one pixel", input.text());
    }
    const int64_t channels = input.shape[1];
    const int64_t hidden = inputs[kHiddenWeight]->rank() > 0 ? inputs[kHiddenWeight]->shape[0] : 1;
    if (hidden < 1 || hidden > kernels::SqueezeExcite::kMostHidden) {
      refuse("the weights have {} hidden units, but need 1 to {}", hidden,
             kernels::SqueezeExcite::kMostHidden);
    }
    const TensorSpec output = checked_output(inputs, hidden, output_shape(inputs));
    require_like("weight", *inputs[kWeight], input.dtype, {hidden, channels});
    return output;
  }

  std::shared_ptr<const core::Problem> lower(Inputs inputs, Outputs outputs) const override {
    return std::make_shared<kernels::SqueezeExcite>(call_of(inputs, outputs));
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
};

}  // namespace

std::vector<Definition> squeeze_excite_operators() {
  return {with_two_layers({.name = "squeeze_excite", .make_rule = rule<SqueezeExcite>()})};
}

}  // namespace tilewright::ops
