#include "kernel_sources/convolution/sm90/geometry.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "kernel_sources/gemm/sm90/gemm.hpp"

namespace tilewright::kernels::hopper {
namespace {

// The stride of the pixels taken as one axis, if they can be: those of an image, or of all.
std::optional<int64_t> flat_stride(const TensorSpec& spec, bool with_batch = false) {
  int64_t stride = 0;
  int64_t inner = 1;
  for (const int axis : {4, 3, 2, 0}) {
    if (spec.shape[axis] == 1 || (axis == 0 && !with_batch)) continue;
    if (inner == 1) stride = spec.strides[axis];
    if (spec.strides[axis] != stride * inner) return std::nullopt;
    inner *= spec.shape[axis];
  }
  return stride;
}

bool is_flat(Convolution& conv, bool with_batch) {
  return conv.is_pointwise() && std::ranges::all_of(conv.images(), [&](const Operand* tensor) {
           return flat_stride(*tensor, with_batch).has_value();
         });
}

void flatten(Convolution& conv, bool with_batch) {
  const int64_t pixels = conv.output_pixels() * (with_batch ? std::exchange(conv.batch, 1) : 1);
  for (Operand* tensor : conv.images()) {
    tensor->strides = {with_batch ? 0 : tensor->strides[0], tensor->strides[1], 0, 0,
                       *flat_stride(*tensor, with_batch)};
    tensor->shape = {conv.batch, tensor->shape[1], 1, 1, pixels};
  }
  conv.axes = {{}, {}, {.input = pixels, .output = pixels}};
}

// A phase as `count` of them, which take its outputs in turn.
std::vector<AxisPhase> interleaved(const AxisPhase& whole, int64_t count) {
  std::vector<AxisPhase> phases(count, whole);
  for (int64_t i = 0; i < count; ++i) {
    phases[i].outputs = ceil_div(whole.outputs - i, count);
    phases[i].first_input += i * whole.stride;
    phases[i].stride *= count;
  }
  return phases;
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
  return {phases.front().outputs, 0,   1, (last - first) / step + 1, 0, 1, first,
          phases.front().stride,  step};
}

}  // namespace

Geometry::Geometry(const Convolution& problem, int64_t fold)
    : conv(problem),
      fold(fold),
      element_bytes(size_of(problem.dtype())),
      moved_bytes(problem.bytes_moved()) {
  constexpr int64_t kMostFlatPixels = 1 << 30;
  batch_is_flat = conv.input.strides[1] == 1 && is_flat(conv, true) &&
                  conv.batch * conv.output_pixels() <= kMostFlatPixels;
  if (is_flat(conv, false)) flatten(conv, batch_is_flat);
  phases[kImage] = {{conv.batch, 0, 1, 1, 0, 1, 0, 1, 1}};
  for (int axis = kDepth; axis < kAxes; ++axis) phases[axis] = conv.phases(axis - kDepth);
  std::vector<AxisPhase>& width = phases[kWidth];
  if (fold > 1) width = {folded(width.size() > 1 ? width : interleaved(width.front(), fold))};
  for (int axis = 0; axis < kAxes; ++axis) {
    outputs[axis] = phases[axis].front().outputs;
    taps[axis] = std::max<int64_t>(1, std::ranges::max(phases[axis], {}, &AxisPhase::taps).taps);
  }
  planar_output = conv.output.strides[1] != 1 && 64 % fold == 0;
  input_is_ready = sm90::is_tma_readable(conv.input, 1);
  const bool has_tma_weights =
      fold == 1 && sm90::is_tma_readable(conv.weight, 1) && flat_stride(conv.weight);
  weights_are_transposed = has_tma_weights && conv.backward && element_bytes == 2;
  weights_are_ready = has_tma_weights && (!conv.backward || weights_are_transposed);
  const bool blocks_stay_in_groups = conv.groups == 1 || conv.input_channels % 64 == 0;
  input_is_planar = conv.is_pointwise() && blocks_stay_in_groups && element_bytes == 2 &&
                    !input_is_ready && conv.input_pixels() == conv.input.shape[4] &&
                    sm90::is_tma_readable(conv.input, 4);
}

int64_t Geometry::packed_taps() const {
  return conv.axes[0].filter * conv.axes[1].filter * packed_width();
}

bool Geometry::has_axis(int axis) const {
  if (axis == kImage) return !batch_is_flat;
  const ConvolutionAxis& spatial = conv.axes[axis - kDepth];
  return axis == kWidth || spatial.input > 1 || spatial.output > 1 || spatial.filter > 1;
}

bool Geometry::takes_lines_of(int bytes) const {
  if (input_is_planar) return bytes == 128;
  return conv.groups == 1 || conv.input_channels * element_bytes % bytes == 0;
}

std::string obstacle_to_boxes(const Convolution& conv, const Target& target) {
  if (!target.is_hopper()) return "it needs Hopper's wgmma";
  if (!conv.may_use_matrix_units()) return "allow_tf32 is false";
  if (conv.spatial_rank() > 3) return "it takes at most three spatial axes";
  if (conv.input.elements() == 0) return "the input is empty";
  const int64_t channel_bytes = conv.input_channels * size_of(conv.dtype());
  if (channel_bytes < 16) return "too few input channels for the matrix units";
  if (conv.groups > 1 && channel_bytes % 32 != 0) {
    return "a group's channels are not a multiple of 32 bytes";
  }
  const auto is_far = [&](const ConvolutionAxis& axis) {
    return std::max({axis.pad_before, axis.pad_after, axis.dilation, axis.filter}) > (1 << 12) ||
           axis.stride > 16 || (conv.backward && axis.stride > axis.output);
  };
  if (std::ranges::any_of(conv.axes, is_far)) return "a stride, pad or filter is too large";
  if (std::max({conv.input_pixels(), conv.output_pixels(), conv.batch, conv.input.shape[1],
                conv.output.shape[1]}) > (1 << 26)) {
    return "an extent is beyond TMA's coordinates";
  }
  return {};
}

std::vector<int64_t> folds_of(const Convolution& conv) {
  const ConvolutionAxis& width = conv.axes.back();
  if (conv.backward && width.stride > 1) {
    // Without a fold, the phases of a row are stored one by one.
    if (conv.output.strides[1] != 1) return {width.stride};
    return {width.stride, 1};
  }
  // Few channels leave rows of the wgmma empty. Neighbouring pixels fill them, and share taps.
  std::vector<int64_t> folds = {1};
  const bool shares_taps = width.filter > 1 && width.stride == 1 && width.dilation == 1;
  for (int64_t fold = 2; shares_taps && fold <= sm90::kMostBoxStep; fold *= 2) {
    if (fold * conv.output_channels <= sm90::kWgmmaM) folds.push_back(fold);
  }
  return folds;
}

}  // namespace tilewright::kernels::hopper
