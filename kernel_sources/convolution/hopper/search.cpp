#include "kernel_sources/convolution/hopper/search.hpp"

#include <algorithm>
#include <set>
#include <tuple>

namespace tilewright::kernels::hopper {
namespace {

constexpr size_t kMostShapes = 14;

// The model, in clock cycles of one multiprocessor.
constexpr double kLoadBytesPerCycle = 48;        // what one multiprocessor can draw from L2
constexpr double kSharedLoadBytesPerCycle = 28;  // and when all of them do
constexpr double kStoreBytesPerCycle = 20;
constexpr double kLeastStepCycles = 110;
constexpr double kLoadLatency = 1400;
constexpr double kClusterCycles = 900;

// The part of the device that clusters of this size fill, since none spans two of its GPCs.
int64_t usable_units(const Target& target, int split) {
  if (split <= 2) return target.compute_units;
  return std::max(target.compute_units * (split <= 4 ? 91 : 85) / 100 / split, 1) * split;
}

// The share of the loads that do not lie wholly in the padding, for a middling tile.
double live_share(const Geometry& geometry, const Layout& layout) {
  double share = 1;
  for (int axis = kDepth; axis < kAxes; ++axis) {
    const AxisPhase& phase = geometry.phases[axis].front();
    double taps = 0;
    for (const AxisPhase& each : geometry.phases[axis]) taps += static_cast<double>(each.taps);
    share *= taps / static_cast<double>(geometry.taps[axis] * std::ssize(geometry.phases[axis]));
    const int64_t reach = geometry.conv.axes[axis - kDepth].input + layout.loaded[axis] - 1;
    share *= std::min(1.0, static_cast<double>(ceil_div(reach, phase.dilation)) /
                               static_cast<double>(layout.loads[axis]));
  }
  return share;
}

double estimate_cycles(const Geometry& geometry, const Target& target, const Shape& shape,
                       const Layout& layout) {
  const auto real = [](int64_t value) { return static_cast<double>(value); };
  const double loads = live_share(geometry, layout) *
                       real(ceil_div(product(layout.loads) * layout.channel_blocks, shape.split));
  const double steps = loads * real(product(geometry.taps)) / real(product(layout.loads));

  // A narrow product waits for its operands from shared memory.
  const double instruction = std::max(real(layout.columns) / 2, real(64 + layout.columns) / 4);
  const int warpgroups = shape.row_warpgroups * shape.column_warpgroups;
  const double step = std::max(instruction * warpgroups * shape.line_bytes / 32, kLeastStepCycles);
  const double multiplying = steps * (step + (warpgroups == 1 ? 20 : 10));

  const double input_bytes = real(product(layout.loaded) * shape.line_bytes);
  const double busy = std::min(1.0, real(layout.workgroups) / target.compute_units);
  const double rate = std::min(kLoadBytesPerCycle, kSharedLoadBytesPerCycle / busy) *
                      (shape.line_bytes == 128  ? 1.0
                       : shape.line_bytes == 64 ? 0.7
                                                : 0.35);
  const double loading =
      std::max((loads * input_bytes + steps * real(layout.weight_stage_bytes)) / rate,
               steps * kLoadLatency / real(layout.weight_stages));

  const double outputs = real(layout.tile_rows * product(shape.box));
  const double run_bytes = real(shape.box[kWidth] * geometry.fold * geometry.element_bytes);
  const bool scattered = geometry.planar_output && layout.tiles[kWidth] > 1;
  const double storing =
      outputs / shape.split *
      std::max(geometry.element_bytes / kStoreBytesPerCycle * (scattered ? 1 + 24 / run_bytes : 1),
               0.4 / real(layout.vector));
  // With a halo along the width, every column has to be told from the gaps between rows.
  const bool has_gaps = shape.halo == Halo::both && shape.box[kHeight] > 1;
  const double staging = 200 + outputs / (has_gaps || geometry.fold > 1 ? 24 : 48);
  const double summing = shape.split > 1 ? kClusterCycles + outputs * 4 / 24 : 0;

  const double first_load = (input_bytes + real(layout.weight_stage_bytes)) / rate;
  const double main_loop = std::max(multiplying, loading) + 0.15 * std::min(multiplying, loading);
  if (layout.persistent) {
    const double rounds = real(ceil_div(layout.tile_count, layout.workgroups));
    return kLoadLatency + first_load + rounds * (std::max(main_loop, storing) + staging) + storing;
  }
  const double waves = real(ceil_div(layout.workgroups, usable_units(target, shape.split)));
  return waves * (kLoadLatency + first_load + main_loop + staging + summing + storing);
}

// The least extent that covers `total` in as few tiles as `most` does.
int64_t balanced(int64_t total, int64_t most) {
  return ceil_div(total, ceil_div(total, std::clamp<int64_t>(most, 1, total)));
}

std::set<PerAxis> boxes(const Geometry& geometry) {
  const PerAxis& outputs = geometry.outputs;
  std::set<PerAxis> result;
  for (const int64_t pixels : {16, 32, 48, 64, 96, 128, 160, 192, 224, 240, 256, 384, 448, 512}) {
    if (geometry.input_is_planar) {
      result.insert(
          {1, 1, 1,
           std::min(round_up(pixels, kPanelPixels), round_up(outputs[kWidth], kPanelPixels))});
      continue;
    }
    for (const int64_t most : {int64_t{16}, int64_t{32}, int64_t{64}, int64_t{120}, pixels}) {
      PerAxis box{};
      box[kWidth] = balanced(outputs[kWidth], std::min(most, pixels));
      if (box[kWidth] < outputs[kWidth]) box[kWidth] = round_up(box[kWidth], 8);
      int64_t room = pixels / box[kWidth];
      for (int axis = kHeight; axis >= kImage; --axis) {
        box[axis] = balanced(outputs[axis], room);
        room /= box[axis];
      }
      result.insert(box);
    }
  }
  return result;
}

// Long lines load fastest, and short ones pad the channels least. No block may span two groups, or
// one group's NaN would reach the other.
std::vector<int> line_lengths(const Geometry& geometry) {
  if (geometry.input_is_planar) return {128};
  const int64_t bytes = geometry.conv.input_channels * geometry.element_bytes;
  std::vector<int> lengths;
  for (const int length : {128, 64, 32}) {
    if (geometry.conv.groups > 1 && bytes % length != 0) continue;
    if (lengths.empty() || round_up(bytes, length) < round_up(bytes, lengths.back()))
      lengths.push_back(length);
  }
  return lengths;
}

struct Estimate {
  double cycles;
  Shape shape;
};

void add_estimates(const Geometry& geometry, const Target& target, Shape shape,
                   std::vector<Estimate>& estimates) {
  for (const int split : {1, 2, 3, 4, 6, 8}) {
    shape.split = split;
    const Layout layout(geometry, target, shape);
    if (layout.feasible)
      estimates.push_back({estimate_cycles(geometry, target, shape, layout), shape});
    const bool can_split = split < product(layout.loads) * layout.channel_blocks;
    if (!can_split || layout.tile_count * split >= target.compute_units) break;
  }
}

std::vector<Estimate> all_estimates(const Geometry& geometry, const Target& target) {
  std::vector<Halo> halos = {Halo::none};
  if (geometry.taps[kHeight] > 1) halos.push_back(Halo::height);
  if (geometry.taps[kWidth] > 1) halos.push_back(Halo::both);
  const std::vector<int> lengths = line_lengths(geometry);
  std::vector<Estimate> estimates;
  for (const PerAxis& box : boxes(geometry)) {
    for (const auto& [rows, columns] : {std::pair{1, 1}, {2, 1}, {1, 2}}) {
      if ((rows == 2 && geometry.rows() <= 64) || (columns == 2 && product(box) < 96)) continue;
      for (const Halo halo : halos) {
        for (const int length : lengths) {
          add_estimates(geometry, target, {rows, columns, box, halo, length}, estimates);
        }
      }
    }
  }
  return estimates;
}

}  // namespace

std::vector<Shape> promising_shapes(const Geometry& geometry, const Target& target) {
  std::vector<Estimate> estimates = all_estimates(geometry, target);
  std::ranges::stable_sort(estimates, {}, &Estimate::cycles);
  std::vector<Shape> shapes;
  std::set<std::tuple<int, int, int64_t, Halo, int, int>> seen;
  for (const auto& [cycles, shape] : estimates) {
    if (shapes.size() == kMostShapes || cycles > 2 * estimates.front().cycles) break;
    if (seen.emplace(shape.row_warpgroups, shape.column_warpgroups,
                     ceil_div(product(shape.box), 32), shape.halo, shape.line_bytes, shape.split)
            .second) {
      shapes.push_back(shape);
    }
  }
  return shapes;
}

}  // namespace tilewright::kernels::hopper
