#include "kernel_sources/convolution/weight_gradient/sm90/tiling.hpp"

#include <algorithm>
#include <numeric>

#include "kernel_sources/gemm/sm90/tma.hpp"

namespace tilewright::kernels::weight_gradient::hopper {
namespace {

constexpr int kPanelChannels = 64;

/// The longest step at which TMA still brings every pixel that the box's taps meet.
int64_t step_of(const ConvolutionAxis& axis, int64_t pixels, int64_t taps) {
  const int64_t common = std::gcd(pixels > 1 ? axis.stride : 0, taps > 1 ? axis.dilation : 0);
  int64_t step = std::clamp<int64_t>(common, 1, gemm::sm90::kMostBoxStep);
  while (common % step != 0) --step;
  return step;
}

std::optional<Cells> cells_of(const WeightGradient& problem) {
  const ConvolutionAxis& width = problem.axes.back();
  const int64_t channels = problem.input_channels;
  if (problem.groups > 1 || channels >= 8 || width.filter == 1 || width.dilation > 1 ||
      width.filter > kPanelChannels || width.output > kMostCoordinate / (16 * kPanelChannels)) {
    return std::nullopt;
  }
  const int64_t pitch = round_up(std::min(width.stride, width.filter) * channels, 8);
  const int64_t pixels = width.filter * channels <= pitch ? width.filter : width.stride;
  const int64_t in_line = ceil_div(width.filter, pixels);
  return Cells{pixels, pitch, in_line, width.output + in_line - 1};
}

// Its boxes are 16, 32 or 64 wide, which must not leave many of their terms empty.
bool reads_planes(const Operand& gradient, const ConvolutionAxis& width) {
  return gradient.dtype != DType::f32 && gemm::sm90::is_tma_readable(gradient, 4) &&
         width.stride == 1 && 5 * round_up(width.output, 16) <= 6 * width.output;
}

}  // namespace

Layer::Layer(const WeightGradient& problem)
    : problem(problem),
      axes{problem.axes[2], problem.axes[1], problem.axes[0], {problem.batch, problem.batch}},
      folded(cells_of(problem)) {
  if (folded) axes[0] = {axes[0].output, axes[0].output};
  is_planar = reads_planes(problem.gradient, axes[0]);
  const int64_t widest = std::max(problem.input_channels, problem.output_channels);
  if (problem.groups == 1 || widest * problem.groups <= kPanelChannels) {
    block_groups = problem.groups;
    return;
  }
  const int64_t least = 8 / std::gcd(8, std::gcd(problem.input_channels, problem.output_channels));
  block_groups = std::max(kPanelChannels / widest / least, int64_t{1}) * least;
  block_groups = std::min(block_groups, problem.groups);
}

Choice Choice::from(const Config& config) {
  return {config["k_warpgroups"],
          config["tap_warpgroups"],
          config["channels"],
          config["panels"],
          config["panel_axis"],
          config["warpgroup_axis"],
          config["batch_innermost"] != 0,
          {config["width"], config["height"], config["depth"], config["images"]},
          config["splits"]};
}

Config Choice::config() const {
  return {{"k_warpgroups", k_warpgroups},
          {"tap_warpgroups", tap_warpgroups},
          {"channels", line_channels},
          {"panels", panels},
          {"panel_axis", panel_axis},
          {"warpgroup_axis", warpgroup_axis},
          {"batch_innermost", batch_innermost},
          {"width", box[0]},
          {"height", box[1]},
          {"depth", box[2]},
          {"images", box[kBatch]},
          {"splits", splits}};
}

Tiling::Tiling(const Layer& layer, const Target& target, const Choice& choice) : Choice(choice) {
  bool is_in_reach = true;
  for (const int64_t index : order()) {
    const ConvolutionAxis& axis = layer.axes[index];
    panel_taps[index] = index == panel_axis && index != kBatch ? 1 : 0;
    const int64_t own_taps = panel_taps[index] != 0 ? panels : 1;
    warpgroup_taps[index] = index == warpgroup_axis && tap_warpgroups > 1 ? own_taps : 0;
    const int64_t taps = own_taps + (tap_warpgroups - 1) * warpgroup_taps[index];
    const int64_t step = step_of(axis, box[index], taps);
    const int64_t span = (box[index] - 1) * axis.stride + (taps - 1) * axis.dilation + 1;
    is_in_reach = is_in_reach && span <= gemm::sm90::kMostBoxExtent;
    if (!is_in_reach) return;

    tile_taps[index] = taps;
    input_steps[index] = step;
    input_box[index] = (span - 1) / step + 1;
    pixel_lines[index] = box[index] > 1 ? input_lines * axis.stride / step : 0;
    tap_lines[index] = taps > 1 ? input_lines * axis.dilation / step : 0;
    boxes[index] = ceil_div(axis.output, box[index]);
    input_lines *= input_box[index];
    terms *= box[index];
    all_boxes *= boxes[index];
    tiles *= ceil_div(axis.filter, taps);
  }
  all_boxes *= layer.passes();
  tiles *= layer.blocks() * ceil_div(layer.block_k(), int64_t{kPanelChannels} * k_warpgroups) *
           ceil_div(layer.block_c(), int64_t{line_channels} * channel_panels());
  stage_bytes = 2 * terms * kPanelChannels * k_warpgroups +
                channel_panels() * round_up(2 * input_lines * line_channels, kSwizzlePeriod);
  stages = stages_that_fit(stage_bytes, target);

  const int64_t octet_axis = order().front();
  const bool suits_planes = !batch_innermost && box[0] >= 16 && kPanelChannels % box[0] == 0;
  fits = (suits_planes || !layer.is_planar) && stages >= 3 && terms % 16 == 0 &&
         box[octet_axis] % 8 == 0 && pixel_lines[octet_axis] == 1 &&
         splits <= most_splits(layer.problem) && std::max(all_boxes, tiles * splits) < (1 << 30);
}

}  // namespace tilewright::kernels::weight_gradient::hopper
