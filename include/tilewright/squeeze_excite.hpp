// The class of squeeze-and-excite, as docs/operators.md describes it.
#pragma once

#include <tilewright/operators.hpp>

namespace tilewright {

struct SqueezeExciteOptions {
  std::string hidden = "relu(acc)";  ///< the first layer's activation
  Activation activation = Activation::none;
  std::string epilogue{};
  std::string target{};
  std::optional<int64_t> scratch_limit{};
};

TILEWRIGHT_API std::string items_of(const SqueezeExciteOptions& options);

/// An epilogue's own tensors go through `call` or `run`, after these.
struct SqueezeExcite : detail::Named<"squeeze_excite", SqueezeExciteOptions> {
  using Named::Named;

  Tensor operator()(const Tensor& input, const Tensor& hidden_weight, const Tensor& weight,
                    const Tensor& hidden_bias = {}, const Tensor& bias = {},
                    const Tensor& residual = {}, const Stream& stream = {}) const {
    return std::move(call({input, hidden_weight, weight, hidden_bias, bias, residual}, stream)[0]);
  }
};

}  // namespace tilewright
