// The classes of the gradients that training needs, as docs/operators.md describes them. A
// convolution's backward-input is in operators.hpp.
#pragma once

#include <tilewright/operators.hpp>

namespace tilewright {

struct ConvBackwardWeightOptions {
  Numbers weight_size;
  Numbers stride = 1;
  Padding padding = 0;
  Numbers pads{};
  Numbers dilation = 1;
  int64_t groups = 1;
  bool allow_tf32 = true;
  std::string target{};
  std::optional<int64_t> scratch_limit{};
};

TILEWRIGHT_API std::string items_of(const ConvBackwardWeightOptions& options);

template <class ForwardOptions>
struct PoolBackwardOptions {
  Numbers input_size;
  ForwardOptions forward;
};

TILEWRIGHT_API std::string items_of(const PoolBackwardOptions<AvgPoolOptions>& options);
TILEWRIGHT_API std::string items_of(const PoolBackwardOptions<MaxPoolOptions>& options);
TILEWRIGHT_API std::string items_of(const PoolBackwardOptions<AdaptivePoolOptions>& options);

namespace detail {

template <Name kName, class ForwardOptions = AvgPoolOptions>
using AvgPoolBackward = OneOutput<kName, PoolBackwardOptions<ForwardOptions>>;

template <Name kName, class ForwardOptions = MaxPoolOptions>
struct MaxPoolBackward : Named<kName, PoolBackwardOptions<ForwardOptions>> {
  using Named<kName, PoolBackwardOptions<ForwardOptions>>::Named;

  Tensor operator()(const Tensor& grad_output, const Tensor& indices,
                    const Stream& stream = {}) const {
    return std::move(this->call({grad_output, indices}, stream)[0]);
  }
};

template <Name kName>
struct BackwardWeight : Named<kName, ConvBackwardWeightOptions> {
  using Named<kName, ConvBackwardWeightOptions>::Named;

  Tensor operator()(const Tensor& grad_output, const Tensor& input,
                    const Stream& stream = {}) const {
    return std::move(this->call({grad_output, input}, stream)[0]);
  }
};

template <Name kName>
struct BackwardWeightWithBias : Named<kName, ConvBackwardWeightOptions> {
  using Named<kName, ConvBackwardWeightOptions>::Named;

  std::pair<Tensor, Tensor> operator()(const Tensor& grad_output, const Tensor& input,
                                       const Stream& stream = {}) const {
    std::vector<Tensor> outputs = this->call({grad_output, input}, stream);
    return {std::move(outputs[0]), std::move(outputs[1])};
  }
};

}  // namespace detail

using Conv1dBackwardWeight = detail::BackwardWeight<"conv1d_backward_weight">;
using Conv2dBackwardWeight = detail::BackwardWeight<"conv2d_backward_weight">;
using Conv3dBackwardWeight = detail::BackwardWeight<"conv3d_backward_weight">;
using Conv1dBackwardWeightWithBias =
    detail::BackwardWeightWithBias<"conv1d_backward_weight_with_bias">;
using Conv2dBackwardWeightWithBias =
    detail::BackwardWeightWithBias<"conv2d_backward_weight_with_bias">;
using Conv3dBackwardWeightWithBias =
    detail::BackwardWeightWithBias<"conv3d_backward_weight_with_bias">;

using AvgPool1dBackward = detail::AvgPoolBackward<"avg_pool1d_backward">;
using AvgPool2dBackward = detail::AvgPoolBackward<"avg_pool2d_backward">;
using AvgPool3dBackward = detail::AvgPoolBackward<"avg_pool3d_backward">;
using MaxPool1dBackward = detail::MaxPoolBackward<"max_pool1d_backward">;
using MaxPool2dBackward = detail::MaxPoolBackward<"max_pool2d_backward">;
using MaxPool3dBackward = detail::MaxPoolBackward<"max_pool3d_backward">;
using AdaptiveAvgPool2dBackward =
    detail::AvgPoolBackward<"adaptive_avg_pool2d_backward", AdaptivePoolOptions>;
using AdaptiveMaxPool2dBackward =
    detail::MaxPoolBackward<"adaptive_max_pool2d_backward", AdaptivePoolOptions>;

}  // namespace tilewright
