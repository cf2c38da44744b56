#pragma once

#include <tilewright/dims.hpp>
#include <tilewright/dtype.hpp>

namespace tilewright {

/// No kernel gains from an address that is aligned further.
inline constexpr int kFullAlignment = 16;

/// All that there is to a tensor but its memory.
struct TILEWRIGHT_API TensorSpec {
  DType dtype = DType::f32;
  Dims shape;
  Dims strides;                    ///< in elements, none negative
  int alignment = kFullAlignment;  ///< of the first element's address, in bytes

  static TensorSpec contiguous(DType dtype, const Dims& shape);
  /// Axis 1 innermost; for rank 3 and up.
  static TensorSpec channels_last(DType dtype, const Dims& shape);

  int rank() const { return shape.size(); }
  int64_t elements() const { return shape.product(); }
  /// The elements from the first to the last, gaps included.
  int64_t span() const;
  int64_t span_bytes() const { return span() * size_of(dtype); }
  /// The offset of the element that is number `index` in row-major order.
  int64_t offset_of(int64_t index) const;

  /// Axes of extent 1 may have any stride, so a tensor can be both.
  bool is_contiguous() const;
  bool is_channels_last() const;
  /// Whether two elements may share an address, as they do in a broadcast.
  bool may_overlap_itself() const;

  /// Throws InvalidArgument for a negative extent or stride, or a size that overflows.
  void validate() const;
  /// As a problem line spells it: "f16[2,64,56,56]:channels_last", "f32[8]:strides[2]:align[4]".
  std::string text() const;

  friend bool operator==(const TensorSpec&, const TensorSpec&) = default;
};

}  // namespace tilewright
