// The class of a pointwise and a depthwise convolution in one, as docs/operators.md describes it.
#pragma once

#include <tilewright/operators.hpp>

namespace tilewright {

struct ExpandedConvOptions {
  Numbers stride = 1;
  Numbers pads = 0;                  ///< one for all sides, or top, left, bottom and right
  std::string hidden = "relu(acc)";  ///< the pointwise layer's activation
  Activation activation = Activation::none;
  std::string epilogue{};
  std::string target{};
  std::optional<int64_t> scratch_limit{};
};

TILEWRIGHT_API std::string items_of(const ExpandedConvOptions& options);

/// An epilogue's own tensors go through `call` or `run`, after these.
struct ExpandedConv2d : detail::Named<"expanded_conv2d", ExpandedConvOptions> {
  using Named::Named;

  Tensor operator()(const Tensor& input, const Tensor& hidden_weight, const Tensor& weight,
                    const Tensor& hidden_bias = {}, const Tensor& bias = {},
                    const Tensor& residual = {}, const Stream& stream = {}) const {
    return std::move(call({input, hidden_weight, weight, hidden_bias, bias, residual}, stream)[0]);
  }
};

}  // namespace tilewright
