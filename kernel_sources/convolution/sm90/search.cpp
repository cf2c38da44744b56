#include "kernel_sources/convolution/sm90/search.hpp"

#include <algorithm>
#include <set>
#include <string>

#include "kernel_sources/gemm/sm90/cost.hpp"

namespace tilewright::kernels::hopper {
namespace {

constexpr size_t kMostShapes = 14;

std::set<PerAxis> boxes(const Geometry& geometry) {
  const PerAxis& outputs = geometry.outputs;
  std::set<PerAxis> result;
  for (const int64_t pixels : {16, 32, 48, 64, 96, 128, 160, 192, 224, 240, 256, 384, 448, 512}) {
    if (geometry.input_is_planar) {
      result.insert({1, 1, 1,
                     std::min(round_up(pixels, sm90::kPanelRows),
                              round_up(outputs[kWidth], sm90::kPanelRows))});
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

// Long lines load fastest, and short ones pad the channels least.
std::vector<int> line_lengths(const Geometry& geometry) {
  const int64_t bytes = geometry.conv.input_channels * geometry.element_bytes;
  std::vector<int> lengths;
  for (const int length : {128, 64, 32}) {
    if (!geometry.takes_lines_of(length)) continue;
    if (lengths.empty() || round_up(bytes, length) < round_up(bytes, lengths.back()))
      lengths.push_back(length);
  }
  return lengths;
}

struct Estimate {
  double cycles;
  Shape shape;
};

void add_estimates(const Geometry& geometry, const Target& target, const Shape& shape,
                   std::vector<Estimate>& estimates) {
  const BoxLoads box_loads(geometry, shape);
  if (!box_loads.is_within_tma_limits) return;
  const sm90::Work work = work_of(geometry, shape, box_loads);
  for (const auto& [cycles, tiling] : sm90::estimate_splits(target, shape.tiling, work)) {
    estimates.push_back({cycles, {tiling, shape.box, shape.halo, shape.fold}});
  }
}

void add_estimates(const Geometry& geometry, const Target& target,
                   std::vector<Estimate>& estimates) {
  std::vector<Halo> halos = {Halo::none};
  if (geometry.taps[kHeight] > 1) halos.push_back(Halo::height);
  if (geometry.taps[kWidth] > 1) halos.push_back(Halo::both);
  const bool may_store_by_tma = sm90::can_store_by_tma(geometry.conv.epilogue, 1);
  const std::set<PerAxis> all_boxes = boxes(geometry);
  for (const int length : line_lengths(geometry)) {
    for (const auto& tiling : sm90::arrangements(geometry.rows(), length, may_store_by_tma)) {
      for (const PerAxis& box : all_boxes) {
        if (tiling.n_warpgroups == 2 && product(box) < 96) continue;
        for (const Halo halo : halos) {
          add_estimates(geometry, target, {tiling, box, halo, geometry.fold}, estimates);
        }
      }
    }
  }
}

std::vector<Estimate> all_estimates(const Convolution& conv, const Target& target) {
  std::vector<Estimate> estimates;
  for (const int64_t fold : folds_of(conv)) add_estimates(Geometry(conv, fold), target, estimates);
  std::ranges::stable_sort(estimates, {}, &Estimate::cycles);
  return estimates;
}

// The same for shapes that differ only in a box of about as many pixels.
std::string likeness(Shape shape) {
  shape.box = {1, 1, 1, ceil_div(product(shape.box), 32)};
  return shape.config().text();
}

}  // namespace

std::vector<Shape> promising_shapes(const Convolution& conv, const Target& target) {
  const std::vector<Estimate> estimates = all_estimates(conv, target);
  std::vector<Shape> shapes;
  std::set<std::string> seen;
  for (const auto& [cycles, shape] : estimates) {
    if (shapes.size() == kMostShapes || cycles > 2 * estimates.front().cycles) break;
    if (seen.insert(likeness(shape)).second) shapes.push_back(shape);
  }
  return shapes;
}

}  // namespace tilewright::kernels::hopper
