// A class for each operator. Each is an Operator, and so also has `run` for the caller's outputs.
#pragma once

#include <tilewright/operator.hpp>
#include <tilewright/options.hpp>
#include <tilewright/tiling.hpp>

#include <algorithm>
#include <utility>

namespace tilewright {
namespace detail {

template <size_t Size>
struct Name {
  constexpr Name(const char (&name)[Size]) { std::copy_n(name, Size, text); }
  char text[Size]{};
};

template <Name kName, class OptionsType>
class Named : public Operator {
 public:
  using Options = OptionsType;

  explicit Named(const Options& options = {}, std::optional<Runtime> runtime = {})
      : Operator(kName.text + items_of(options), std::move(runtime)) {}
};

template <Name kName, class Options>
struct OneOutput : Named<kName, Options> {
  using Named<kName, Options>::Named;

  Tensor operator()(const Tensor& input, const Stream& stream = {}) const {
    return std::move(this->call(input, stream)[0]);
  }
};

template <Name kName, class Options>
struct TwoOutputs : Named<kName, Options> {
  using Named<kName, Options>::Named;

  std::pair<Tensor, Tensor> operator()(const Tensor& input, const Stream& stream = {}) const {
    std::vector<Tensor> outputs = this->call(input, stream);
    return {std::move(outputs[0]), std::move(outputs[1])};
  }
};

template <Name kName, class Options>
struct Convolution : Named<kName, Options> {
  using Named<kName, Options>::Named;

  Tensor operator()(const Tensor& input, const Tensor& weight, const Tensor& bias = {},
                    const Tensor& residual = {}, const Stream& stream = {}) const {
    return std::move(this->call({input, weight, bias, residual}, stream)[0]);
  }

  /// What a call with these tensors would run.
  ConvolutionTiling tiling(const Tensor& input, const Tensor& weight, const Tensor& bias = {},
                           const Tensor& residual = {}) const {
    return convolution_tiling(*this, {input, weight, bias, residual});
  }
};

}  // namespace detail

using Conv1d = detail::Convolution<"conv1d", ConvOptions>;
using Conv2d = detail::Convolution<"conv2d", ConvOptions>;
using Conv3d = detail::Convolution<"conv3d", ConvOptions>;
using OnnxConv = detail::Convolution<"onnx_conv", OnnxConvOptions>;
using Conv1dBackwardInput = detail::Convolution<"conv1d_backward_input", ConvBackwardInputOptions>;
using Conv2dBackwardInput = detail::Convolution<"conv2d_backward_input", ConvBackwardInputOptions>;
using Conv3dBackwardInput = detail::Convolution<"conv3d_backward_input", ConvBackwardInputOptions>;

using AvgPool1d = detail::OneOutput<"avg_pool1d", AvgPoolOptions>;
using AvgPool2d = detail::OneOutput<"avg_pool2d", AvgPoolOptions>;
using AvgPool3d = detail::OneOutput<"avg_pool3d", AvgPoolOptions>;
using MaxPool1d = detail::OneOutput<"max_pool1d", MaxPoolOptions>;
using MaxPool2d = detail::OneOutput<"max_pool2d", MaxPoolOptions>;
using MaxPool3d = detail::OneOutput<"max_pool3d", MaxPoolOptions>;
using MaxPool1dWithIndices = detail::TwoOutputs<"max_pool1d_with_indices", MaxPoolOptions>;
using MaxPool2dWithIndices = detail::TwoOutputs<"max_pool2d_with_indices", MaxPoolOptions>;
using MaxPool3dWithIndices = detail::TwoOutputs<"max_pool3d_with_indices", MaxPoolOptions>;
using AdaptiveAvgPool2d = detail::OneOutput<"adaptive_avg_pool2d", AdaptivePoolOptions>;
using AdaptiveMaxPool2d = detail::OneOutput<"adaptive_max_pool2d", AdaptivePoolOptions>;
using AdaptiveMaxPool2dWithIndices =
    detail::TwoOutputs<"adaptive_max_pool2d_with_indices", AdaptivePoolOptions>;

struct MeanPooling : detail::OneOutput<"mean_pooling", MeanPoolingOptions> {
  using OneOutput::OneOutput;
  using OneOutput::operator();

  Tensor operator()(const Tensor& input, const Tensor& offsets, const Tensor& indices,
                    const Stream& stream = {}) const {
    return std::move(call({input, offsets, indices}, stream)[0]);
  }
};

using Sum = detail::OneOutput<"sum", SumOptions>;
using Mean = detail::OneOutput<"mean", SumOptions>;
using Prod = detail::OneOutput<"prod", SumOptions>;
using Amax = detail::OneOutput<"amax", ReductionOptions>;
using Amin = detail::OneOutput<"amin", ReductionOptions>;
using Var = detail::OneOutput<"var", VarianceOptions>;
using Std = detail::OneOutput<"std", VarianceOptions>;
using VarMean = detail::TwoOutputs<"var_mean", VarianceOptions>;
using Argmax = detail::OneOutput<"argmax", ReductionOptions>;
using Argmin = detail::OneOutput<"argmin", ReductionOptions>;
using Logsumexp = detail::OneOutput<"logsumexp", ReductionOptions>;
using VectorNorm = detail::OneOutput<"vector_norm", NormOptions>;
using All = detail::OneOutput<"all", ReductionOptions>;
using Any = detail::OneOutput<"any", ReductionOptions>;
using CountNonzero = detail::OneOutput<"count_nonzero", DimOptions>;

using Softmax = detail::OneOutput<"softmax", SoftmaxOptions>;
using LogSoftmax = detail::OneOutput<"log_softmax", SoftmaxOptions>;
using Cumsum = detail::OneOutput<"cumsum", DimOptions>;
using Cumprod = detail::OneOutput<"cumprod", DimOptions>;

}  // namespace tilewright
