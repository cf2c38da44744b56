#include <tilewright/error.hpp>
#include <tilewright/tensor_spec.hpp>

#include <fmt/format.h>

#include <bit>
#include <numeric>

namespace tilewright {
namespace {

// Far beyond any memory, and far enough below 2^63 for sums of a few tensors' sizes.
constexpr int64_t kMostBytes = int64_t{1} << 56;

// Axis `step` of the order in which axes get their strides, innermost first.
int axis_from_inside(int step, int rank, bool channels_last) {
  if (!channels_last || step == rank - 1) return rank - 1 - step;
  return step == 0 ? 1 : rank - step;
}

TensorSpec dense(DType dtype, const Dims& shape, bool channels_last) {
  TensorSpec spec{.dtype = dtype, .shape = shape, .strides = shape};
  int64_t stride = 1;
  for (int step = 0; step < shape.size(); ++step) {
    const int axis = axis_from_inside(step, shape.size(), channels_last);
    spec.strides[axis] = stride;
    if (__builtin_mul_overflow(stride, std::max<int64_t>(shape[axis], 1), &stride)) {
      throw InvalidArgument(fmt::format("the product of [{}] overflows 64 bits", shape.text()));
    }
  }
  return spec;
}

bool is_dense(const TensorSpec& spec, bool channels_last) {
  if (spec.elements() == 0) return true;
  int64_t stride = 1;
  for (int step = 0; step < spec.rank(); ++step) {
    const int axis = axis_from_inside(step, spec.rank(), channels_last);
    if (spec.shape[axis] != 1 && spec.strides[axis] != stride) return false;
    stride *= spec.shape[axis];
  }
  return true;
}

}  // namespace

TensorSpec TensorSpec::contiguous(DType dtype, const Dims& shape) {
  return dense(dtype, shape, false);
}

TensorSpec TensorSpec::channels_last(DType dtype, const Dims& shape) {
  if (shape.size() < 3) {
    throw InvalidArgument(
        fmt::format("channels_last needs at least 3 axes, and [{}] has fewer", shape.text()));
  }
  return dense(dtype, shape, true);
}

int64_t TensorSpec::span() const {
  if (elements() == 0) return 0;
  int64_t last = 0;
  for (int axis = 0; axis < rank(); ++axis) {
    int64_t reach = 0;
    if (__builtin_mul_overflow(shape[axis] - 1, strides[axis], &reach) ||
        __builtin_add_overflow(last, reach, &last) || last >= kMostBytes / size_of(dtype)) {
      throw InvalidArgument(fmt::format("{} is larger than any memory", text()));
    }
  }
  return last + 1;
}

int64_t TensorSpec::offset_of(int64_t index) const {
  int64_t offset = 0;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    offset += index % shape[axis] * strides[axis];
    index /= shape[axis];
  }
  return offset;
}

bool TensorSpec::is_contiguous() const { return is_dense(*this, false); }

bool TensorSpec::is_channels_last() const { return rank() >= 3 && is_dense(*this, true); }

bool TensorSpec::may_overlap_itself() const {
  if (elements() == 0) return false;
  Dims order = shape;
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return strides[a] < strides[b]; });
  int64_t reach = 0;
  for (const int axis : order) {
    if (shape[axis] == 1) continue;
    if (strides[axis] <= reach) return true;
    reach += (shape[axis] - 1) * strides[axis];
  }
  return false;
}

void TensorSpec::validate() const {
  const auto refuse = [&](std::string_view cause) {
    throw InvalidArgument(fmt::format("a tensor of shape [{}] and strides [{}] {}", shape.text(),
                                      strides.text(), cause));
  };
  const auto is_negative = [](int64_t value) { return value < 0; };
  if (strides.size() != shape.size()) refuse("needs one stride for each axis");
  if (std::ranges::any_of(shape, is_negative)) refuse("has a negative extent");
  if (std::ranges::any_of(strides, is_negative)) refuse("has a negative stride; copy it first");
  if (alignment < size_of(dtype) || alignment > kFullAlignment ||
      !std::has_single_bit(static_cast<unsigned>(alignment))) {
    refuse(fmt::format("is aligned to {} bytes; {} needs a power of two from {} to {}", alignment,
                       name_of(dtype), size_of(dtype), kFullAlignment));
  }
  // An empty tensor's other extents still get multiplied, in strides and in kernels' plans.
  if (contiguous(dtype, shape).span() >= kMostBytes || span() >= kMostBytes) refuse("is too large");
}

std::string TensorSpec::text() const {
  std::string result = fmt::format("{}[{}]", name_of(dtype), shape.text());
  if (!is_contiguous()) {
    Dims telling = strides;
    for (int axis = 0; axis < rank(); ++axis) {
      if (shape[axis] == 1) telling[axis] = 0;
    }
    result += is_channels_last() ? ":channels_last" : fmt::format(":strides[{}]", telling.text());
  }
  if (alignment != kFullAlignment) result += fmt::format(":align[{}]", alignment);
  return result;
}

}  // namespace tilewright
