// What the shape rules have in common.
#pragma once

#include "ops/rules/definition.hpp"
#include "ops/syntax/refusal.hpp"

namespace tilewright::ops {

void require_floating(std::string_view name, const TensorSpec& tensor);
/// Of a sum or a product for which no `dtype` is given.
DType accumulated_dtype(DType input);
/// Refuses a tensor of another dtype or shape.
void require_like(std::string_view name, const TensorSpec& tensor, DType dtype, const Dims& shape);
/// Refuses all but [batch, channels, ...] and [channels, ...]. Returns the channels' axis.
int channel_axis(std::string_view name, const TensorSpec& tensor, int spatial_rank);

/// Counts `axis` from 0. A tensor of rank 0 takes the axes 0 and -1.
int resolve_axis(int64_t axis, const TensorSpec& input);

/// `spec` with `shape`, by PyTorch's rules of broadcasting. Refuses one that does not fit.
TensorSpec broadcast(std::string_view name, const TensorSpec& spec, const Dims& shape);

/// A per-axis parameter's number for `axis`.
inline int64_t on_axis(const List& values, int axis) {
  return values[values.size() == 1 ? 0 : axis];
}
Dims on_axes(const List& values, int axes);

/// A dense tensor with its channels innermost if those of `input` are, and else contiguous.
TensorSpec laid_out_like(const TensorSpec& input, DType dtype, const Dims& shape,
                         int channel_axis = 1);

}  // namespace tilewright::ops
