#include "kernel_sources/convolution/implicit_gemm/layout.hpp"

#include <algorithm>
#include <utility>

namespace tilewright::kernels::implicit_gemm {
namespace {

using core::power_of_two_factor;

int aligned_elements(const TensorSpec& tensor) {
  return std::min<int>(pack_of(tensor.dtype), tensor.alignment / size_of(tensor.dtype));
}

/// The widest vector along `axes`, innermost first, as far as they are dense.
int vector_along(const TensorSpec& tensor, std::initializer_list<int> axes) {
  Dims other_strides = tensor.strides;
  int64_t length = 1;
  for (const int axis : axes) {
    if (tensor.shape[axis] > 1 && tensor.strides[axis] != length) break;
    length *= tensor.shape[axis];
    other_strides[axis] = 0;
  }
  int64_t vector = power_of_two_factor(length, aligned_elements(tensor));
  for (const int64_t stride : other_strides) vector = power_of_two_factor(stride, vector);
  return static_cast<int>(vector);
}

bool is_dense_along(const TensorSpec& tensor, std::initializer_list<int> axes) {
  int64_t length = 1;
  for (const int axis : axes) {
    if (tensor.shape[axis] > 1 && tensor.strides[axis] != length) return false;
    length *= tensor.shape[axis];
  }
  return true;
}

}  // namespace

Geometry Geometry::of(const Convolution& conv) {
  return {conv.batch,
          conv.groups,
          conv.input_channels,
          conv.along_axes(&ConvolutionAxis::input),
          {conv.phases(0), conv.phases(1), conv.phases(2)}};
}

Geometry Geometry::identity(const Convolution& conv) {
  Geometry geometry = of(conv);
  for (int axis = 0; axis < 3; ++axis) {
    geometry.phases[axis] = {{.outputs = conv.axes[axis].input,
                              .output_step = 1,
                              .taps = 1,
                              .stride = 1,
                              .dilation = 1}};
  }
  return geometry;
}

Geometry Geometry::folded() const {
  Geometry geometry = *this;
  geometry.channels *= std::exchange(geometry.phases[2][0].taps, 1);
  return geometry;
}

int64_t Geometry::gemms() const {
  return groups * std::ssize(phases[0]) * std::ssize(phases[1]) * std::ssize(phases[2]);
}

int64_t Geometry::most_taps() const {
  int64_t taps = 1;
  for (const auto& axis : phases) taps *= std::ranges::max(axis, {}, &AxisPhase::taps).taps;
  return taps;
}

int64_t Geometry::all_taps() const {
  int64_t product = 1;
  for (const auto& axis : phases) {
    int64_t taps = 0;
    for (const AxisPhase& phase : axis) taps += phase.taps;
    product *= taps;
  }
  return product;
}

Dims Geometry::along_axes(int64_t AxisPhase::* field) const {
  return {phases[0][0].*field, phases[1][0].*field, phases[2][0].*field};
}

std::vector<int64_t> Geometry::table(int64_t AxisPhase::* field) const {
  std::vector<int64_t> values;
  for (const auto& axis : phases) {
    for (const AxisPhase& phase : axis) values.push_back(phase.*field);
  }
  return values;
}

std::pair<int64_t, int64_t> Geometry::reach(int axis) const {
  int64_t first = 0;
  int64_t last = 0;
  for (const AxisPhase& phase : phases[axis]) {
    first = std::min(first, phase.first_input);
    last = std::max(last, phase.first_input + (pixels(axis) - 1) * phase.stride +
                              (phase.taps - 1) * phase.dilation);
  }
  return {first, last};
}

bool Geometry::is_padded(int axis) const {
  const auto [first, last] = reach(axis);
  return first < 0 || last >= input_extents[axis];
}

double Geometry::padding_share(int axis) const {
  const AxisPhase& phase = phases[axis][0];
  if (phase.taps < 2) return 0;
  const auto [first, last] = reach(axis);
  const int64_t outside = -first + std::max<int64_t>(0, last + 1 - input_extents[axis]);
  // The outermost taps are outside for that many pixels, and those between them for fewer.
  return std::min(
      1.0, static_cast<double>(outside) / 3 / static_cast<double>(phase.outputs * phase.stride));
}

InputView InputView::of(const Convolution& conv) {
  return {conv.input, conv.input.strides, conv.input_channels * conv.input.strides[1],
          implicit_gemm::channel_vector(conv.input, conv.input_channels)};
}

InputView InputView::repacked(const Convolution& conv, const Place& place, int64_t line) {
  const int64_t row = conv.axes[2].input * line;
  const int64_t plane = conv.axes[1].input * row;
  const int64_t image = conv.axes[0].input * plane;
  return {place, {image, 1, plane, row, line}, conv.batch * image, pack_of(conv.dtype())};
}

std::optional<TermOrder> TermOrder::of_weight(const Convolution& conv, int tile_k) {
  if (conv.backward) return std::nullopt;
  const int pack = pack_of(conv.dtype());
  const int64_t channels = conv.input_channels;
  if (is_dense_along(conv.weight, {1, 4, 3, 2})) {
    if (conv.taps() == 1) return TermOrder{tile_k, tile_k, pack};
    return TermOrder{tile_k, channels, static_cast<int>(power_of_two_factor(channels, pack))};
  }
  if (is_dense_along(conv.weight, {4, 3, 2, 1})) return TermOrder{tile_k, 1, 1};
  return std::nullopt;
}

TermOrder TermOrder::of_input(const Geometry& geometry, const InputView& input, DType dtype,
                              int tile_k) {
  const int64_t channels = geometry.channels;
  const auto wastes_little = [&](int block) {
    return round_up(channels, block) * 4 <= channels * 5;
  };
  int run = pack_of(dtype);
  if (wastes_little(tile_k) || geometry.most_taps() == 1) return {tile_k, tile_k, run};
  while (run > input.channel_vector && !wastes_little(run)) run /= 2;
  // With one channel to a block, neighbouring terms are neighbouring pixels.
  if (run == 1 && !input.has_channels_innermost()) return {tile_k, 1, 1};
  return {tile_k, round_up(channels, run), run};
}

int64_t TermOrder::steps(const Geometry& geometry, int64_t taps) const {
  return ceil_div(round_up(geometry.channels, channel_block) * taps, tile_k);
}

int64_t TermOrder::padded_terms(const Geometry& geometry) const {
  return std::max<int64_t>(1, steps(geometry, geometry.most_taps())) * tile_k;
}

bool TermOrder::has_padding_terms(const Geometry& geometry) const {
  if (geometry.channels % channel_block != 0) return true;
  const int64_t least_taps = geometry.gemms() == geometry.groups ? geometry.most_taps() : 1;
  return geometry.channels * least_taps % tile_k != 0;
}

bool padding_overflows(const Convolution& conv, const Geometry& geometry, const InputView& input) {
  double farthest = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const auto [first, last] = geometry.reach(axis);
    farthest += static_cast<double>(last - first) * static_cast<double>(input.strides[2 + axis]);
  }
  return farthest > (has_wide_indices(conv) ? 0x1p61 : 0x1p30);
}

int pixel_vector(const TensorSpec& tensor) { return vector_along(tensor, {4, 3, 2}); }

int channel_vector(const TensorSpec& tensor, int64_t group_channels) {
  return static_cast<int>(power_of_two_factor(group_channels, vector_along(tensor, {1})));
}

int term_vector(const Convolution& conv) {
  const int64_t terms = conv.input_channels * conv.taps();
  return static_cast<int>(power_of_two_factor(
      conv.weight.strides[0], power_of_two_factor(terms, aligned_elements(conv.weight))));
}

}  // namespace tilewright::kernels::implicit_gemm
