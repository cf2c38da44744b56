// The classes of the norms, as docs/operators.md describes them.
#pragma once

#include <tilewright/operators.hpp>

namespace tilewright {

struct LayerNormOptions {
  Numbers normalized_shape;
  std::optional<double> eps{};  ///< 1e-5; for RmsNorm, 2^-23
  std::string epilogue{};
  std::string target{};
  std::optional<int64_t> scratch_limit{};
};

struct GroupNormOptions {
  int64_t num_groups;
  double eps = 1e-5;
  std::string epilogue{};
  std::string target{};
  std::optional<int64_t> scratch_limit{};
};

/// Of InstanceNorm and BatchNorm.
struct ChannelNormOptions {
  double eps = 1e-5;
  std::string epilogue{};  ///< not for BatchNorm
  std::string target{};
  std::optional<int64_t> scratch_limit{};
};

TILEWRIGHT_API std::string items_of(const LayerNormOptions& options);
TILEWRIGHT_API std::string items_of(const GroupNormOptions& options);
TILEWRIGHT_API std::string items_of(const ChannelNormOptions& options);

namespace detail {

/// An epilogue's own tensors go through `call` or `run`, after these.
template <Name kName, class Options>
struct Norm : Named<kName, Options> {
  using Named<kName, Options>::Named;

  Tensor operator()(const Tensor& input, const Tensor& weight = {}, const Tensor& bias = {},
                    const Stream& stream = {}) const {
    return std::move(this->call({input, weight, bias}, stream)[0]);
  }
};

}  // namespace detail

using LayerNorm = detail::Norm<"layer_norm", LayerNormOptions>;
using GroupNorm = detail::Norm<"group_norm", GroupNormOptions>;
using InstanceNorm = detail::Norm<"instance_norm", ChannelNormOptions>;

struct RmsNorm : detail::Named<"rms_norm", LayerNormOptions> {
  using Named::Named;

  Tensor operator()(const Tensor& input, const Tensor& weight = {},
                    const Stream& stream = {}) const {
    return std::move(call({input, weight}, stream)[0]);
  }
};

struct BatchNorm : detail::Named<"batch_norm", ChannelNormOptions> {
  using Named::Named;

  Tensor operator()(const Tensor& input, const Tensor& running_mean, const Tensor& running_var,
                    const Tensor& weight = {}, const Tensor& bias = {},
                    const Stream& stream = {}) const {
    return std::move(call({input, running_mean, running_var, weight, bias}, stream)[0]);
  }
};

}  // namespace tilewright
