#include "kernel_sources/gemm/portable/cost.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace tilewright::kernels::gemm {
namespace {

constexpr int kLeastCopiedBytes = 4;  ///< by one cp.async

// In cycles, and for one compute unit.
constexpr double kLaunch = 5000;
constexpr double kJoin = 5000;  ///< the fences and the ticket before splits are added
constexpr double kMemoryLatency = 900;
constexpr double kSharedBytesPerCycle = 128;
constexpr double kMemoryBytesPerCycle = 14;
constexpr double kCacheBytesPerCycle = 28;
constexpr double kRegisters = 65536;

double real(int64_t value) { return static_cast<double>(value); }

/// Of all splits together.
double partial_elements(const Gemm& gemm) {
  return gemm.splits * real(gemm.batch) * real(gemm.m) * real(gemm.n);
}

/// The registers that hold one thread's accumulators and the loads that it has in flight.
double registers_of(const Gemm& gemm) {
  const auto words_of = [&](const OperandTile& operand) {
    return operand.elements / std::min(operand.vector, pack_of(gemm.dtype) / 4);
  };
  const int64_t loaded = gemm.engine == Engine::pipelined ? 0 : words_of(gemm.a) + words_of(gemm.b);
  return 48.0 + real(int64_t{gemm.tile.m} * gemm.tile.n + loaded) / gemm.threads();
}

/// To issue a tile's loads, and to find their addresses.
double load_cycles(const OperandTile& operand) {
  return real(operand.elements) / 32 * (1.5 / operand.vector + 3.0 / operand.address_run);
}

/// How long a workgroup keeps its compute unit busy in one step.
double step_cycles(const Gemm& gemm) {
  const Tile& tile = gemm.tile;
  const double element = real(size_of(gemm.dtype));
  const double multiplies = tile.m * real(gemm.b.elements);
  const double staged = real(gemm.a.elements + gemm.b.elements) * element;
  const double loads = load_cycles(gemm.a) + load_cycles(gemm.b) +
                       (gemm.engine == Engine::pipelined ? 1 : 2) * staged / kSharedBytesPerCycle;
  const double reads =
      real(gemm.a.matrix_reads * tile.parts_n + gemm.b.matrix_reads * tile.parts_m);
  if (gemm.engine == Engine::registers) return loads + multiplies / 100 + reads / 256;
  return std::max({loads + reads * element / kSharedBytesPerCycle, multiplies * element / 2600,
                   staged / kCacheBytesPerCycle});
}

/// A launch of its own that moves `bytes`.
double pass_cycles(const Gemm& gemm, double bytes) {
  return kLaunch + bytes / (kMemoryBytesPerCycle * gemm.target.compute_units);
}

}  // namespace

bool fits(const Gemm& gemm) {
  const Target& target = gemm.target;
  const bool is_pipelined = gemm.engine == Engine::pipelined;
  const bool has_whole_tiles = gemm.m % gemm.tile.m == 0 && gemm.n % gemm.tile.n == 0;
  if (gemm.loaders == Loaders::none && (!has_whole_tiles || gemm.splits > 1)) return false;
  const int64_t least_piece = std::min(gemm.a.vector, gemm.b.vector) * size_of(gemm.dtype);
  if (is_pipelined && least_piece < kLeastCopiedBytes) return false;

  return gemm.threads() <= target.max_workgroup_size && gemm.threads() >= gemm.b.line_packs &&
         gemm.shared_bytes() <=
             (is_pipelined ? target.dynamic_shared_bytes : target.shared_bytes) &&
         registers_of(gemm) <= (target.subgroup_size < 32 ? 512 : 256) &&
         gemm.splits <= gemm.steps &&
         (gemm.splits == 1 || (partial_elements(gemm) <= kMostScratchElements &&
                               gemm.splits * gemm.steps <= INT32_MAX)) &&
         gemm.tiles() * gemm.splits <= INT32_MAX;
}

double cycles_of(const Gemm& gemm) {
  const Target& target = gemm.target;
  const Tile& tile = gemm.tile;
  const double steps = std::ceil(gemm.mean_steps / gemm.splits);

  // Workgroups that share a compute unit hide one another's waits.
  const double each = real(ceil_div(gemm.tiles() * gemm.splits, target.compute_units));
  const double shared = std::max(target.shared_bytes, target.dynamic_shared_bytes);
  const double room = std::min(kRegisters / (registers_of(gemm) * gemm.threads()),
                               shared / real(gemm.shared_bytes()));
  const double resident = std::clamp(std::floor(room), 1.0, each);
  const double busy = step_cycles(gemm);
  const int access = std::min(gemm.run, gemm.epilogue.narrowest_access(gemm.run_axes));
  const double writes = tile.m * tile.n / 32.0 * (0.5 + 4.0 / access);
  const double step_alone = gemm.engine == Engine::pipelined
                                ? std::max(1.2 * busy, kMemoryLatency / (tile.buffers - 1))
                                : busy + kMemoryLatency / 2;
  const double alone = steps * step_alone + writes + 2 * kMemoryLatency;
  double cycles = std::max(each * (steps * busy + writes), std::ceil(each / resident) * alone);

  if (gemm.packing_bytes > 0) cycles += pass_cycles(gemm, gemm.packing_bytes);
  if (gemm.joins_splits()) {
    cycles += kJoin + gemm.splits * tile.m * tile.n * 4 / kCacheBytesPerCycle;
  } else if (gemm.splits > 1) {
    cycles += pass_cycles(gemm, 4 * partial_elements(gemm));
  }
  return cycles;
}

}  // namespace tilewright::kernels::gemm
