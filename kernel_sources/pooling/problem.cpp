#include "kernel_sources/pooling/problem.hpp"

#include <algorithm>
#include <numeric>

#include "core/base/math.hpp"

namespace tilewright::kernels {
namespace {

constexpr int kRank = 2 + PoolingProblem::kAxes;

/// The axes `sources` of `spec`, where -1 stands for a new one. Those of extent 1 get stride 0.
TensorSpec rearranged(const TensorSpec& spec, const std::array<int, kRank>& sources) {
  TensorSpec result = spec;
  result.shape = Dims::filled(kRank, 1);
  result.strides = Dims::filled(kRank, 0);
  for (int axis = 0; axis < kRank; ++axis) {
    if (sources[axis] < 0 || spec.shape[sources[axis]] == 1) continue;
    result.shape[axis] = spec.shape[sources[axis]];
    result.strides[axis] = spec.strides[sources[axis]];
  }
  return result;
}

TensorSpec with_five_axes(const TensorSpec& spec, int spatial_rank) {
  const int channels = spec.rank() - spatial_rank - 1;
  std::array<int, kRank> sources = {channels - 1, channels, -1, -1, -1};
  std::iota(sources.end() - spatial_rank, sources.end(), channels + 1);
  return rearranged(spec, sources);
}

/// [batch, seq, heads, dim] as channels-last rows. Heads count as channels where `joined`.
TensorSpec as_chunked_rows(TensorSpec spec, bool joined) {
  if (!joined) return rearranged(spec, {0, 3, -1, 2, 1});
  spec.shape[3] *= spec.shape[2];
  return rearranged(spec, {0, 3, -1, -1, 1});
}

bool has_joinable_heads(const TensorSpec& spec) {
  return spec.strides[2] == spec.shape[3] * spec.strides[3];
}

/// Clears what has no effect, so that a huge stride or dilation does not reach a kernel.
PoolingAxis simplified(PoolingAxis axis) {
  constexpr int64_t kHuge = 1 << 20;
  if (axis.window == 1) axis.dilation = 1;
  if (axis.output == 1 && axis.stride > kHuge) axis.stride = axis.reach();
  return axis;
}

PoolingAxis adaptive_axis(int64_t input, int64_t output) {
  if (output == 0 || input == 0) return {.input = input, .output = output};
  if (input % output == 0) {
    return {.input = input, .output = output, .window = input / output, .stride = input / output};
  }
  // Windows start at multiples of 1 / period, and the widest starts just short of a whole number.
  const int64_t common = std::gcd(input, output);
  const int64_t period = output / common;
  return {.rule = PoolingAxis::Rule::adaptive,
          .input = input,
          .output = output,
          .window = core::ceil_div(input / common + period - 1, period)};
}

}  // namespace

PoolingProblem::PoolingProblem(PoolingFold fold, const SlidingWindows& windows,
                               const TensorSpec& input, const TensorSpec& output,
                               const std::optional<TensorSpec>& indices,
                               std::optional<Epilogue> epilogue)
    : fold_(fold),
      counts_padding_(windows.count_include_pad),
      divisor_override_(windows.divisor_override) {
  const int rank = windows.kernel_size.size();
  add_tensors(rank, input, output, indices, std::move(epilogue));
  for (int i = 0; i < rank; ++i) {
    axes_[kAxes - rank + i] =
        simplified({.input = input.shape[input.rank() - rank + i],
                    .output = output.shape[output.rank() - rank + i],
                    .window = windows.kernel_size[i],
                    .stride = windows.stride[i],
                    .padding = windows.padding[i],
                    .dilation = windows.dilation.empty() ? 1 : windows.dilation[i],
                    .padding_after = (windows.padding_after.empty() ? windows.padding
                                                                    : windows.padding_after)[i]});
  }
}

PoolingProblem::PoolingProblem(PoolingFold fold, AdaptiveWindows windows, const TensorSpec& input,
                               const TensorSpec& output, const std::optional<TensorSpec>& indices,
                               std::optional<Epilogue> epilogue)
    : fold_(fold), is_adaptive_(true) {
  add_tensors(windows.spatial_rank, input, output, indices, std::move(epilogue));
  for (int axis = 0; axis < kAxes; ++axis) {
    axes_[axis] = adaptive_axis(this->input().shape[2 + axis], this->output().shape[2 + axis]);
  }
}

PoolingProblem::PoolingProblem(int64_t chunk_size, const TensorSpec& input,
                               const std::optional<ChunkMap>& map, const TensorSpec& output)
    : fold_(PoolingFold::average) {
  const bool joined = has_joinable_heads(input) && has_joinable_heads(output);
  const int64_t heads = add_input("input", as_chunked_rows(input, joined)).shape[3];
  if (map) {
    add_input("offsets", map->offsets);
    add_input("indices", map->indices);
  }
  add_result(as_chunked_rows(output, joined), std::nullopt);
  axes_[1] = {.input = heads, .output = heads};
  axes_[2] = {.rule = map ? PoolingAxis::Rule::ragged : PoolingAxis::Rule::sliding,
              .input = input.shape[1],
              .output = output.shape[1],
              .window = chunk_size,
              .stride = chunk_size};
}

void PoolingProblem::add_tensors(int spatial_rank, const TensorSpec& input,
                                 const TensorSpec& output, const std::optional<TensorSpec>& indices,
                                 std::optional<Epilogue> epilogue) {
  add_input("input", with_five_axes(input, spatial_rank));
  add_result(with_five_axes(output, spatial_rank), std::move(epilogue));
  if (indices) add_output("indices", with_five_axes(*indices, spatial_rank));
}

int64_t PoolingProblem::taps() const {
  int64_t taps = 1;
  for (const PoolingAxis& axis : axes_) taps *= axis.taps();
  return taps;
}

}  // namespace tilewright::kernels
