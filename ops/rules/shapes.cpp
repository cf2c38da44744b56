#include "ops/rules/shapes.hpp"

namespace tilewright::ops {
namespace {

/// Slices of a channels-last tensor count too. One that is also contiguous does not.
bool has_channels_innermost(const TensorSpec& tensor, int channel_axis) {
  if (tensor.rank() < channel_axis + 2) return false;
  if (tensor.shape[channel_axis] == 1 || tensor.strides[channel_axis] != 1) return false;
  return tensor.shape.from(channel_axis + 1).product() > 1 && tensor.elements() > 0;
}

}  // namespace

void require_floating(std::string_view name, const TensorSpec& tensor) {
  if (is_floating(tensor.dtype)) return;
  refuse("{} is {}, but must be f16, bf16 or f32", name, name_of(tensor.dtype));
}

DType accumulated_dtype(DType input) { return is_floating(input) ? input : DType::i64; }

void require_like(std::string_view name, const TensorSpec& tensor, DType dtype, const Dims& shape) {
  if (tensor.dtype == dtype && tensor.shape == shape) return;
  refuse("{} is {}[{}], but must be {}[{}]", name, name_of(tensor.dtype), tensor.shape.text(),
         name_of(dtype), shape.text());
}

int channel_axis(std::string_view name, const TensorSpec& tensor, int spatial_rank) {
  const int axis = tensor.rank() - spatial_rank - 1;
  if (axis == 0 || axis == 1) return axis;
  refuse("{} is {}, but must have {} axes, or {} without a batch", name, tensor.text(),
         spatial_rank + 2, spatial_rank + 1);
}

int resolve_axis(int64_t axis, const TensorSpec& input) {
  const int rank = std::max(input.rank(), 1);
  if (axis < -rank || axis >= rank) {
    refuse("dim {} is out of range for input {}; use {} to {}", axis, input.text(), -rank,
           rank - 1);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

TensorSpec broadcast(std::string_view name, const TensorSpec& spec, const Dims& shape) {
  TensorSpec result{spec.dtype, shape, shape, spec.alignment};
  const int added = shape.size() - spec.rank();
  bool fits = added >= 0;
  for (int axis = 0; fits && axis < shape.size(); ++axis) {
    const int64_t extent = axis < added ? 1 : spec.shape[axis - added];
    fits = extent == 1 || extent == shape[axis];
    result.strides[axis] = extent == 1 ? 0 : spec.strides[axis - added];
  }
  if (!fits) {
    refuse(
        "{} is [{}], which does not broadcast to the output's [{}]; shapes are matched from "
        "their last axes",
        name, spec.shape.text(), shape.text());
  }
  return result;
}

Dims on_axes(const List& values, int axes) {
  return values.size() == 1 ? Dims::filled(axes, values.front()) : Dims(values);
}

TensorSpec laid_out_like(const TensorSpec& input, DType dtype, const Dims& shape,
                         int channel_axis) {
  if (shape.size() != input.rank() || !has_channels_innermost(input, channel_axis)) {
    return TensorSpec::contiguous(dtype, shape);
  }
  if (channel_axis == 1) return TensorSpec::channels_last(dtype, shape);
  Dims batched{1};
  for (const int64_t extent : shape) batched.push_back(extent);
  return {dtype, shape, TensorSpec::channels_last(dtype, batched).strides.from(1)};
}

}  // namespace tilewright::ops
