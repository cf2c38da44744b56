// Which tiles are worth timing: all that fit are ranked by a rough model of a compute unit.
#include <algorithm>
#include <limits>

#include "kernel_sources/convolution/gemm/cost.hpp"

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
    {128, 16, 32, 4, 1, 2},  {128, 64, 16, 4, 1, 2},  {128, 32, 16, 4, 1, 2},
    {128, 64, 32, 4, 1, 1},  {128, 128, 32, 2, 2, 1}, {128, 64, 64, 4, 2, 1},
    {128, 128, 64, 4, 2, 1}};
// With the least `k`. Seven rows of matrix tiles divide the 14 to 224 rows of most vision models.
constexpr Tile kPatchTiles[] = {
    {512, 64, 16, 4, 2, 1},  {448, 64, 16, 4, 2, 1},  {512, 32, 16, 8, 1, 1},
    {128, 256, 16, 2, 4, 1}, {256, 128, 16, 4, 2, 1}, {224, 128, 16, 2, 4, 1},
    {256, 64, 16, 4, 2, 1},  {224, 64, 16, 2, 4, 1},  {256, 32, 16, 8, 1, 1},
    {128, 128, 16, 4, 2, 1}, {128, 64, 16, 4, 2, 1},  {128, 32, 16, 4, 2, 1},
    {64, 64, 16, 2, 4, 1},   {256, 16, 16, 8, 1, 1},  {128, 16, 16, 8, 1, 1},
    {64, 16, 16, 4, 1, 1}};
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

constexpr int kMostSplits = 32;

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

/// What all choices of one variant have in common.
struct Search {
  Product product(const Choice& choice) const {
    return {conv, target, source, engine, choice, Binding::specialized};
  }

  const Convolution& conv;
  const Target& target;
  Source source;
  Engine engine;
};

std::span<const Tile> tiles_for(const Search& search) {
  if (search.source == Source::patch) return kPatchTiles;
  if (search.engine == Engine::pipelined) return kPipelinedTiles;
  return search.engine == Engine::matrix ? std::span<const Tile>(kMatrixTiles) : kRegisterTiles;
}

std::vector<Choice> gather_choices(const Search& search, const Tile& tile) {
  const Convolution& conv = search.conv;
  const bool is_matrix = TermOrder::of_weight(conv, tile.k).has_value();
  std::vector<Choice> choices;
  if (is_matrix && search.source != Source::repacked) choices.push_back({tile, 1, false});
  if (!is_matrix || conv.taps() > 1 || term_vector(conv) == 1) choices.push_back({tile, 1, true});
  return choices;
}

/// The rows of the box that covers a plane with the fewest pixels and lines. A subgroup's segments
/// have to make whole rows of the box, or lie in one column of it.
int best_box_rows(const Geometry& geometry, const Choice& choice, int segment) {
  const int segments = choice.tile.m / segment;
  const int own = segments / choice.tile.parts_m;
  std::pair best{std::numeric_limits<double>::infinity(), 1};
  for (int rows = 1; rows <= segments; ++rows) {
    if (segments % rows != 0 || (own % rows != 0 && rows % own != 0)) continue;
    const int columns = choice.tile.m / rows;
    const int64_t boxes =
        ceil_div(geometry.pixels(1), rows) * ceil_div(geometry.pixels(2), columns);
    const int64_t lines = Patch(geometry, rows, columns, choice.tap_rows).lines();
    best = std::min(
        best, {static_cast<double>(boxes) * static_cast<double>(choice.tile.m + lines), rows});
  }
  return best.second;
}

/// Twice the channels in a step, where they fit and add no padding.
Choice with_longer_step(const Search& search, const Choice& choice, int64_t channels) {
  Choice longer = choice;
  longer.tile.k *= 2;
  const bool pads_more = round_up(channels, longer.tile.k) > round_up(channels, choice.tile.k);
  return !pads_more && fits(search.product(longer)) ? longer : choice;
}

std::vector<Choice> patch_choices(const Search& search, const Tile& tile) {
  const Convolution& conv = search.conv;
  const auto segment = static_cast<int>(search.target.matrix_shape(conv.dtype()).value().m);
  if (tile.m % (tile.parts_m * segment) != 0) return {};
  const bool folds_row = 2 * conv.input_channels <= tile.k && conv.axes[2].filter > 1;
  const Geometry geometry = folds_row ? Geometry::of(conv).folded() : Geometry::of(conv);
  const auto filter_rows = static_cast<int>(conv.axes[1].filter);

  std::vector<Choice> choices;
  for (const int tap_rows : {filter_rows, 1}) {
    Choice choice{tile, 1, true, 1, tap_rows, folds_row};
    choice.box_rows = best_box_rows(geometry, choice, segment);
    choices.push_back(with_longer_step(search, choice, geometry.channels));
    if (!folds_row && conv.input_channels % tile.k == 0) {
      choice.packs_weights = false;
      choices.push_back(with_longer_step(search, choice, geometry.channels));
    }
    if (filter_rows == 1) break;
  }
  return choices;
}

/// With no splits, and whether they fit or not.
std::vector<Choice> choices_of(const Search& search, const Tile& unscaled) {
  const Tile tile = scaled(unscaled, search.conv, search.target, search.engine);
  return search.source == Source::patch ? patch_choices(search, tile)
                                        : gather_choices(search, tile);
}

using Ranked = std::vector<std::pair<double, Choice>>;

/// Adds the choice with no split, and with the best one.
void rank_splits(const Search& search, Choice choice, Ranked& ranked) {
  std::optional<Ranked::value_type> best_split;
  for (; choice.splits <= kMostSplits; choice.splits += std::max(1, choice.splits / 3)) {
    const Product product = search.product(choice);
    if (!fits(product)) break;
    const double cycles = cycles_of(product);
    if (choice.splits == 1) {
      ranked.emplace_back(cycles, choice);
    } else if (!best_split || cycles < best_split->first) {
      best_split = {cycles, choice};
    }
    if (product.tiles() * choice.splits >= int64_t{4} * search.target.compute_units) break;
  }
  if (best_split) ranked.push_back(*best_split);
}

}  // namespace

bool has_choice(const Convolution& conv, const Target& target, Source source, Engine engine) {
  const Search search{conv, target, source, engine};
  for (const Tile& tile : tiles_for(search)) {
    for (const Choice& choice : choices_of(search, tile)) {
      if (fits(search.product(choice))) return true;
    }
  }
  return false;
}

std::vector<Choice> promising_choices(const Convolution& conv, const Target& target, Source source,
                                      Engine engine, size_t count) {
  const Search search{conv, target, source, engine};
  Ranked ranked;
  for (const Tile& tile : tiles_for(search)) {
    for (const Choice& choice : choices_of(search, tile)) rank_splits(search, choice, ranked);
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
