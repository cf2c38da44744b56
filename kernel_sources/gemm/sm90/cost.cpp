#include "kernel_sources/gemm/sm90/cost.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

namespace tilewright::kernels::gemm::sm90 {
namespace {

// In clock cycles of one multiprocessor, fitted to times on an H100.
constexpr double kLaunchCycles = 2000;
constexpr double kSetUpCycles = 130;  // that a compact launch shares with the one before
constexpr double kPairCycles = 560;
constexpr double kClusterCycles = 1200;
constexpr double kExchangeCycles = 70, kExchangeBytesPerCycle = 10, kElementsPerCycle = 14;
constexpr double kPersistenceCycles = 210;
constexpr double kTileCycles = 160;
constexpr double kLeastStepCycles = 130;
constexpr double kALatency = 770, kBLatency = 1300;
constexpr double kBLoadCycles = 48;
/// Of a tile whose A is so small that all multiprocessors queue for the same lines of L2.
constexpr double kContentionCycles = 620;
constexpr double kSlabWaitCycles = 680;

constexpr double kLoadBytesPerCycle = 65;        // what one multiprocessor can draw from L2
constexpr double kSharedLoadBytesPerCycle = 44;  // and when all of them do
constexpr double kMemoryBytesPerCycle = 1900;    // the whole device's
constexpr double kStoreBytesPerCycle = 18, kTmaStoreBytesPerCycle = 25, kJoinBytesPerCycle = 15;
constexpr double kStagedPerCycle = 89, kOperationsPerCycle = 180;

/// Of two things that go on at once, and still get in each other's way.
double overlapped(double first, double second, double interference) {
  return std::max(first, second) + interference * std::min(first, second);
}

double real(int64_t value) { return static_cast<double>(value); }

// To multiply one stage of A. A narrow wgmma waits for its operands from shared memory.
double step_cycles(const Gemm& gemm) {
  const Tiling& tiling = gemm.tiling;
  const double instruction = std::max(real(gemm.wgmma_n) / 2, real(kWgmmaM + gemm.wgmma_n) / 3.5);
  const int instructions = tiling.warpgroups() * tiling.m_blocks * tiling.line_bytes / kWgmmaKBytes;
  return std::max(instruction * instructions, kLeastStepCycles) + 12;
}

// TMA is slower on short lines.
double line_efficiency(const Gemm& gemm) { return gemm.tiling.line_bytes == 128 ? 1.0 : 0.37; }

double l2_bytes_per_cycle(const Gemm& gemm) {
  const double busy = std::min(1.0, real(gemm.workgroups) / gemm.target.compute_units);
  return std::min(kLoadBytesPerCycle, kSharedLoadBytesPerCycle / busy) * line_efficiency(gemm);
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
    count += std::ranges::count(kCheap, step.spelling) > 0 ? 1 : step.spelling == "gelu" ? 12 : 7;
  }
  return count;
}

double main_loop_cycles(const Gemm& gemm) {
  const Work& work = gemm.work;
  const Tiling& tiling = gemm.tiling;
  const bool skips_loads = !tiling.a_is_resident() && tiling.sharing != Sharing::multicast_a;
  const double b_loads = (skips_loads ? work.live_share : 1) *
                         real(ceil_div(work.b_loads * work.k_blocks, tiling.split));
  const double steps = b_loads * real(work.a_loads) / real(work.b_loads);
  const bool loads_early = work.a_is_constant && tiling.schedule == Schedule::compact;
  const double early_loads = loads_early ? 0.17 * real(gemm.a_stages) : 0;
  const double a_loads = tiling.a_is_resident() ? 0 : std::max(steps - early_loads, 0.0);
  const double a_bytes = a_loads * real(gemm.a_stage_bytes);
  const double b_bytes = b_loads * real(work.b_rows * tiling.line_bytes);

  const bool b_wraps = gemm.is_persistent || b_loads > real(gemm.b_stages);
  const double b_laps = b_wraps ? b_loads / real(std::max<int64_t>(gemm.b_stages - 1, 1)) : 0;
  const double a_laps = tiling.a_is_resident() ? 0 : steps / real(gemm.a_stages);
  const double from_l2 = b_bytes / tiling.pair_along_m() + a_bytes / tiling.pair_along_n();
  double loading = std::max({from_l2 / l2_bytes_per_cycle(gemm),
                             (b_bytes + a_bytes) / kLoadBytesPerCycle / line_efficiency(gemm),
                             b_laps * kBLatency, a_laps * kALatency}) +
                   b_loads * kBLoadCycles;
  if (gemm.is_persistent && !tiling.a_is_resident() && work.a_loads * work.k_blocks <= 2) {
    loading += kContentionCycles / real(tiling.pair_along_n() * work.m_tiles);
  }
  return overlapped(steps * step_cycles(gemm), loading, 0.33) + kTileCycles;
}

// Until the first wgmma.
double start_cycles(const Gemm& gemm) {
  const Tiling& tiling = gemm.tiling;
  const int64_t bytes = gemm.work.b_rows * tiling.line_bytes +
                        gemm.a_stage_bytes * (tiling.a_is_resident() ? 1 + gemm.a_stages : 1);
  return kLaunchCycles + real(bytes) / l2_bytes_per_cycle(gemm) +
         (tiling.pair() > 1 ? kPairCycles : 0) + (gemm.is_persistent ? kPersistenceCycles : 0) +
         (tiling.schedule == Schedule::compact ? 0 : kSetUpCycles);
}

struct EpilogueCycles {
  double finishing;  ///< by the consumers, with no wgmma under way
  double storing;    ///< beside the next main loop, if there is one
};

EpilogueCycles epilogue_cycles(const Gemm& gemm, double operations) {
  const Work& work = gemm.work;
  const Tiling& tiling = gemm.tiling;
  const double outputs = real(tiling.tile_m() * work.tile_n);
  const double arithmetic = outputs * operations / kOperationsPerCycle;
  const double tensors =
      real(std::ssize(work.epilogue.outputs) + std::ssize(work.epilogue.full_operands));
  const bool tiles_share_sectors =
      !work.output_is_n_major && work.m_tiles > 1 && work.rows % 16 != 0;
  const double passes = tensors * (tiles_share_sectors ? 2.3 : 1);
  if (tiling.stores_by_tma()) {
    const double staging = outputs * tensors / kStagedPerCycle * (work.has_column_gaps ? 1.5 : 1);
    const double stored = real(std::min<int64_t>(tiling.tile_m(), work.rows) * work.tile_n);
    return {
        kTileCycles + staging + arithmetic + (tiling.m_blocks > gemm.slabs ? kSlabWaitCycles : 0),
        stored * passes * 2 / kTmaStoreBytesPerCycle};
  }
  if (tiling.store == Store::reduce_scatter) {
    return {kTileCycles + kExchangeCycles + outputs * 4 / kExchangeBytesPerCycle +
                arithmetic / tiling.split,
            outputs / tiling.split * tensors / kElementsPerCycle};
  }
  const bool stages_slowly = work.has_column_gaps || work.interleaved_rows > 1;
  const double joining = tiling.split > 1 ? kClusterCycles + outputs * 4 / kJoinBytesPerCycle : 0;
  EpilogueCycles cycles{kTileCycles + outputs / kStagedPerCycle * (stages_slowly ? 2 : 1) + joining,
                        outputs / tiling.split * passes * store_cycles_per_output(gemm)};
  // Three warps issue less than eight.
  const double late_arithmetic = (gemm.is_persistent ? 2 : 1) * arithmetic / tiling.split;
  gemm.stages_f32 ? cycles.storing += late_arithmetic : cycles.finishing += arithmetic;
  return cycles;
}

double cycles_of(const Gemm& gemm, double operations) {
  const double main_loop = main_loop_cycles(gemm);
  const auto [finishing, storing] = epilogue_cycles(gemm, operations);
  const double ends = start_cycles(gemm) + finishing + storing;
  const double busy = overlapped(main_loop, storing, 0.1);
  const double round = !gemm.is_persistent
                           ? ends + main_loop
                           : overlapped(busy, finishing, gemm.players > 1 ? 0.16 : 1);
  const int64_t at_once = gemm.is_persistent
                              ? gemm.workgroups
                              : usable_units(gemm.target, gemm.tiling.split) / gemm.tiling.split;
  const double middle = main_loop + real(ceil_div(gemm.tiles, at_once) - 1) * round;
  const int64_t moved = gemm.work.moved_bytes;
  const double memory =
      moved > gemm.target.cache_bytes / 2 ? real(moved) / kMemoryBytesPerCycle : 0;
  return ends + overlapped(middle, memory, 0.16);
}

}  // namespace

int64_t usable_units(const Target& target, int split) {
  if (split <= 2) return target.compute_units;
  return std::max(target.compute_units * (split <= 4 ? 91 : 85) / 100 / split, 1) * split;
}

double estimate_cycles(const Gemm& gemm) {
  return cycles_of(gemm, arithmetic_of(gemm.work.epilogue));
}

std::vector<Estimate> estimate_splits(const Target& target, Tiling tiling, const Work& work) {
  std::vector<Estimate> estimates;
  const double operations = arithmetic_of(work.epilogue);
  const auto add = [&] {
    const Gemm gemm(target, tiling, work);
    if (gemm.fits) estimates.push_back({cycles_of(gemm, operations), tiling});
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
        if (schedule == Schedule::compact && !work.a_is_constant) continue;
        tiling.schedule = schedule;
        add();
        if (tiling.store != Store::staged || split == 1) continue;
        tiling.store = Store::reduce_scatter;
        add();
        tiling.store = Store::staged;
      }
      if (split >= work.b_loads * work.k_blocks || tiles * split >= target.compute_units) break;
    }
  }
  // So that a short list has several tiles, and not one tile's every schedule.
  std::ranges::stable_sort(estimates, {}, &Estimate::cycles);
  double handicap = 1;
  for (Estimate& estimate : estimates) estimate.cycles *= std::exchange(handicap, handicap + 0.03);
  return estimates;
}

}  // namespace tilewright::kernels::gemm::sm90
