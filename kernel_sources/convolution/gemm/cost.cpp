#include "kernel_sources/convolution/gemm/cost.hpp"

#include <algorithm>
#include <cmath>

namespace tilewright::kernels::gemm {
namespace {

constexpr int kLeastCopiedBytes = 4;  ///< by one cp.async
constexpr double kMostNarrowElements = 1 << 30;
/// Of matrix tiles, by one subgroup in a patch's step. They are all unrolled.
constexpr int64_t kMostStepProducts = 160;

// In cycles, and for one compute unit.
constexpr double kLaunch = 5000;
constexpr double kJoin = 5000;  ///< the fences and the ticket before splits are added
constexpr double kMemoryLatency = 900;
constexpr double kSharedBytesPerCycle = 128;
constexpr double kMemoryBytesPerCycle = 14;
constexpr double kCacheBytesPerCycle = 28;
constexpr double kRegisters = 65536;

/// The registers that hold one thread's sums and the loads that it has in flight.
double registers_of(const Product& product) {
  const Tile& tile = product.choice.tile;
  const int per_word = pack_of(product.conv.dtype()) / 4;
  const int64_t loaded =
      product.input_lines() * tile.k / std::min(product.input_vector, per_word) +
      product.step_taps() * tile.n * tile.k / std::min(product.weight_vector, per_word);
  const int64_t words = tile.m * tile.n + (product.engine == Engine::pipelined ? 0 : loaded);
  return 48.0 + static_cast<double>(words) / product.threads();
}

bool has_whole_tiles(const Product& product) {
  const Tile& tile = product.choice.tile;
  return product.geometry.all_pixels() % tile.m == 0 &&
         product.conv.output_channels % tile.n == 0 && product.conv.input_channels % tile.k == 0;
}

bool can_copy_its_pieces(const Product& product) {
  const int vector = std::min(product.input_vector, product.weight_vector);
  return vector * size_of(product.conv.dtype()) >= kLeastCopiedBytes &&
         (product.form == InputForm::planes || product.order.run > 1);
}

bool can_take_its_patch(const Product& product) {
  const Tile& tile = product.choice.tile;
  const core::MatrixShape shape = product.target.matrix_shape(product.conv.dtype()).value();
  const int64_t products = product.step_taps() * (tile.m / tile.parts_m / shape.m) *
                           (tile.n / tile.parts_n / shape.n) * (tile.k / shape.k);
  return products <= kMostStepProducts &&
         !padding_overflows(product.conv, product.geometry, product.input);
}

int shared_limit(const Product& product) {
  return product.engine == Engine::pipelined ? product.target.dynamic_shared_bytes
                                             : product.target.shared_bytes;
}

/// To gather `elements` in loads of `vector`, of which `run` share a tap.
double gather_cycles(double elements, int vector, int run) {
  return elements / 32 * (1.5 / vector + 3.0 / run);
}

/// The elements that all subgroups of a workgroup load into matrix tiles in one step.
double matrix_reads(const Product& product) {
  const Tile& tile = product.choice.tile;
  const int64_t weights = product.step_taps() * tile.n * tile.parts_m;
  int64_t pixels = int64_t{tile.m} * tile.parts_n;
  if (const auto& patch = product.patch) {
    const int64_t segment = product.target.matrix_shape(product.conv.dtype()).value().m;
    const int64_t own_rows = std::min(tile.m / tile.parts_m / segment, patch->box[1]);
    const int64_t read_rows = std::min(patch->rows(own_rows), own_rows * patch->step_taps[1]);
    pixels = pixels / own_rows * read_rows * patch->step_taps[2];
  }
  return static_cast<double>((pixels + weights) * tile.k);
}

/// How long a workgroup keeps its compute unit busy in one step.
double step_cycles(const Product& product) {
  const Tile& tile = product.choice.tile;
  const auto element = static_cast<double>(size_of(product.conv.dtype()));
  const auto weights = static_cast<double>(product.step_taps() * tile.n * tile.k);
  const double products = tile.m * weights;
  const double lines = static_cast<double>(product.input_lines());
  const double staged = (lines * tile.k + weights) * element;
  const bool finds_taps =
      product.form == InputForm::gathered && !product.patch && !product.unrolls_steps();
  const int run = !finds_taps ? 8 : product.has_tap_table() ? 4 : product.order.run;
  const bool weights_lie_apart = product.patch && product.weight_vector == 1;
  const double loads =
      gather_cycles(lines * tile.k, product.input_vector, run) +
      gather_cycles(weights, product.weight_vector, weights_lie_apart ? 1 : 8) +
      (product.engine == Engine::pipelined ? 1 : 2) * staged / kSharedBytesPerCycle;
  if (product.engine == Engine::registers) {
    const double reads = (tile.m * tile.parts_n + tile.n * tile.parts_m) * tile.k / 128.0;
    return loads + products / 100 + reads / 2;
  }
  const double reads = matrix_reads(product) * element;
  return std::max({loads + reads / kSharedBytesPerCycle, products * element / 2600,
                   staged / kCacheBytesPerCycle});
}

/// A launch of its own that moves `bytes`.
double pass_cycles(const Product& product, double bytes) {
  return kLaunch + bytes / (kMemoryBytesPerCycle * product.target.compute_units);
}

}  // namespace

bool fits(const Product& product) {
  const Tile& tile = product.choice.tile;
  if (product.source == Source::unstaged &&
      (!has_whole_tiles(product) || product.choice.splits > 1)) {
    return false;
  }
  if (product.engine == Engine::pipelined && !can_copy_its_pieces(product)) return false;
  if (product.patch && !can_take_its_patch(product)) return false;
  const int64_t steps = product.steps();
  const double most_registers = product.target.subgroup_size < 32 ? 512 : 256;
  return product.threads() <= product.target.max_workgroup_size &&
         product.threads() >= product.step_taps() * tile.k / pack_of(product.conv.dtype()) &&
         product.shared_bytes() <= shared_limit(product) &&
         registers_of(product) <= most_registers && product.choice.splits <= steps &&
         product.largest_scratch() <= kMostNarrowElements &&
         product.tiles() * product.choice.splits <= INT32_MAX;
}

double cycles_of(const Product& product) {
  const Convolution& conv = product.conv;
  const Geometry& geometry = product.geometry;
  const Choice& choice = product.choice;
  const auto element = static_cast<double>(size_of(conv.dtype()));
  const auto phases = static_cast<double>(geometry.slices()) / static_cast<double>(geometry.groups);
  const int64_t all_steps =
      product.order.steps(geometry, geometry.all_taps()) / product.step_taps();
  const double steps = std::ceil(static_cast<double>(all_steps) / phases / choice.splits);

  // Workgroups that share a compute unit hide one another's waits.
  const auto each =
      static_cast<double>(ceil_div(product.tiles() * choice.splits, product.target.compute_units));
  const bool is_pipelined = product.engine == Engine::pipelined;
  const double shared = std::max(product.target.shared_bytes, product.target.dynamic_shared_bytes);
  const double room = std::min(kRegisters / (registers_of(product) * product.threads()),
                               shared / static_cast<double>(product.shared_bytes()));
  const double resident = std::clamp(std::floor(room), 1.0, each);
  const double busy = step_cycles(product);
  const double writes = choice.tile.m * choice.tile.n / 32.0 * (0.5 + 4.0 / product.output_vector);
  const double step_alone = is_pipelined
                                ? std::max(1.2 * busy, kMemoryLatency / (choice.tile.buffers - 1))
                                : busy + kMemoryLatency / 2;
  const double alone = steps * step_alone + writes + 2 * kMemoryLatency;
  double cycles = std::max(each * (steps * busy + writes), std::ceil(each / resident) * alone);

  const double terms =
      static_cast<double>(product.order.padded_terms(geometry) * geometry.slices());
  const auto pixels = static_cast<double>(geometry.all_pixels());
  const auto channels = static_cast<double>(conv.output_channels);
  if (choice.packs_weights) cycles += pass_cycles(product, 2 * terms * channels * element);
  if (product.joins_splits()) {
    cycles += kJoin + choice.splits * choice.tile.m * choice.tile.n * 4 / kCacheBytesPerCycle;
  } else if (choice.splits > 1) {
    const double sums = pixels * channels * static_cast<double>(geometry.slices());
    cycles += pass_cycles(product, 4.0 * choice.splits * sums);
  }
  return cycles;
}

}  // namespace tilewright::kernels::gemm
