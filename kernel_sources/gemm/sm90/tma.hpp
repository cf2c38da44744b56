// Tensor maps, which tell TMA a tensor's layout and the box that one load takes.
#pragma once

#include "kernel_sources/library.hpp"

namespace tilewright::kernels::gemm::sm90 {

/// TMA's limits on a box: along each axis, the elements that it spans and its step.
constexpr int kMostBoxExtent = 256;
constexpr int kMostBoxStep = 8;

/// A tensor that TMA can read: the first axis is contiguous, and all else is aligned to 16 bytes.
struct TmaTensor {
  static TmaTensor dense(const Place& place, const Dims& shape);
  /// Those axes of `tensor`, innermost first.
  static TmaTensor of(const Operand& tensor, const Dims& axes);

  /// For boxes of `box` elements, `steps` apart. A box's first axis is one swizzled line.
  TwTensorMap map(DType dtype, const Dims& box, const Dims& steps) const;

  Place place;
  Dims shape, strides;  ///< in elements, innermost first
};

/// Whether TMA can read the tensor with `inner` as its first axis.
bool is_tma_readable(const TensorSpec& tensor, int inner);

}  // namespace tilewright::kernels::gemm::sm90
