#include "kernel_sources/gemm/sm90/cost.hpp"

#include <algorithm>

namespace tilewright::kernels::gemm::sm90 {
namespace {

// In clock cycles of one multiprocessor.
constexpr double kLoadBytesPerCycle = 48;        // what one multiprocessor can draw from L2
constexpr double kSharedLoadBytesPerCycle = 28;  // and when all of them do
constexpr double kStoreBytesPerCycle = 20;
constexpr double kLeastStepCycles = 110;
constexpr double kLoadLatency = 1400;
constexpr double kClusterCycles = 900;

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
  const double step = instruction * warpgroups * gemm.tiling.line_bytes / kWgmmaKBytes;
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

double cycles_of(const Gemm& gemm) {
  const Work& work = gemm.work;
  const int split = gemm.tiling.split;
  const double b_loads = work.live_share * real(ceil_div(work.b_loads * work.k_blocks, split));
  const double steps = b_loads * real(work.a_loads) / real(work.b_loads);
  const double multiplying = steps * step_cycles(gemm);

  const double b_bytes = real(work.b_rows * gemm.tiling.line_bytes);
  const double rate = load_bytes_per_cycle(gemm);
  const double loading = std::max((b_loads * b_bytes + steps * real(gemm.a_stage_bytes)) / rate,
                                  steps * kLoadLatency / real(gemm.a_stages));

  const double outputs = real(gemm.tiling.tile_m() * work.tile_n);
  const double storing = outputs / split * store_cycles_per_output(gemm);
  const bool stages_slowly = work.has_column_gaps || work.interleaved_rows > 1;
  const double staging = 200 + outputs / (stages_slowly ? 24 : 48);
  const double joining = split > 1 ? kClusterCycles + outputs * 4 / 24 : 0;

  const double first_load = (b_bytes + real(gemm.a_stage_bytes)) / rate;
  const double main_loop = std::max(multiplying, loading) + 0.15 * std::min(multiplying, loading);
  if (gemm.is_persistent) {
    const double rounds = real(ceil_div(work.tiles, gemm.workgroups));
    return kLoadLatency + first_load + rounds * (std::max(main_loop, storing) + staging) + storing;
  }
  const double waves = real(ceil_div(gemm.workgroups, usable_units(gemm.target, split)));
  return waves * (kLoadLatency + first_load + main_loop + staging + joining + storing);
}

}  // namespace

std::vector<Estimate> estimate_splits(const Target& target, Tiling tiling, const Work& work) {
  std::vector<Estimate> estimates;
  for (const int split : {1, 2, 3, 4, 6, 8}) {
    tiling.split = split;
    const Gemm gemm(target, tiling, work);
    if (gemm.fits) estimates.push_back({cycles_of(gemm), tiling});
    if (split >= work.b_loads * work.k_blocks || work.tiles * split >= target.compute_units) break;
  }
  return estimates;
}

}  // namespace tilewright::kernels::gemm::sm90
