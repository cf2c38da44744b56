// Which tiles are worth timing: all that fit are ranked by a rough model of a compute unit.
#include <algorithm>
#include <cmath>

#include "kernel_sources/convolution/gemm/product.hpp"

namespace tilewright::kernels::gemm {
namespace {

// For 16-bit operands and a 16 x 16 matrix tile. Other sizes scale them.
constexpr Tile kMatrixTiles[] = {
    {256, 128, 32, 4, 2, 1}, {128, 256, 32, 2, 4, 1}, {128, 128, 32, 2, 2, 2},
    {128, 128, 64, 2, 2, 1}, {128, 128, 32, 2, 4, 2}, {128, 128, 64, 2, 4, 1},
    {256, 64, 32, 4, 1, 1},  {128, 64, 32, 2, 2, 2},  {128, 64, 64, 2, 2, 1},
    {64, 128, 64, 2, 2, 1},  {64, 64, 64, 2, 2, 2},   {64, 64, 128, 2, 4, 1},
    {128, 32, 32, 4, 1, 2},  {128, 32, 64, 4, 1, 1},  {64, 32, 128, 4, 2, 1},
    {32, 64, 128, 2, 4, 1},  {32, 32, 128, 2, 2, 2},  {32, 32, 256, 2, 2, 1},
    {128, 16, 32, 4, 1, 2},  {128, 64, 16, 4, 1, 2},  {128, 32, 16, 4, 1, 2}};
constexpr Tile kPipelinedTiles[] = {
    {256, 128, 32, 4, 2, 4}, {256, 128, 64, 4, 2, 3}, {128, 256, 32, 2, 4, 4},
    {128, 256, 64, 2, 4, 3}, {128, 128, 32, 2, 2, 4}, {128, 128, 64, 2, 2, 3},
    {128, 128, 32, 2, 4, 4}, {256, 64, 32, 4, 1, 3},  {128, 64, 32, 2, 2, 4},
    {128, 64, 64, 2, 2, 3},  {64, 128, 64, 2, 2, 3},  {64, 64, 64, 2, 2, 5},
    {128, 32, 64, 4, 1, 4},  {64, 32, 128, 4, 2, 3},  {32, 64, 128, 2, 4, 3},
    {32, 32, 128, 2, 2, 5}};
constexpr Tile kRegisterTiles[] = {{128, 128, 32, 16, 16, 2}, {128, 64, 32, 16, 8, 2},
                                   {64, 64, 32, 16, 16, 2},   {128, 32, 32, 32, 4, 2},
                                   {32, 32, 64, 16, 8, 2},    {128, 8, 32, 64, 2, 2},
                                   {16, 16, 64, 16, 8, 1}};

constexpr int kLeastCopiedBytes = 4;  ///< by one cp.async
constexpr double kMostNarrowElements = 1 << 30;
constexpr int kMostSplits = 32;
constexpr int kMostRowTaps = 11;  ///< they are unrolled

// In cycles, and for one compute unit.
constexpr double kLaunch = 5000;
constexpr double kMemoryLatency = 900;
constexpr double kSharedBytesPerCycle = 128;
constexpr double kMemoryBytesPerCycle = 14;
constexpr double kCacheBytesPerCycle = 28;
constexpr double kRegisters = 65536;

Tile scaled(Tile tile, const Convolution& conv, const Target& target, Engine engine) {
  const int pack = pack_of(conv.dtype());
  tile.k = tile.k * pack / 8;
  if (engine == Engine::registers) return tile;
  const core::MatrixShape shape = target.matrix_shape(conv.dtype()).value();
  const int shrink = shape.m < 16 ? 2 : 1;
  tile.m = std::max<int>(tile.m / shrink, tile.parts_m * shape.m);
  tile.n = std::max<int>(tile.n / shrink, tile.parts_n * shape.n);
  tile.k = std::max<int>({tile.k / shrink, static_cast<int>(shape.k), pack});
  return tile;
}

/// The registers that hold one thread's sums and the loads that it has in flight.
double registers_of(const Product& product) {
  const Tile& tile = product.choice.tile;
  const int per_word = pack_of(product.conv.dtype()) / 4;
  const int64_t loaded = product.input_lines() * tile.k / std::min(product.input_vector, per_word) +
                         tile.n * tile.k / std::min(product.weight_vector, per_word);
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

int shared_limit(const Product& product) {
  return product.engine == Engine::pipelined ? product.target.dynamic_shared_bytes
                                             : product.target.shared_bytes;
}

bool fits(const Product& product) {
  const Tile& tile = product.choice.tile;
  if (product.source == Source::unstaged &&
      (!has_whole_tiles(product) || product.choice.splits > 1)) {
    return false;
  }
  if (product.engine == Engine::pipelined && !can_copy_its_pieces(product)) return false;
  const int64_t steps = product.order.padded_terms(product.geometry) / tile.k / product.row_taps();
  if (product.choice.has_halo && product.order.channel_block != tile.k) return false;
  const double most_registers = product.target.subgroup_size < 32 ? 512 : 256;
  return product.threads() <= product.target.max_workgroup_size &&
         product.threads() >= tile.k / pack_of(product.conv.dtype()) &&
         product.shared_bytes() <= shared_limit(product) &&
         registers_of(product) <= most_registers && product.choice.splits <= steps &&
         product.largest_scratch() <= kMostNarrowElements &&
         product.tiles() * product.choice.splits <= INT32_MAX;
}

/// To gather `elements` in loads of `vector`, of which `run` share a tap.
double gather_cycles(double elements, int vector, int run) {
  return elements / 32 * (1.5 / vector + 3.0 / run);
}

/// How long a workgroup keeps its compute unit busy in one step.
double step_cycles(const Product& product) {
  const Tile& tile = product.choice.tile;
  const auto element = static_cast<double>(size_of(product.conv.dtype()));
  const double products = static_cast<double>(tile.m) * tile.n * tile.k;
  const double lines = static_cast<double>(product.input_lines()) / product.row_taps();
  const double staged = (lines + tile.n) * tile.k * element;
  const bool finds_taps = product.form == InputForm::gathered && !product.unrolls_steps();
  const int run = !finds_taps ? 8 : product.has_tap_table() ? 4 : product.order.run;
  const double loads =
      gather_cycles(lines * tile.k, product.input_vector, run) +
      gather_cycles(tile.n * tile.k, product.weight_vector, 8) +
      (product.engine == Engine::pipelined ? 1 : 2) * staged / kSharedBytesPerCycle;
  if (product.engine == Engine::registers) {
    const double reads = (tile.m * tile.parts_n + tile.n * tile.parts_m) * tile.k / 128.0;
    return loads + products / 100 + reads / 2;
  }
  const double reads = (tile.m * tile.parts_n + tile.n * tile.parts_m) * tile.k * element;
  return std::max({loads + reads / kSharedBytesPerCycle, products * element / 2600,
                   staged / kCacheBytesPerCycle});
}

/// A launch of its own that moves `bytes`.
double pass_cycles(const Product& product, double bytes) {
  return kLaunch + bytes / (kMemoryBytesPerCycle * product.target.compute_units);
}

double cycles_of(const Product& product) {
  const Convolution& conv = product.conv;
  const Geometry& geometry = product.geometry;
  const Choice& choice = product.choice;
  const auto element = static_cast<double>(size_of(conv.dtype()));
  const auto phases = static_cast<double>(geometry.slices()) / static_cast<double>(geometry.groups);
  const double steps =
      std::ceil(static_cast<double>(product.order.steps(geometry, geometry.all_taps())) / phases /
                choice.splits);

  // Workgroups that share a compute unit hide one another's waits.
  const auto each =
      static_cast<double>(ceil_div(product.tiles() * choice.splits, product.target.compute_units));
  const bool is_pipelined = product.engine == Engine::pipelined;
  double room = kRegisters / (registers_of(product) * product.threads());
  if (is_pipelined)
    room =
        std::min<double>(room, shared_limit(product) / static_cast<double>(product.shared_bytes()));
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
    cycles += 2 * kMemoryLatency +
              choice.splits * choice.tile.m * choice.tile.n * 4 / kCacheBytesPerCycle;
  } else if (choice.splits > 1) {
    const double sums = pixels * channels * static_cast<double>(geometry.slices());
    cycles += pass_cycles(product, 4.0 * choice.splits * sums);
  }
  return cycles;
}

bool may_have_halo(const Convolution& conv, Source source, Engine engine) {
  const ConvolutionAxis& row = conv.axes[2];
  return source == Source::implicit && engine == Engine::matrix && conv.has_one_phase() &&
         row.filter > row.stride && row.filter <= kMostRowTaps && row.stride <= 2;
}

std::span<const Tile> tiles_for(Engine engine) {
  if (engine == Engine::pipelined) return kPipelinedTiles;
  return engine == Engine::matrix ? std::span<const Tile>(kMatrixTiles) : kRegisterTiles;
}

using Ranked = std::vector<std::pair<double, Choice>>;

/// Adds the choice with no split, and with the best one.
void rank_splits(const Convolution& conv, const Target& target, Source source, Engine engine,
                 Choice choice, Ranked& ranked) {
  std::optional<Ranked::value_type> best_split;
  for (; choice.splits <= kMostSplits; choice.splits += std::max(1, choice.splits / 3)) {
    const Product product(conv, target, source, engine, choice, Binding::specialized);
    if (!fits(product)) break;
    const double cycles = cycles_of(product);
    if (choice.splits == 1) {
      ranked.emplace_back(cycles, choice);
    } else if (!best_split || cycles < best_split->first) {
      best_split = {cycles, choice};
    }
    if (product.tiles() * choice.splits >= int64_t{4} * target.compute_units) break;
  }
  if (best_split) ranked.push_back(*best_split);
}

}  // namespace

std::vector<Choice> promising_choices(const Convolution& conv, const Target& target, Source source,
                                      Engine engine, size_t count) {
  Ranked ranked;
  for (const Tile& unscaled : tiles_for(engine)) {
    const Tile tile = scaled(unscaled, conv, target, engine);
    const bool is_matrix = TermOrder::of_weight(conv, tile.k).has_value();
    for (const bool packs : {false, true}) {
      if (!packs && (!is_matrix || source == Source::repacked)) continue;
      if (packs && is_matrix && conv.taps() == 1 && term_vector(conv) > 1) continue;
      rank_splits(conv, target, source, engine, {tile, 1, packs, false}, ranked);
      if (!may_have_halo(conv, source, engine)) continue;
      rank_splits(conv, target, source, engine, {tile, 1, packs, true}, ranked);
    }
  }
  std::ranges::stable_sort(ranked, {}, &std::pair<double, Choice>::first);

  std::vector<Choice> choices;
  for (const auto& [cycles, choice] : ranked) {
    if (choices.size() < count && std::ranges::find(choices, choice) == choices.end()) {
      choices.push_back(choice);
    }
  }
  return choices;
}

}  // namespace tilewright::kernels::gemm
