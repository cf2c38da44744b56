#include "kernel_sources/convolution/sm90/geometry.hpp"

#include <algorithm>
#include <numeric>

namespace tilewright::kernels::hopper {
namespace {

// The stride of the axes from 2 on taken as one, if they can be.
std::optional<int64_t> flat_stride(const TensorSpec& spec) {
  int64_t stride = 0;
  int64_t inner = 1;
  for (int axis = spec.rank() - 1; axis >= 2; --axis) {
    if (spec.shape[axis] == 1) continue;
    if (inner == 1) stride = spec.strides[axis];
    if (spec.strides[axis] != stride * inner) return std::nullopt;
    inner *= spec.shape[axis];
  }
  return stride;
}

Convolution with_flat_pixels(Convolution conv) {
  const std::vector<Operand*> tensors = conv.images();
  const auto is_flat = [](const Operand* tensor) { return flat_stride(*tensor).has_value(); };
  if (!conv.is_pointwise() || !std::ranges::all_of(tensors, is_flat)) return conv;
  const int64_t pixels = conv.output_pixels();
  for (Operand* tensor : tensors) {
    tensor->strides = {tensor->strides[0], tensor->strides[1], 0, 0, *flat_stride(*tensor)};
    tensor->shape = {tensor->shape[0], tensor->shape[1], 1, 1, pixels};
  }
  conv.axes = {{}, {}, {.input = pixels, .output = pixels}};
  return conv;
}

// One phase whose taps are all the input offsets that any of `phases` reads.
AxisPhase folded(const std::vector<AxisPhase>& phases) {
  std::vector<int64_t> offsets;
  for (const AxisPhase& phase : phases) {
    for (int64_t tap = 0; tap < phase.taps; ++tap) {
      offsets.push_back(phase.first_input + tap * phase.dilation);
    }
  }
  if (offsets.empty()) offsets.push_back(0);
  const auto [first, last] = std::ranges::minmax(offsets);
  int64_t step = 0;
  for (const int64_t offset : offsets) step = std::gcd(step, offset - first);
  step = std::max<int64_t>(step, 1);
  return {phases.front().outputs, 0, 1, (last - first) / step + 1, 0, 1, first, 1, step};
}

}  // namespace

Geometry::Geometry(const Convolution& problem)
    : conv(with_flat_pixels(problem)), element_bytes(size_of(problem.dtype())) {
  phases[kImage] = {{conv.batch, 0, 1, 1, 0, 1, 0, 1, 1}};
  for (int axis = kDepth; axis < kAxes; ++axis) phases[axis] = conv.phases(axis - kDepth);
  if (conv.backward) {
    fold = conv.axes.back().stride;
    phases[kWidth] = {folded(phases[kWidth])};
  }
  for (int axis = 0; axis < kAxes; ++axis) {
    outputs[axis] = phases[axis].front().outputs;
    taps[axis] = std::max<int64_t>(1, std::ranges::max(phases[axis], {}, &AxisPhase::taps).taps);
  }
  planar_output = conv.output.strides[1] != 1 && 64 % fold == 0;
  input_is_ready = sm90::is_tma_readable(conv.input, 1);
  weights_are_ready =
      !conv.backward && sm90::is_tma_readable(conv.weight, 1) && flat_stride(conv.weight);
  const bool blocks_stay_in_groups = conv.groups == 1 || conv.input_channels % 64 == 0;
  input_is_planar = conv.is_pointwise() && blocks_stay_in_groups && element_bytes == 2 &&
                    !input_is_ready && conv.input_pixels() == conv.input.shape[4] &&
                    sm90::is_tma_readable(conv.input, 4);
}

int64_t Geometry::packed_taps() const {
  return conv.axes[0].filter * conv.axes[1].filter * taps[kWidth];
}

}  // namespace tilewright::kernels::hopper
