#include "kernel_sources/gemm/sm90/gemm.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <string>

namespace tilewright::kernels::gemm::sm90 {
namespace {

constexpr int kMostWgmmaN = 256;
constexpr int kSwizzlePeriod = 1024;
constexpr int kBarrierBytes = 1024;  // static shared memory comes out of the same budget
constexpr int kMostStages = 24;
/// That a consumer keeps in registers through the main loop, beside the accumulators.
constexpr size_t kMostHeldOperands = 4;

void define_wgmma(Launch& launch, const Work& work, int64_t n) {
  const int64_t count = n / 2;
  std::string registers, operands;
  for (int64_t i = 0; i < count; ++i) {
    registers += fmt::format("{}%{}", i > 0 ? "," : "", i);
    operands += fmt::format("{}\"+f\"(accumulators[{}])", i > 0 ? "," : "", i);
  }
  const bool is_tf32 = work.dtype == DType::f32;
  const std::string transposes =
      is_tf32 ? "" : fmt::format(", {:d}, {:d}", !work.a_is_k_major, !work.b_is_k_major);
  launch.constant("WGMMA_N", n)
      .define("WGMMA_ACCUMULATORS", operands)
      .define("WGMMA_INSTRUCTION", fmt::format("\"wgmma.mma_async.sync.aligned.m64n{0}k{1}.f32.{2}."
                                               "{2} {{{3}}}, %{4}, %{5}, 1, 1, 1{6};\"",
                                               n, kWgmmaKBytes / size_of(work.dtype),
                                               is_tf32 ? "tf32" : name_of(work.dtype), registers,
                                               count, count + 1, transposes));
}

}  // namespace

Gemm::Gemm(const Target& target, const Tiling& tiling, const Work& work)
    : target(target),
      tiling(tiling),
      work(work),
      wgmma_n(round_up(ceil_div(work.multiplied_n, tiling.n_warpgroups), 8)),
      is_persistent(tiling.split == 1 && work.tiles > target.compute_units),
      workgroups(is_persistent ? std::max<int64_t>(target.compute_units / work.tile_period, 1) *
                                     work.tile_period
                               : work.tiles * tiling.split),
      a_stage_bytes(int64_t{tiling.tile_m()} * tiling.line_bytes),
      // At the largest shift, the wgmma read as far past the load as their columns are rounded up.
      b_stage_bytes(round_up(
          (work.b_rows + wgmma_n * tiling.n_warpgroups - work.multiplied_n) * tiling.line_bytes,
          kSwizzlePeriod)) {
  lay_out_staging();
  const bool has_whole_panels = work.b_rows % (int64_t{kPanelRows} * tiling.n_warpgroups) == 0;
  fits = wgmma_n <= kMostWgmmaN && (work.b_is_k_major || has_whole_panels) &&
         work.tiles * tiling.split < INT32_MAX && lay_out_pipelines();
}

void Gemm::lay_out_staging() {
  const Epilogue& epilogue = work.epilogue;
  stages_f32 = tiling.split > 1 || !epilogue.is_channelwise() ||
               epilogue.channel_operands.size() > kMostHeldOperands ||
               epilogue.outputs.front().dtype != work.dtype;
  const int64_t bytes = size_of(stages_f32 ? DType::f32 : work.dtype);
  // A cluster has few outputs for each thread, and so takes shorter runs.
  run = tiling.split > 1 ? std::min<int64_t>(work.longest_run, 4) : work.longest_run;

  // Lines are an odd number of a quad's stores apart, which spreads a warp over all banks.
  const bool is_n_major = work.output_is_n_major;
  const int64_t unit = is_n_major ? 8 * bytes : 16;
  const int64_t line = is_n_major ? work.tile_n * work.interleaved_rows : tiling.tile_m();
  const int64_t lines = is_n_major ? tiling.tile_m() / work.interleaved_rows : work.tile_n + 1;
  staging_pitch = (ceil_div(line * bytes, unit) | 1) * unit;
  staging_bytes = staging_pitch * lines;
}

// Both pipelines reach equally far ahead, as far as shared memory allows and the work can use.
bool Gemm::lay_out_pipelines() {
  const int64_t b_loads = ceil_div(work.b_loads * work.k_blocks, tiling.split);
  const int64_t a_loads = ceil_div(work.a_loads, work.b_loads) * b_loads;
  const int64_t most = is_persistent ? kMostStages : std::clamp<int64_t>(a_loads, 2, kMostStages);
  for (a_stages = most; a_stages >= std::min<int64_t>(most, 3); --a_stages) {
    b_stages = ceil_div((a_stages - 1) * work.b_loads, work.a_loads) + 1;
    if (!is_persistent) b_stages = std::min(b_stages, b_loads);
    if (shared_bytes() + kBarrierBytes <= target.dynamic_shared_bytes) return true;
  }
  return false;
}

// With room to align the first stage.
int64_t Gemm::shared_bytes() const {
  const int64_t operands = a_stages * a_stage_bytes + b_stages * b_stage_bytes;
  return (is_persistent ? operands + staging_bytes : std::max(operands, staging_bytes)) +
         kSwizzlePeriod;
}

void Gemm::define(Launch& launch) const {
  launch.grid(workgroups, 128 * (tiling.warpgroups() + 1))
      .resident_workgroups(1)
      .cluster(tiling.split)
      .dynamic_shared(static_cast<int>(shared_bytes()))
      .constant("TILE_COUNT", work.tiles)
      .constant("WORKGROUPS", workgroups)
      .constant("PERSISTENT", is_persistent)
      .constant("M_WARPGROUPS", tiling.m_warpgroups)
      .constant("N_WARPGROUPS", tiling.n_warpgroups)
      .constant("LINE_BYTES", tiling.line_bytes)
      .constant("A_IS_K_MAJOR", work.a_is_k_major)
      .constant("B_IS_K_MAJOR", work.b_is_k_major)
      .constant("A_STAGES", a_stages)
      .constant("B_STAGES", b_stages)
      .constant("B_ROWS", work.b_rows)
      .constant("B_STAGE_BYTES", b_stage_bytes)
      .constant("TILE_N", work.tile_n)
      .constant("OUTPUT_IS_N_MAJOR", work.output_is_n_major)
      .constant("INTERLEAVED_ROWS", work.interleaved_rows)
      .constant("STAGES_F32", stages_f32)
      .constant("STAGING_PITCH", staging_pitch);
  define_wgmma(launch, work, wgmma_n);
  work.epilogue.define(
      launch, {.run = static_cast<int>(run), .axes = work.run_axes, .bias_in_accumulator = true});
}

}  // namespace tilewright::kernels::gemm::sm90
