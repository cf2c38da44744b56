#include "kernel_sources/gemm/sm90/cost.hpp"

#include <algorithm>
#include <string_view>

namespace tilewright::kernels::gemm::sm90 {
namespace {

// In clock cycles of one multiprocessor.
constexpr double kLoadBytesPerCycle = 48;        // what one multiprocessor can draw from L2
constexpr double kSharedLoadBytesPerCycle = 28;  // and when all of them do
constexpr double kStoreBytesPerCycle = 20;
constexpr double kTmaStoreBytesPerCycle = 24;
constexpr double kSlabWaitCycles = 700;
constexpr double kLanes = 100;  // of 128, as an epilogue uses them
constexpr double kLeastStepCycles = 110;
constexpr double kLoadLatency = 1400;
constexpr double kClusterCycles = 900;
constexpr double kPairCycles = 400;
constexpr double kSetUpCycles = 300;  // that a launch does not share with the one before

double real(int64_t value) { return static_cast<double>(value); }

// The part of the device that clusters of this size fill, since none spans two of its GPCs.
int64_t usable_units(const Target& target, int split) {
  if (split <= 2) return target.compute_units;
  return std::max(target.compute_units * (split <= 4 ? 91 : 85) / 100 / split, 1) * split;
}

// To multiply one stage of A. A narrow wgmma waits for its operands from shared memory.
double step_cycles(const Gemm& gemm) {
  const double instruction = std::max(real(gemm.wgmma_n) / 2, real(kWgmmaM + gemm.wgmma_n) / 4);
  const int warpgroups = gemm.tiling.warpgroups();
  const double step =
      instruction * warpgroups * gemm.tiling.m_blocks * gemm.tiling.line_bytes / kWgmmaKBytes;
  return std::max(step, kLeastStepCycles) + (warpgroups == 1 ? 20 : 10);
}

// TMA is slower on short lines.
double load_bytes_per_cycle(const Gemm& gemm) {
  const double busy = std::min(1.0, real(gemm.workgroups) / gemm.target.compute_units);
  const int line = gemm.tiling.line_bytes;
  const double short_line_share = line == 64 ? 0.7 : 0.35;
  return std::min(kLoadBytesPerCycle, kSharedLoadBytesPerCycle / busy) *
         (line == 128 ? 1.0 : short_line_share);
}

double store_cycles_per_output(const Gemm& gemm) {
  const Work& work = gemm.work;
  const double waste = work.scattered_bytes > 0 ? 1 + 24 / real(work.scattered_bytes) : 1;
  const int64_t access = std::min<int64_t>(gemm.run, work.epilogue.narrowest_access(work.run_axes));
  return std::max(real(size_of(work.dtype)) / kStoreBytesPerCycle * waste, 0.4 / real(access));
}

// Instructions for one output.
double arithmetic_of(const Epilogue& epilogue) {
  constexpr std::string_view kCheap[] = {"add", "sub", "mul", "relu", "relu6", "leaky_relu"};
  double count = 0;
  for (const core::Expression::Step& step : epilogue.expression.steps()) {
    if (step.operation == nullptr) continue;
    count += std::ranges::count(kCheap, step.spelling) > 0 ? 1 : step.spelling == "gelu" ? 18 : 7;
  }
  return count;
}

// The phases of one tile.
struct TileCycles {
  double first_load, main_loop;
  double finishing;  ///< by the consumers, with no wgmma under way
  double storing;    ///< beside the next main loop, if there is one
};

TileCycles tile_cycles(const Gemm& gemm) {
  const Work& work = gemm.work;
  const Tiling& tiling = gemm.tiling;
  const bool skips_loads = !tiling.a_is_resident() && tiling.sharing != Sharing::multicast_a;
  const double b_loads = (skips_loads ? work.live_share : 1) *
                         real(ceil_div(work.b_loads * work.k_blocks, tiling.split));
  const double steps = b_loads * real(work.a_loads) / real(work.b_loads);
  const double multiplying = steps * step_cycles(gemm);

  const double b_bytes = real(work.b_rows * tiling.line_bytes);
  const bool loads_early = work.a_is_constant && tiling.schedule == Schedule::compact;
  const double a_loads =
      tiling.a_is_resident() ? 0 : std::max(steps - (loads_early ? real(gemm.a_stages) : 0), 0.0);
  const double a_bytes = a_loads * real(gemm.a_stage_bytes);
  const double from_l2 =
      b_loads * b_bytes / tiling.pair_along_m() + a_bytes / tiling.pair_along_n();
  const double rate = load_bytes_per_cycle(gemm);
  const double laps =
      tiling.a_is_resident() ? b_loads / real(gemm.b_stages) : steps / real(gemm.a_stages);
  const double loading = std::max(
      {from_l2 / rate, (b_loads * b_bytes + a_bytes) / kLoadBytesPerCycle, laps * kLoadLatency});
  TileCycles cycles{
      .first_load = (b_bytes + real(gemm.a_stage_bytes)) / rate +
                    (tiling.pair() > 1 ? kPairCycles : 0) +
                    (tiling.schedule == Schedule::compact ? 0 : kSetUpCycles),
      .main_loop = std::max(multiplying, loading) + 0.15 * std::min(multiplying, loading)};

  const double outputs = real(tiling.tile_m() * work.tile_n);
  const double arithmetic = outputs * arithmetic_of(work.epilogue) / kLanes;
  const auto tensors =
      real(std::ssize(work.epilogue.outputs) + std::ssize(work.epilogue.full_operands));
  const bool stages_slowly = work.has_column_gaps || work.interleaved_rows > 1;
  if (tiling.tma_store) {
    const int waits = tiling.m_blocks > gemm.slabs ? 1 : 0;
    cycles.finishing = 200 + waits * kSlabWaitCycles + arithmetic +
                       outputs * tensors / (work.has_column_gaps ? 32 : 48);
    cycles.storing = outputs * tensors * 2 / kTmaStoreBytesPerCycle;
    return cycles;
  }
  const double joining = tiling.split > 1 ? kClusterCycles + outputs * 4 / 24 : 0;
  cycles.finishing = 200 + outputs / (stages_slowly ? 24 : 48) + joining;
  cycles.storing = outputs / tiling.split * tensors * store_cycles_per_output(gemm);
  // Three warps issue less than eight.
  const double late_arithmetic = (gemm.is_persistent ? 2 : 1) * arithmetic / tiling.split;
  gemm.stages_f32 ? cycles.storing += late_arithmetic : cycles.finishing += arithmetic;
  return cycles;
}

double cycles_of(const Gemm& gemm) {
  const auto [first_load, main_loop, finishing, storing] = tile_cycles(gemm);
  const double one_tile = kLoadLatency + first_load + main_loop + finishing + storing;
  if (!gemm.is_persistent) {
    return one_tile * real(ceil_div(gemm.workgroups, usable_units(gemm.target, gemm.tiling.split)));
  }
  const double busy = std::max(main_loop, storing);
  const double round = gemm.players > 1 ? std::max(busy, finishing) : busy + finishing;
  return one_tile + real(ceil_div(gemm.tiles, gemm.workgroups) - 1) * round;
}

}  // namespace

std::vector<Estimate> estimate_splits(const Target& target, Tiling tiling, const Work& work) {
  std::vector<Estimate> estimates;
  const auto add = [&] {
    const Gemm gemm(target, tiling, work);
    if (gemm.fits) estimates.push_back({cycles_of(gemm), tiling});
  };
  const auto add_pairs = [&] {
    for (const Sharing sharing : {Sharing::multicast_a, Sharing::multicast_b}) {
      tiling.sharing = sharing;
      add();
    }
    tiling.sharing = Sharing::none;
  };
  const int64_t tiles = work.m_tiles * work.n_tiles * work.batch;
  if (tiles > target.compute_units) {
    if (tiling.schedule == Schedule::single) tiling.schedule = Schedule::persistent;
    add();
    add_pairs();
    tiling.sharing = Sharing::resident_a;
    add();
  } else if (tiling.schedule == Schedule::single) {
    add_pairs();
    for (const int split : {1, 2, 3, 4, 6, 8}) {
      tiling.split = split;
      for (const Schedule schedule : {Schedule::single, Schedule::compact}) {
        tiling.schedule = schedule;
        add();
      }
      if (split >= work.b_loads * work.k_blocks || tiles * split >= target.compute_units) break;
    }
  }
  return estimates;
}

}  // namespace tilewright::kernels::gemm::sm90
