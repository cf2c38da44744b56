#include "ops/rules/normalization.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "kernel_sources/normalization/problem.hpp"
#include "ops/rules/epilogue.hpp"
#include "ops/rules/shapes.hpp"

namespace tilewright::ops {
namespace {

using core::Expression;
using kernels::Statistics;

constexpr std::string_view kAccumulator = kernels::Epilogue::kAccumulator;
constexpr int kChannels = 1;

using Names = std::vector<std::string_view>;

/// What all norms share. `names` are the operator's own inputs; the epilogue's follow them.
class Norm : public Rule {
 public:
  TensorSpec output(Inputs inputs) const override {
    const TensorSpec& input = *inputs[0];
    require_floating("input", input);
    check_shape(input);
    operands(inputs);
    return laid_out_like(input, input.dtype, input.shape);
  }

  void canonicalize(Inputs /*inputs*/, Arguments& arguments) const override {
    if (epilogue_ == Expression::operand(kAccumulator)) arguments.reset("epilogue");
  }

  std::shared_ptr<const core::Problem> lower(Inputs inputs, Outputs outputs) const override {
    kernels::NormCall call{.input = *inputs[0],
                           .operands = operands(inputs),
                           .outputs = {outputs.begin(), outputs.end()},
                           .epsilon = epsilon_,
                           .epilogue = epilogue_.substitute(
                               {{std::string(kAccumulator), with_weight_and_bias(inputs)}})};
    describe(call);
    return std::make_shared<kernels::NormProblem>(call);
  }

 protected:
  Norm(Names names, const Arguments& arguments)
      : names_(std::move(names)),
        epsilon_(arguments.find<double>("eps").value_or(std::numeric_limits<float>::epsilon())),
        epilogue_(read_epilogue(arguments).value_or(Expression::operand(kAccumulator))) {
    for (const std::string_view name : names_) {
      if (epilogue_.reads(name)) refuse("epilogue cannot read '{}', which the norm applies", name);
    }
    if (epsilon_ < 0 || epsilon_ > std::numeric_limits<float>::max())
      refuse("eps must be finite and not negative, but is {}", epsilon_);
  }

  double epsilon() const { return epsilon_; }

  virtual void check_shape(const TensorSpec& input) const {
    if (input.rank() > kChannels) return;
    refuse("input is {}, but must be [batch, channels, ...]", input.text());
  }
  /// The input's axes that the weight and its kin have: `first` and those after it, up to `end`.
  virtual std::pair<int, int> parameter_axes(const TensorSpec& /*input*/) const {
    return {kChannels, kChannels + 1};
  }
  virtual Expression normalised() const { return Expression::operand(kAccumulator); }
  /// Says which statistics are gathered, and over which axes.
  virtual void describe(kernels::NormCall& call) const = 0;

  static std::vector<int> axes_from(int first, const TensorSpec& input) {
    std::vector<int> axes(input.rank() - first);
    std::iota(axes.begin(), axes.end(), first);
    return axes;
  }

 private:
  Expression with_weight_and_bias(Inputs inputs) const {
    Expression result = normalised();
    for (size_t i = 1; i < names_.size(); ++i) {
      if (inputs[i] == nullptr || (names_[i] != "weight" && names_[i] != "bias")) continue;
      result = Expression::call(names_[i] == "weight" ? "mul" : "add",
                                {result, Expression::operand(names_[i])});
    }
    return result;
  }

  /// All given tensors but the input, checked and broadcast to its shape.
  std::vector<NamedSpec> operands(Inputs inputs) const {
    const TensorSpec& input = *inputs[0];
    const auto [first, end] = parameter_axes(input);
    std::vector<NamedSpec> all;
    size_t slot = 1;
    for (; slot < names_.size(); ++slot) {
      if (inputs[slot] == nullptr) continue;
      TensorSpec spec = *inputs[slot];
      require_floating(names_[slot], spec);
      require_like(names_[slot], spec, spec.dtype,
                   Dims(std::span(input.shape.begin() + first, input.shape.begin() + end)));
      for (int axis = end; axis < input.rank(); ++axis) {
        spec.shape.push_back(1);
        spec.strides.push_back(0);
      }
      all.push_back({std::string(names_[slot]), broadcast(names_[slot], spec, input.shape)});
    }
    for (const std::string& name : epilogue_.operands()) {
      if (name == kAccumulator) continue;
      require_floating(name, *inputs[slot]);
      all.push_back({name, broadcast(name, *inputs[slot++], input.shape)});
    }
    return all;
  }

  Names names_;
  double epsilon_;
  Expression epilogue_;
};

/// Over the last axes: layer norm and RMS norm.
class LayerNorm : public Norm {
 public:
  LayerNorm(Names names, Statistics statistics, const Arguments& arguments)
      : Norm(std::move(names), arguments), statistics_(statistics) {
    const List& shape = arguments.get<List>("normalized_shape");
    if (shape.empty()) refuse("normalized_shape must have at least one extent");
    shape_ = Dims(shape);
  }

 private:
  void check_shape(const TensorSpec& input) const override {
    const int first = input.rank() - shape_.size();
    if (first >= 0 && input.shape.from(first) == shape_) return;
    refuse("input is {}, but must end in normalized_shape={}", input.text(), shape_.text());
  }

  std::pair<int, int> parameter_axes(const TensorSpec& input) const override {
    return {input.rank() - shape_.size(), input.rank()};
  }

  void describe(kernels::NormCall& call) const override {
    call.statistics = statistics_;
    call.line_axes = axes_from(parameter_axes(call.input).first, call.input);
  }

  Statistics statistics_;
  Dims shape_;
};

class GroupNorm : public Norm {
 public:
  GroupNorm(Names names, const Arguments& arguments)
      : Norm(std::move(names), arguments), groups_(arguments.get<int64_t>("num_groups")) {}

 private:
  void check_shape(const TensorSpec& input) const override {
    Norm::check_shape(input);
    if (input.rank() == kMaxRank)
      refuse("input is {}, but may have at most {} axes", input.text(), kMaxRank - 1);
    if (input.shape[kChannels] % groups_ != 0)
      refuse("input has {} channels, which num_groups={} does not divide", input.shape[kChannels],
             groups_);
    if (input.elements() == groups_)
      refuse("input is {}, which has only one value for each group", input.text());
  }

  /// Cuts the channels' axis in two: the groups, and the channels of one.
  void split_channels(TensorSpec& tensor) const {
    const int64_t width = tensor.shape[kChannels] / groups_;
    Dims shape{tensor.shape[0], groups_, width};
    Dims strides{tensor.strides[0], tensor.strides[kChannels] * width, tensor.strides[kChannels]};
    for (int axis = kChannels + 1; axis < tensor.rank(); ++axis) {
      shape.push_back(tensor.shape[axis]);
      strides.push_back(tensor.strides[axis]);
    }
    tensor.shape = shape;
    tensor.strides = strides;
  }

  void describe(kernels::NormCall& call) const override {
    split_channels(call.input);
    for (NamedSpec& operand : call.operands) split_channels(operand.spec);
    for (TensorSpec& output : call.outputs) split_channels(output);
    call.line_axes = axes_from(kChannels + 1, call.input);
  }

  int64_t groups_;
};

class InstanceNorm : public Norm {
 public:
  InstanceNorm(Names names, const Arguments& arguments) : Norm(std::move(names), arguments) {}

 private:
  void check_shape(const TensorSpec& input) const override {
    Norm::check_shape(input);
    if (input.shape.from(kChannels + 1).product() != 1) return;
    refuse("input is {}, but needs more than one spatial element", input.text());
  }

  void describe(kernels::NormCall& call) const override {
    call.line_axes = axes_from(kChannels + 1, call.input);
  }
};

/// For inference, with the running statistics.
class BatchNorm : public Norm {
 public:
  BatchNorm(Names names, const Arguments& arguments) : Norm(std::move(names), arguments) {}

 private:
  Expression normalised() const override {
    const Expression variance = Expression::call(
        "add",
        {Expression::operand("running_var"), Expression::constant(static_cast<float>(epsilon()))});
    return Expression::parse("mul(sub(acc,running_mean),rsqrt(variance))")
        .substitute({{"variance", variance}});
  }

  void describe(kernels::NormCall& call) const override { call.statistics = Statistics::given; }
};

template <class ConcreteRule, class... Settings>
Definition norm(std::string_view name, const Names& inputs,
                const std::vector<Parameter>& parameters, Settings... settings) {
  return with_epilogue({.name = std::string(name),
                        .parameters = parameters,
                        .make_rule = rule<ConcreteRule>(inputs, settings...),
                        .inputs = inputs});
}

}  // namespace

std::vector<Definition> normalization_operators() {
  const Names affine = {"input", "weight", "bias"};
  const Parameter eps{"eps", Type::real, "1e-05"};
  const Parameter shape{"normalized_shape", Type::list, "", 0, std::numeric_limits<int64_t>::max()};
  Definition batch_norm = norm<BatchNorm>(
      "batch_norm", {"input", "running_mean", "running_var", "weight", "bias"}, {eps});
  batch_norm.required_inputs = 3;
  batch_norm.parameters = {eps};
  return {norm<LayerNorm>("layer_norm", affine, {shape, eps}, Statistics::mean_and_variance),
          norm<LayerNorm>("rms_norm", {"input", "weight"}, {shape, {"eps", Type::real, "none"}},
                          Statistics::mean_square),
          norm<GroupNorm>("group_norm", affine, {{"num_groups", Type::integer, "", 1}, eps}),
          norm<InstanceNorm>("instance_norm", affine, {eps}), batch_norm};
}

}  // namespace tilewright::ops
