// The gradients of the poolings. Each takes the forward operator's parameters, and asks its rule.
#include "ops/rules/pooling_gradient.hpp"

#include <limits>

#include "kernel_sources/pooling/gradient/problem.hpp"
#include "ops/rules/shapes.hpp"

namespace tilewright::ops {
namespace {

enum Slot { kGradient, kIndices };

class PoolingGradient : public Rule {
 public:
  PoolingGradient(int axes, const decltype(Definition::make_rule)& make_forward,
                  const Arguments& arguments)
      : axes_(axes), forward_(make_forward(arguments)) {
    const List& size = arguments.get<List>("input_size");
    if (std::ssize(size) != axes + 2 && std::ssize(size) != axes + 1) {
      refuse("input_size={} must be the forward input's whole shape, of {} numbers", text_of(size),
             axes + 2);
    }
    input_size_ = Dims(size);
  }

  TensorSpec output(Inputs inputs) const override {
    const TensorSpec& gradient = *inputs[kGradient];
    require_floating("grad_output", gradient);
    const TensorSpec image = TensorSpec::contiguous(gradient.dtype, input_size_);
    const TensorSpec* const images[] = {&image};
    if (const Dims shape = forward_->output(images).shape; shape != gradient.shape) {
      refuse("grad_output is [{}], but input_size={} with these parameters makes [{}]",
             gradient.shape.text(), input_size_.text(), shape.text());
    }
    if (inputs.size() > kIndices) {
      require_like("indices", *inputs[kIndices], DType::i64, gradient.shape);
    }
    return laid_out_like(gradient, gradient.dtype, input_size_, gradient.rank() - axes_ - 1);
  }

  void canonicalize(Inputs inputs, Arguments& arguments) const override {
    const TensorSpec image = output(inputs);
    const TensorSpec* const images[] = {&image};
    forward_->canonicalize(images, arguments);
  }

  std::shared_ptr<const core::Problem> lower(Inputs inputs, Outputs outputs) const override {
    const TensorSpec* const images[] = {outputs.data()};
    std::vector<TensorSpec> pooled;
    for (const TensorSpec* input : inputs) pooled.push_back(*input);
    const auto forward = forward_->lower(images, pooled);
    return std::make_shared<kernels::PoolingGradient>(
        static_cast<const kernels::PoolingProblem&>(*forward));
  }

 private:
  int axes_;
  std::unique_ptr<const Rule> forward_;
  Dims input_size_;
};

}  // namespace

Definition pooling_gradient(std::string_view name, int axes, const Definition& forward) {
  Definition definition{
      .name = fmt::format("{}_backward", name),
      .parameters = {{"input_size", Type::list, "", 0, std::numeric_limits<int64_t>::max()}},
      .make_rule = rule<PoolingGradient>(axes, forward.make_rule),
      .inputs = {"grad_output"}};
  definition.parameters.insert(definition.parameters.end(), forward.parameters.begin(),
                               forward.parameters.end());
  if (forward.outputs.size() > 1) {
    definition.inputs.emplace_back("indices");
    definition.required_inputs = 2;
  }
  return definition;
}

}  // namespace tilewright::ops
