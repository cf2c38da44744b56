// The classes of the matrix products, as docs/operators.md describes them.
#pragma once

#include <tilewright/operators.hpp>

namespace tilewright {

struct MatmulOptions {
  bool allow_tf32 = false;
  Activation activation = Activation::none;
  bool constant_weight = false;  ///< about the second operand
  std::string epilogue{};
  std::string target{};
  std::optional<int64_t> scratch_limit{};
};

TILEWRIGHT_API std::string items_of(const MatmulOptions& options);

namespace detail {

/// An epilogue's own tensors go through `call` or `run`, after these.
template <Name kName>
struct MatrixProduct : Named<kName, MatmulOptions> {
  using Named<kName, MatmulOptions>::Named;

  Tensor operator()(const Tensor& input, const Tensor& other, const Tensor& bias = {},
                    const Tensor& residual = {}, const Stream& stream = {}) const {
    return std::move(this->call({input, other, bias, residual}, stream)[0]);
  }
};

}  // namespace detail

using Matmul = detail::MatrixProduct<"matmul">;
using Linear = detail::MatrixProduct<"linear">;

}  // namespace tilewright
