#include "kernel_sources/gemm/sm90/tma.hpp"

namespace tilewright::kernels::gemm::sm90 {

TmaTensor TmaTensor::dense(const Place& place, const Dims& shape) {
  Dims strides = {1};
  for (int axis = 0; axis + 1 < shape.size(); ++axis) {
    strides.push_back(strides.back() * shape[axis]);
  }
  return {place, shape, strides};
}

TmaTensor TmaTensor::of(const Operand& tensor, const Dims& axes) {
  TmaTensor result{tensor, {}, {}};
  for (const int64_t axis : axes) {
    result.shape.push_back(tensor.shape[axis]);
    result.strides.push_back(tensor.strides[axis]);
  }
  return result;
}

TwTensorMap TmaTensor::map(DType dtype, const Dims& box, const Dims& steps) const {
  const int64_t element_bytes = size_of(dtype);
  TwTensorMap map{.element_bytes = static_cast<uint32_t>(element_bytes),
                  .rank = static_cast<uint32_t>(box.size()),
                  .swizzle_bytes = static_cast<uint32_t>(box[0] * element_bytes)};
  uint64_t inner_bytes = element_bytes;
  for (int axis = 0; axis < box.size(); ++axis) {
    map.extents[axis] = shape[axis];
    // An axis of extent 1 needs a valid stride too.
    map.byte_strides[axis] =
        shape[axis] > 1 ? strides[axis] * element_bytes : round_up(inner_bytes, 16);
    inner_bytes = map.byte_strides[axis] * map.extents[axis];
    map.steps[axis] = box[axis] > 1 ? steps[axis] : 1;
    map.box[axis] = (box[axis] - 1) * map.steps[axis] + 1;
  }
  return map;
}

bool is_tma_readable(const TensorSpec& tensor, int inner) {
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t bytes = tensor.strides[axis] * size_of(tensor.dtype);
    if (axis != inner && tensor.shape[axis] > 1 && (bytes == 0 || bytes % 16 != 0)) return false;
  }
  return tensor.strides[inner] == 1 && tensor.alignment == kFullAlignment;
}

}  // namespace tilewright::kernels::gemm::sm90
