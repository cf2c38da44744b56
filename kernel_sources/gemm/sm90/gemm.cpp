#include "kernel_sources/gemm/sm90/gemm.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "kernel_sources/gemm/sm90/tma.hpp"

namespace tilewright::kernels::gemm::sm90 {
namespace {

constexpr int kMostWgmmaN = 256;
/// Of a thread, with room left for the epilogue.
constexpr int kMostAccumulators = 192;
constexpr int kSwizzlePeriod = 1024;
constexpr int kBarrierBytes = 1024;   // static shared memory comes out of the same budget
constexpr int kReservedBytes = 1024;  // that the driver adds to each workgroup
constexpr int kMostStages = 24;
/// Of both operands, for which those bytes hold the barriers.
constexpr int kMostStagesInAll = 48;
/// That a consumer keeps in registers through the main loop, beside the accumulators.
constexpr size_t kMostHeldOperands = 4;
/// Of all tensors, whose places a thread of reduce_scatter.cu keeps through the main loop.
constexpr int kMostHeldFragments = 8;
/// As many as the argument block has room for.
constexpr size_t kMostEpilogueMaps = 4;

int64_t persistent_workgroups(const Target& target, const Tiling& tiling, const Work& work) {
  const int64_t period =
      std::max<int64_t>(tiling.a_is_resident() ? work.a_period : work.tile_period, 1) *
      tiling.pair();
  return std::max<int64_t>(target.compute_units / period, 1) * period;
}

}  // namespace

void define_wgmma(Launch& launch, const Work& work, int64_t n) {
  const int64_t count = n / 2;
  std::string registers, operands;
  for (int64_t i = 0; i < count; ++i) {
    registers += fmt::format("{}%{}", i > 0 ? "," : "", i);
    operands += fmt::format("{}\"+f\"(accumulators[{}])", i > 0 ? "," : "", i);
  }
  const bool is_tf32 = work.dtype == DType::f32;
  const std::string inputs = work.a_row_bytes > 0
                                 ? fmt::format("{{%{},%{},%{},%{}}}, %{}", count, count + 1,
                                               count + 2, count + 3, count + 4)
                                 : fmt::format("%{}, %{}", count, count + 1);
  std::string transposes;
  if (!is_tf32 && work.a_row_bytes == 0) transposes += fmt::format(", {:d}", !work.a_is_k_major);
  if (!is_tf32) transposes += fmt::format(", {:d}", !work.b_is_k_major);
  launch.constant("WGMMA_N", n)
      .define("WGMMA_ACCUMULATORS", operands)
      .define("WGMMA_INSTRUCTION",
              fmt::format("\"wgmma.mma_async.sync.aligned.m64n{0}k{1}.f32.{2}."
                          "{2} {{{3}}}, {4}, 1, 1, 1{5};\"",
                          n, kWgmmaKBytes / size_of(work.dtype),
                          is_tf32 ? "tf32" : name_of(work.dtype), registers, inputs, transposes));
}

Tiling Tiling::from(const Config& config, int tile_m, int line_bytes) {
  const int m_warpgroups = tile_m / kWgmmaM / config["blocks"];
  return {.m_warpgroups = m_warpgroups,
          .n_warpgroups = config["warpgroups"] / m_warpgroups,
          .line_bytes = line_bytes,
          .split = config["split"],
          .schedule = static_cast<Schedule>(config["schedule"]),
          .sharing = static_cast<Sharing>(config["sharing"]),
          .store = static_cast<Store>(config["store"]),
          .m_blocks = config["blocks"]};
}

bool Tiling::is_in(const Config& config) {
  return std::ranges::count(config.items(), "store", &Config::Item::first) > 0;
}

void Tiling::add_to(Config& config) const {
  config.set("warpgroups", warpgroups());
  config.set("blocks", m_blocks);
  config.set("split", split);
  config.set("schedule", static_cast<int>(schedule));
  config.set("sharing", static_cast<int>(sharing));
  config.set("store", static_cast<int>(store));
}

std::vector<Tiling> arrangements(int64_t rows, int line_bytes, bool may_store_by_tma) {
  std::vector<Tiling> all;
  for (const auto& [along_m, along_n] : {std::pair{1, 1}, {2, 1}, {1, 2}}) {
    Tiling tiling{along_m, along_n, line_bytes};
    all.push_back(tiling);
    tiling.store = Store::tma;
    for (; may_store_by_tma && tiling.m_blocks <= 2; ++tiling.m_blocks) {
      if (tiling.m_blocks == 1 || tiling.warpgroups() > 1) all.push_back(tiling);
      if (tiling.warpgroups() == 1) all.emplace_back(tiling).schedule = Schedule::ping_pong;
    }
  }
  std::erase_if(all, [&](const Tiling& each) {
    return each.tile_m() > kWgmmaM && each.tile_m() >= 2 * rows;
  });
  return all;
}

bool can_store_by_tma(const Epilogue& epilogue, int channel_axis) {
  const auto is_served = [&](const Operand& tensor) {
    return size_of(tensor.dtype) == 2 && tensor.shape[channel_axis] % 8 == 0 &&
           is_tma_readable(tensor, channel_axis);
  };
  return epilogue.outputs.size() + epilogue.full_operands.size() <= kMostEpilogueMaps &&
         epilogue.channel_operands.size() <= kMostHeldOperands &&
         std::ranges::all_of(epilogue.outputs, is_served) &&
         std::ranges::all_of(epilogue.full_operands, is_served);
}

bool reads_last_first(const Target& target, const TensorSpec& input, const TensorSpec& output) {
  return input.elements() >= output.elements() && input.span_bytes() > target.cache_bytes / 3;
}

Gemm::Gemm(const Target& target, const Tiling& tiling, const Work& work)
    : target(target),
      tiling(tiling),
      work(work),
      tiles(round_up(work.m_tiles, tiling.pair_along_m()) *
            round_up(work.n_tiles, tiling.pair_along_n()) * work.batch),
      wgmma_n(round_up(ceil_div(work.multiplied_n, tiling.n_warpgroups), 8)),
      is_persistent(tiling.schedule == Schedule::persistent ||
                    tiling.schedule == Schedule::ping_pong),
      players(tiling.schedule == Schedule::ping_pong ? 2 : 1),
      workgroups(is_persistent ? std::min(persistent_workgroups(target, tiling, work), tiles)
                               : tiles * tiling.split),
      a_stage_bytes(tiling.tile_m() *
                    (work.a_row_bytes > 0 ? work.a_row_bytes : tiling.line_bytes)),
      // At the largest shift, the wgmma read as far past the load as their columns are rounded up.
      b_stage_bytes(round_up(
          (work.b_rows + wgmma_n * tiling.n_warpgroups - work.multiplied_n) * tiling.line_bytes,
          kSwizzlePeriod)) {
  if (!is_valid()) return;
  if (tiling.store == Store::staged) lay_out_staging();
  fits = tiling.store == Store::staged ? lay_out_pipelines(work.a_row_bytes > 0 ? 2 : 3)
         : tiling.stores_by_tma()      ? lay_out_slabs()
                                       : lay_out_inbox();
}

bool Gemm::is_valid() const {
  const bool has_whole_panels = work.b_rows % (int64_t{kPanelRows} * tiling.n_warpgroups) == 0;
  const bool can_keep_a = is_persistent && work.a_period > 0;
  const bool has_half_the_registers =
      tiling.m_blocks * wgmma_n / 2 <= (tiling.warpgroups() > 1 ? 32 : 64);
  return wgmma_n <= kMostWgmmaN && tiling.m_blocks * wgmma_n / 2 <= kMostAccumulators &&
         (work.b_is_k_major || has_whole_panels) && tiles * tiling.split < INT32_MAX &&
         (!tiling.stores_by_tma() || (work.box_channels > 0 && tiling.split == 1)) &&
         (!tiling.a_is_resident() || can_keep_a) &&
         (tiling.pair() == 1 || tiling.stores_by_tma()) &&
         (tiling.schedule != Schedule::compact || has_half_the_registers);
}

int64_t Gemm::shared_budget() const {
  const int64_t whole = target.dynamic_shared_bytes;
  return (tiling.schedule == Schedule::compact ? (whole - kReservedBytes) / 2 : whole) -
         kBarrierBytes;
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

// Slabs for two tiles if that leaves the main loop four stages, and else fewer.
bool Gemm::lay_out_slabs() {
  const Epilogue& epilogue = work.epilogue;
  box_lines = round_up(work.tile_n + (work.tile_n < wgmma_n * tiling.n_warpgroups ? 1 : 0), 8);
  const int64_t slab_bytes =
      std::max(std::ssize(epilogue.outputs), std::ssize(epilogue.full_operands)) * box_lines *
      kWgmmaM * 2;
  const auto lay_out = [&](int64_t count, int64_t least_stages) {
    slabs = count;
    staging_bytes = slabs * slab_bytes * tiling.m_warpgroups * players;
    return lay_out_pipelines(least_stages);
  };
  for (int count = (is_persistent ? 2 : 1) * tiling.m_blocks; count > 1; --count) {
    if (lay_out(count, 4)) return true;
  }
  // Operands that cannot be loaded during the main loop hold up the epilogue.
  return (!epilogue.full_operands.empty() && lay_out(tiling.m_blocks, 3)) || lay_out(1, 3);
}

bool Gemm::lay_out_inbox() {
  const int64_t own_fragments = ceil_div(wgmma_n / 8, tiling.split);
  staging_bytes = own_fragments * tiling.split * tiling.warpgroups() * 128 * 16;
  const int64_t tensors =
      std::ssize(work.epilogue.outputs) + std::ssize(work.epilogue.full_operands);
  return tiling.split > 1 && own_fragments * tensors <= kMostHeldFragments && lay_out_pipelines(3);
}

// Both pipelines reach equally far ahead, as far as shared memory allows and the work can use.
bool Gemm::lay_out_pipelines(int64_t least_stages) {
  const int64_t b_loads = ceil_div(work.b_loads * work.k_blocks, tiling.split);
  const int64_t a_loads = ceil_div(work.a_loads, work.b_loads) * b_loads;
  const int64_t most =
      is_persistent ? kMostStages
                    : std::clamp<int64_t>(a_loads, work.a_row_bytes > 0 ? 1 : 2, kMostStages);
  for (int64_t stages = most; stages >= std::min(most, least_stages); --stages) {
    a_stages = tiling.a_is_resident() ? work.a_loads * work.k_blocks : stages;
    b_stages = ceil_div((stages - 1) * work.b_loads, work.a_loads) + 1;
    if (!is_persistent) b_stages = std::min(b_stages, b_loads);
    if (shared_bytes() <= shared_budget() && a_stages + b_stages <= kMostStagesInAll) return true;
  }
  return false;
}

// With room to align the first stage.
int64_t Gemm::shared_bytes() const {
  const int64_t operands = a_stages * a_stage_bytes + b_stages * b_stage_bytes;
  const bool stages_over_operands = !is_persistent && tiling.store == Store::staged;
  return (stages_over_operands ? std::max(operands, staging_bytes) : operands + staging_bytes) +
         kSwizzlePeriod;
}

std::string Gemm::kernel_path(std::string_view stem) const {
  constexpr const char* kEndings[] = {"", "_tma_store", "_reduce_scatter"};
  return fmt::format("{}{}.cu", stem, kEndings[static_cast<int>(tiling.store)]);
}

void Gemm::define(Launch& launch) const {
  define_without_main_loop(launch);
  launch.constant("A_IS_K_MAJOR", work.a_is_k_major)
      .constant("B_IS_K_MAJOR", work.b_is_k_major)
      .constant("A_IS_RESIDENT", tiling.a_is_resident())
      .constant("A_IS_CONSTANT", work.a_is_constant)
      .constant("B_STAGES", b_stages)
      .constant("B_ROWS", work.b_rows);
}

void Gemm::define_without_main_loop(Launch& launch) const {
  const int helpers = tiling.store == Store::reduce_scatter ? 64 : 128;
  launch.grid(workgroups, 128 * tiling.warpgroups() * players + helpers)
      .resident_workgroups(tiling.schedule == Schedule::compact ? 2 : 1)
      .cluster(tiling.split * tiling.pair())
      .dynamic_shared(static_cast<int>(shared_bytes()))
      .extent("TILE_COUNT", tiles)
      .extent("WORKGROUPS", workgroups)
      .constant("PERSISTENT", is_persistent)
      .extent("REVERSES", work.reverses)
      .constant("EVICTS_B", work.reverses && !work.is_generic && work.m_tiles == 1 &&
                                work.moved_bytes > target.cache_bytes * 9 / 10)
      .constant("M_WARPGROUPS", tiling.m_warpgroups)
      .constant("N_WARPGROUPS", tiling.n_warpgroups)
      .constant("M_BLOCKS", tiling.m_blocks)
      .constant("LINE_BYTES", tiling.line_bytes)
      .constant("MULTICASTS_A", tiling.sharing == Sharing::multicast_a)
      .constant("MULTICASTS_B", tiling.sharing == Sharing::multicast_b)
      .constant("A_STAGES", a_stages)
      .constant("B_STAGE_BYTES", b_stage_bytes)
      .constant("TILE_N", work.tile_n)
      .constant("OUTPUT_IS_N_MAJOR", work.output_is_n_major);
  define_wgmma(launch, work, wgmma_n);
  const EpilogueUse use{.run = static_cast<int>(run),
                        .axes = work.run_axes,
                        .bias_in_accumulator = true,
                        .assumes_alignment = work.has_ragged_runs};
  work.epilogue.define(launch, use);
  if (tiling.stores_by_tma()) {
    launch.constant("PING_PONG", players > 1)
        .constant("SLABS", slabs)
        .constant("BOX_CHANNELS", work.box_channels)
        .constant("BOX_LINES", box_lines);
    return;
  }
  launch.constant("INTERLEAVED_ROWS", work.interleaved_rows);
  if (tiling.store == Store::reduce_scatter) return;
  launch.constant("STAGES_F32", stages_f32).constant("STAGING_PITCH", staging_pitch);
  if (work.has_ragged_runs) {
    launch.extent("RUNS_ARE_ALIGNED", work.epilogue.has_aligned_runs(use.run, use.axes));
  } else {
    launch.constant("RUNS_ARE_ALIGNED", true);
  }
}

void Gemm::define_epilogue_maps(Launch& launch, const Dims& axes, const Dims& box,
                                const Dims& steps) const {
  const Dims whole_box = {work.box_channels, box[0], box[1], box[2], box[3]};
  const Dims all_steps = {1, steps[0], steps[1], steps[2], steps[3]};
  std::string list;
  int number = 0;
  for (const auto* tensors : {&work.epilogue.outputs, &work.epilogue.full_operands}) {
    for (const Operand& tensor : *tensors) {
      const std::string name = fmt::format("EPILOGUE_MAP_{}", number);
      TmaTensor view = TmaTensor::of(tensor, axes);
      while (view.shape.size() < whole_box.size()) {
        view.shape.push_back(1);
        view.strides.push_back(0);
      }
      launch.tensor_map(name, tensor, view.map(tensor.dtype, whole_box, all_steps));
      list += fmt::format("(i) == {} ? {} : ", number++, name);
    }
  }
  launch.define("EPILOGUE_MAP(i)", fmt::format("({}0)", list));
}

}  // namespace tilewright::kernels::gemm::sm90
