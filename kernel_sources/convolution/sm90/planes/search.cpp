#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "kernel_sources/convolution/sm90/planes/layout.hpp"
#include "kernel_sources/gemm/sm90/cost.hpp"

namespace tilewright::kernels::hopper {
namespace {

constexpr size_t kMostShapes = 8;

double real(int64_t value) { return static_cast<double>(value); }

// In clock cycles of one multiprocessor, fitted to times on Hopper.
constexpr double kLoadLatency = 1200, kLoadBytesPerCycle = 48;
constexpr double kJoinLatency = 400, kJoinBytesPerCycle = 20;
constexpr double kStagedPerCycle = 60;
constexpr double kLaunchCycles = 2000, kSetUpCycles = 300;  // a compact launch hides the second

double wave_cycles(const PlanesLayout& layout) {
  const sm90::Gemm& gemm = layout.gemm;
  const sm90::Tiling& tiling = gemm.tiling;
  const double patch_bytes = real(gemm.b_stage_bytes) * (1 + 1 / real(layout.input_run));
  const double stage_cycles = real(gemm.a_stage_bytes) / kLoadBytesPerCycle;
  const double stages = real(gemm.work.a_loads), columns = real(gemm.wgmma_n);
  const double starting = kLoadLatency + patch_bytes / kLoadBytesPerCycle + stage_cycles;

  // A narrow wgmma waits for its fragments of A.
  const double multiplying = stages * real(layout.steps * layout.geometry.conv.taps()) *
                             tiling.warpgroups() * std::max(columns / 2, 28 + columns / 4);
  const double looping = std::max(multiplying, (stages - 1) * stage_cycles + multiplying / stages);

  const double outputs = real(tiling.tile_m() * gemm.work.tile_n), own = outputs / tiling.split;
  const double joining =
      tiling.split == 1 ? 0 : kJoinLatency + 4 * (outputs - own) / kJoinBytesPerCycle;
  const double storing = outputs / kStagedPerCycle + own * std::max(0.11, 0.4 / real(gemm.run));
  return starting + looping + joining + storing;
}

double cycles_of(const PlanesLayout& layout) {
  const sm90::Gemm& gemm = layout.gemm;
  const int64_t waves =
      ceil_div(gemm.workgroups, sm90::usable_units(gemm.target, gemm.tiling.split));
  return kLaunchCycles + real(waves) * wave_cycles(layout) -
         (gemm.tiling.schedule == sm90::Schedule::compact ? kSetUpCycles : 0);
}

std::set<PerAxis> boxes(const Geometry& geometry) {
  const PerAxis& outputs = geometry.outputs;
  std::set<PerAxis> result;
  for (const int64_t pixels :
       {16, 32, 48, 64, 80, 96, 112, 128, 160, 192, 208, 224, 240, 256, 448, 512}) {
    for (const int64_t most : {int64_t{16}, int64_t{32}, pixels}) {
      int64_t width = balanced(outputs[kWidth], std::min(most, pixels));
      if (width < outputs[kWidth]) width = round_up(width, 8);
      result.insert({1, 1, balanced(outputs[kHeight], pixels / width), width});
    }
  }
  return result;
}

// A stage of about ten wgmma, if that pads the channels no further.
int64_t steps_for(const Convolution& conv, int split) {
  const int64_t all = ceil_div(conv.input_channels, split * kStepChannels);
  const int64_t steps = balanced(all, conv.taps() == 1 ? 8 : ceil_div(8, conv.taps()));
  return std::max<int64_t>(all % steps != 0 && all * conv.taps() <= 16 ? all : steps,
                           conv.taps() == 1 ? 2 : 1);
}

}  // namespace

std::vector<PlanesShape> promising_planes(const Convolution& conv, const Target& target) {
  const Geometry geometry(conv, 1);
  std::vector<std::pair<double, PlanesShape>> estimates;
  for (sm90::Tiling tiling : sm90::arrangements(geometry.rows(), sm90::kWgmmaKBytes, false)) {
    for (const PerAxis& box : boxes(geometry)) {
      if (tiling.n_warpgroups == 2 && product(box) < 200) continue;
      for (const int split : {1, 2, 3, 4, 6, 8}) {
        tiling.split = split;
        for (const auto schedule : {sm90::Schedule::compact, sm90::Schedule::single}) {
          tiling.schedule = schedule;
          const PlanesShape planes{{tiling, box, Halo::both}, steps_for(conv, split)};
          const PlanesLayout layout(geometry, target, planes);
          if (!layout.fits()) continue;
          estimates.emplace_back(cycles_of(layout), planes);
          break;
        }
      }
    }
  }
  std::ranges::stable_sort(estimates, {}, [](const auto& each) { return each.first; });
  std::vector<PlanesShape> shapes;
  std::set<std::array<int64_t, 3>> seen;
  for (const auto& [cycles, planes] : estimates) {
    if (shapes.size() == kMostShapes || cycles > 2 * estimates.front().first) break;
    const Shape& shape = planes.shape;
    // One of each size, whatever its proportions.
    if (seen.insert({shape.tiling.tile_m(), ceil_div(product(shape.box), 24), shape.tiling.split})
            .second)
      shapes.push_back(planes);
  }
  return shapes;
}

}  // namespace tilewright::kernels::hopper
