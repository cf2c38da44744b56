#include "kernel_sources/convolution/hopper/geometry.hpp"

#include <algorithm>
#include <numeric>

namespace tilewright::kernels::hopper {
namespace {

using core::power_of_two_factor;

constexpr int kSwizzlePeriod = 1024;
constexpr int kBarrierBytes = 1024;  // static shared memory comes out of the same budget
constexpr int kMostStages = 24;
constexpr int kMostBoxStep = 8;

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
  std::vector<Operand*> tensors = {&conv.input, &conv.output};
  if (conv.residual) tensors.push_back(&*conv.residual);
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

// Whether `inner` is contiguous, and all lines along it start at multiples of 16 bytes.
bool has_aligned_lines(const TensorSpec& spec, int inner) {
  for (int axis = 0; axis < spec.rank(); ++axis) {
    const int64_t bytes = spec.strides[axis] * size_of(spec.dtype);
    if (axis != inner && spec.shape[axis] > 1 && (bytes == 0 || bytes % 16 != 0)) return false;
  }
  return spec.strides[inner] == 1 && spec.alignment == kFullAlignment;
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

// The most elements that one aligned store to `tensor` can hold, for tiles of `box`.
int64_t store_width(const Geometry& geometry, const TensorSpec& tensor, const PerAxis& box) {
  const int inner = geometry.planar_output ? 4 : 1;
  if (tensor.strides[inner] != 1) return 1;
  int64_t common = tensor.alignment / geometry.element_bytes;
  const auto divide = [&](int64_t value) { common = power_of_two_factor(value, common); };
  divide(tensor.strides[0]);
  divide(tensor.strides[2]);
  divide(tensor.strides[geometry.planar_output ? 1 : 4]);
  const int64_t width = tensor.shape[4];
  const int64_t run = box[kWidth] * geometry.fold;
  if (geometry.planar_output && run == width && tensor.strides[3] == width &&
      geometry.phases[kHeight].front().output_step == 1) {
    divide(width * std::gcd(box[kHeight], tensor.shape[3]));  // whole rows join up
  } else {
    divide(tensor.strides[3]);
    divide(geometry.planar_output ? std::gcd(run, width) : geometry.conv.output_channels);
  }
  return common;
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
  input_is_ready = has_aligned_lines(conv.input, 1);
  weights_are_ready =
      !conv.backward && has_aligned_lines(conv.weight, 1) && flat_stride(conv.weight);
  const bool blocks_stay_in_groups = conv.groups == 1 || conv.input_channels % 64 == 0;
  input_is_planar = conv.is_pointwise() && blocks_stay_in_groups && element_bytes == 2 &&
                    !input_is_ready && conv.input_pixels() == conv.input.shape[4] &&
                    has_aligned_lines(conv.input, 4);
}

int64_t Geometry::packed_taps() const {
  return conv.axes[0].filter * conv.axes[1].filter * taps[kWidth];
}

Shape Shape::from(const Config& config) {
  return {.row_warpgroups = config["channels"] / 64,
          .column_warpgroups = config["warpgroups"] / (config["channels"] / 64),
          .box = {config["n"], config["d"], config["h"], config["w"]},
          .halo = static_cast<Halo>(config["halo"]),
          .line_bytes = config["line"],
          .split = config["split"]};
}

Config Shape::config() const {
  return {{"channels", 64 * row_warpgroups},
          {"n", box[kImage]},
          {"d", box[kDepth]},
          {"h", box[kHeight]},
          {"w", box[kWidth]},
          {"halo", static_cast<int>(halo)},
          {"line", line_bytes},
          {"warpgroups", row_warpgroups * column_warpgroups},
          {"split", split}};
}

Layout::Layout(const Geometry& geometry, const Target& target, const Shape& shape) {
  if (!lay_out_loads(geometry, shape)) return;
  const Convolution& conv = geometry.conv;
  const int64_t phases = std::ssize(geometry.phases[kDepth]) * std::ssize(geometry.phases[kHeight]);
  tile_rows = 64 * shape.row_warpgroups;
  row_tiles = ceil_div(geometry.rows(), tile_rows);
  channel_blocks = ceil_div(conv.input_channels * geometry.element_bytes, shape.line_bytes);
  tile_count = product(tiles) * row_tiles * conv.groups * phases;
  persistent = shape.split == 1 && tile_count > target.compute_units;
  workgroups = persistent ? std::max(target.compute_units / phases, int64_t{1}) * phases
                          : tile_count * shape.split;
  lay_out_staging(geometry, shape);
  feasible = tile_count * shape.split < INT32_MAX && lay_out_rings(geometry, target, shape);
}

// Taps share a load if their offsets differ by whole strides.
bool Layout::lay_out_loads(const Geometry& geometry, const Shape& shape) {
  for (int axis = 0; axis < kAxes; ++axis) {
    const AxisPhase& phase = geometry.phases[axis].front();
    const int64_t taps = geometry.taps[axis];
    const bool shared =
        axis == kHeight ? shape.halo != Halo::none : axis == kWidth && shape.halo == Halo::both;
    loads[axis] =
        shared ? std::min(taps, phase.stride / std::gcd(phase.stride, phase.dilation)) : taps;
    shift[axis] = loads[axis] * phase.dilation / phase.stride;
    loaded[axis] = shape.box[axis] + (ceil_div(taps, loads[axis]) - 1) * shift[axis];
    tiles[axis] = ceil_div(geometry.outputs[axis], shape.box[axis]);
    if (loaded[axis] > 1 && phase.stride > kMostBoxStep) return false;
    if (!geometry.input_is_planar && (loaded[axis] - 1) * phase.stride >= kMostBoxExtent)
      return false;
  }
  int64_t last_column = 0;
  for (int axis = 0; axis < kAxes; ++axis)
    last_column = last_column * loaded[axis] + shape.box[axis] - 1;
  columns = round_up(ceil_div(last_column + 1, shape.column_warpgroups), 8);
  const int64_t most_shift = product(loaded) - 1 - last_column;
  input_stage_bytes =
      round_up((columns * shape.column_warpgroups + most_shift) * shape.line_bytes, kSwizzlePeriod);
  weight_stage_bytes = 64 * shape.row_warpgroups * shape.line_bytes;
  return columns <= kMostColumns &&
         (!geometry.input_is_planar ||
          product(loaded) % (kPanelPixels * shape.column_warpgroups) == 0);
}

void Layout::lay_out_staging(const Geometry& geometry, const Shape& shape) {
  const Convolution& conv = geometry.conv;
  stage_sums = shape.split > 1 || conv.residual.has_value();
  const int64_t bytes = stage_sums ? 4 : geometry.element_bytes;
  // A cluster has few results for each thread, and so takes narrower ones.
  vector = std::min<int64_t>(shape.split > 1 ? 4 : 16 / geometry.element_bytes,
                             store_width(geometry, conv.output, shape.box));
  if (conv.residual) vector = std::min(vector, store_width(geometry, *conv.residual, shape.box));

  // Lines are an odd number of a quad's stores apart, which spreads a warp over all banks.
  const int64_t pixels = product(shape.box);
  const int64_t unit = geometry.planar_output ? 8 * bytes : 16;
  const int64_t line_bytes = (geometry.planar_output ? pixels * geometry.fold : tile_rows) * bytes;
  staging_pitch = (ceil_div(line_bytes, unit) | 1) * unit;
  staging_bytes = staging_pitch * (geometry.planar_output ? tile_rows / geometry.fold : pixels + 1);
}

// Both rings reach equally far ahead, as far as shared memory allows and the work can use.
bool Layout::lay_out_rings(const Geometry& geometry, const Target& target, const Shape& shape) {
  const int64_t tile_loads = ceil_div(product(loads) * channel_blocks, shape.split);
  const int64_t taps = product(geometry.taps);
  const int64_t tile_steps = ceil_div(taps, product(loads)) * tile_loads;
  const int64_t most = persistent ? kMostStages : std::clamp<int64_t>(tile_steps, 2, kMostStages);
  for (weight_stages = most; weight_stages >= std::min<int64_t>(most, 3); --weight_stages) {
    input_stages = ceil_div((weight_stages - 1) * product(loads), taps) + 1;
    if (!persistent) input_stages = std::min(input_stages, tile_loads);
    if (shared_bytes() + kBarrierBytes <= target.dynamic_shared_bytes) return true;
  }
  return false;
}

int64_t Layout::shared_bytes() const {
  return std::max(ring_bytes(), staging_offset() + staging_bytes) + kSwizzlePeriod;
}

}  // namespace tilewright::kernels::hopper
